"""Refuses web settings that could not take effect, when an agent is saved."""

import re
from collections.abc import Collection
from functools import partial

from msgspec.structs import asdict

from hostler.core.errors import Invalid
from hostler.core.specs import ToolRule
from hostler.core.web import WEB_TOOLS, Location, Source, UrlSources
from hostler.net import hosts

MOST_DOMAINS, MOST_SOURCE_TOOLS = 64, 128

_LISTS = ("allowed_domains", "blocked_domains")
_SETTINGS = {
    "web_fetch": (*_LISTS, "max_content_tokens", "url_sources"),
    "web_search": (*_LISTS, "user_location"),
}


def check_web(rule: ToolRule, client_tools: Collection[str], param: str) -> None:
    if (web := rule.web) is None:
        return
    refusal = partial(Invalid, param=param)
    given = {name: value for name, value in asdict(web).items() if value is not None}
    if stray := [name for name in given if name not in _SETTINGS.get(rule.name, ())]:
        raise refusal(f"The {rule.name} tool has no setting {stray[0]}.")
    if given.keys() >= set(_LISTS):
        raise refusal("Give allowed_domains or blocked_domains, not both.")
    for name in given.keys() & _LISTS:
        if not 0 < len(given[name]) <= MOST_DOMAINS:
            raise refusal(f"{name} has 1 to {MOST_DOMAINS} entries. For none, leave it out.")
        for entry in given[name]:
            if not _is_domain(entry, with_path=rule.name == "web_search"):
                raise refusal(
                    f"{entry[:100]!r} in {name} is not a plain host name. Write example.com, which "
                    "covers its subdomains. Only web_search takes a path after it."
                )
    if web.max_content_tokens is not None and not 0 < web.max_content_tokens < 2**31:
        raise refusal("max_content_tokens is a positive 32-bit number.")
    if web.url_sources:
        _check_sources(web.url_sources, client_tools, param)
    if web.user_location:
        _check_location(web.user_location, param)


def _is_domain(entry: str, with_path: bool) -> bool:
    host, slash, path = entry.partition("/")
    if slash and not (with_path and re.fullmatch(r"(?!/)[^\s?#*]{0,255}", path)):
        return False
    try:
        return hosts.split(host)[1] is None
    except ValueError:
        return False


def _check_sources(sources: UrlSources, client_tools: Collection[str], param: str) -> None:
    refusal = partial(Invalid, param=param)
    if all(source == Source("none") for source in asdict(sources).values()):
        raise refusal("With all url_sources none, nothing can be fetched. Disable web_fetch.")
    if sources.user_input not in (None, Source("all"), Source("none")):
        raise refusal("url_sources.user_input is all or none.")
    for key, source, known in (
        ("client_tool_results", sources.client_tool_results, client_tools),
        ("server_tool_results", sources.server_tool_results, WEB_TOOLS),
    ):
        if source in (None, Source("all"), Source("none")):
            continue
        names = source.tools or [] if source and source.type in ("only", "except") else []
        if not 0 < len(set(names)) == len(names) <= MOST_SOURCE_TOOLS:
            raise refusal(
                f"url_sources.{key} is all, none, or an only or except list of 1 to "
                f"{MOST_SOURCE_TOOLS} different tools."
            )
        if unknown := [name for name in names if name not in known]:
            choices = ", ".join(known) or "the agent's custom tools, and it has none"
            raise refusal(f"url_sources.{key} names {unknown[0][:128]!r}. It takes {choices}.")


def _check_location(place: Location, param: str) -> None:
    refusal = partial(Invalid, param=param)
    for name, value in asdict(place).items():
        if value is not None and not (0 < len(value) <= 255 and value.isprintable()):
            raise refusal(f"user_location.{name} has 1 to 255 printable characters.")
    if place.country and not re.fullmatch("[A-Z]{2}", place.country):
        raise refusal("user_location.country is two capitals, such as US.")
    if place.timezone:
        from zoneinfo import ZoneInfo

        try:
            ZoneInfo(place.timezone)
        except (KeyError, ValueError, OSError):
            raise refusal("user_location.timezone is an IANA name, such as Europe/Paris.") from None
