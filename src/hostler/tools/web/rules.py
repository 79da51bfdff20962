"""Which URLs a session's web tools may touch, by name. Addresses are for `net/` to judge."""

import re

from yarl import URL

from hostler.core.specs import Session, Toolset
from hostler.core.web import WebSettings
from hostler.net import hosts

LONGEST_URL = 8192

_SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:(?![0-9]+(?:[/?#]|$))", re.IGNORECASE)
# As in 0x7f.1: resolvers read these as addresses, and no list would match them.
_ENDS_IN_NUMBER = re.compile(r"(?:^|\.)(?:[0-9]+|0x[0-9a-f]*)$")


def parse_url(text: str, base: URL | None = None) -> URL:
    """In one spelling and without a fragment. Raises ValueError with the reason."""
    if len(text := text.strip()) > LONGEST_URL:
        raise ValueError(f"it has more than {LONGEST_URL:,} characters")
    if base is None and not _SCHEME.match(text):
        text = f"https://{text.removeprefix('//')}"
    url = base.join(URL(text)) if base else URL(text)
    if url.scheme not in ("http", "https"):
        raise ValueError("it is not http or https")
    if url.raw_user is not None or url.raw_password is not None:
        raise ValueError("it holds a user name or password")
    host, _ = hosts.split(hosts.join(url.raw_host or "", url.port))
    if _ENDS_IN_NUMBER.search(host) and not hosts.is_address(host):
        raise ValueError("its host is neither a name nor an address in the usual form")
    return url.with_host(host).with_fragment(None)


def settings_of(session: Session, tool: str) -> WebSettings:
    toolsets = (each for each in session.agent.spec.tools if isinstance(each, Toolset))
    found = (rule.web for each in toolsets for rule in each.rules if rule.name == tool)
    return next(found, None) or WebSettings()


def domain_refusal(settings: WebSettings, url: URL) -> str | None:
    if settings.allowed_domains and not _is_listed(url, settings.allowed_domains):
        allowed = ", ".join(settings.allowed_domains)
        return f"{url.raw_host} is not among this tool's allowed domains: {allowed}."
    if settings.blocked_domains and _is_listed(url, settings.blocked_domains):
        return f"{url.raw_host} is among this tool's blocked domains."
    return None


def network_refusal(session: Session, url: URL) -> str | None:
    """These tools run outside the sandbox, but are no way round its limits."""
    blocked = session.environment.network.blocked_hosts if session.environment else ()
    if hosts.within(url.raw_host or "", blocked):
        return f"This environment's network blocks {url.raw_host}."
    allowed = session.environment.network.allowed_hosts if session.environment else None
    if allowed is None or hosts.matches(url.raw_host or "", url.port or 0, allowed):
        return None
    return (
        f"This environment's network is limited, and {hosts.join(url.raw_host or '', url.port)} "
        "is not in its networking.allowed_hosts."
    )


def _is_listed(url: URL, entries: list[str]) -> bool:
    host = url.raw_host or ""
    for entry in entries:
        name, _, path = entry.partition("/")
        name, folder = hosts.pattern(name)[0], URL(f"/{path}").path.rstrip("/")
        if (host == name or host.endswith(f".{name}")) and f"{url.path}/".startswith(f"{folder}/"):
            return True
    return False
