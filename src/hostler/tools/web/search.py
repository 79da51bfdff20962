"""What web_search does: it asks one engine after another until one has results."""

import asyncio
from contextlib import suppress
from time import monotonic

from yarl import URL

from hostler.core.access import FIRST_TENANT
from hostler.core.web import KEYLESS, WebSettings
from hostler.settings import Settings
from hostler.tools.base import BadInput, ToolContext, ToolError
from hostler.tools.web import engines, rules
from hostler.tools.web.children import Hit
from hostler.tools.web.pages import outside_data
from hostler.tools.web.requests import audited

LONGEST_QUERY = 400
MOST_RESULTS, LONGEST_TITLE, LONGEST_SNIPPET = 10, 200, 400
CALL_SECONDS = 60
REST_SECONDS = 60

# An engine that has just failed goes last, so that a dead one does not slow every search.
_failed_at: dict[str, float] = {}


async def search(context: ToolContext, query: str) -> str:
    if not 0 < len(query := " ".join(query.split())) <= LONGEST_QUERY:
        raise BadInput(f"A query has 1 to {LONGEST_QUERY} characters.")
    web = rules.settings_of(context.session, "web_search")
    question = engines.Question(query, web, context.settings)
    names = _engines(context.settings, with_keys=context.tenant == FIRST_TENANT)
    failures: dict[str, ToolError] = {}
    answered = False
    try:
        async with asyncio.timeout(CALL_SECONDS):
            for name in sorted(names, key=lambda name: (name == "wikipedia", _is_resting(name))):
                try:
                    hits = await _ask(context, name, question)
                except ToolError as error:
                    failures[name] = error
                    continue
                if shown := _listing(hits, web):
                    return outside_data(shown, name) + _location_note(web)
                answered = answered or name != "wikipedia" or not failures
    except TimeoutError:
        failures["the rest"] = ToolError(f"The search took more than {CALL_SECONDS} seconds.")
    reasons = "".join(f"\n- {name}: {error}" for name, error in failures.items())
    if answered:
        within = f" within {', '.join(web.allowed_domains)}" if web.allowed_domains else ""
        return f"No results{within}. Try fewer or other words.{reasons}"
    denied = all(error.kind == "denied" for error in failures.values())
    raise ToolError(f"No search engine could be used.{reasons}", "denied" if denied else "failed")


def _engines(settings: Settings, with_keys: bool) -> list[str]:
    """Once an engine is set up, queries go to no other unless `search_engines` says so."""
    chosen = settings.search_engines or settings.engines_set_up or KEYLESS
    usable = [name for name in chosen if with_keys or name not in ("brave", "tavily")]
    if not usable:
        raise ToolError(
            "The server's search keys serve only its first workspace. Its admin can add another "
            "engine to the search_engines setting."
        )
    return list(dict.fromkeys(usable))


def _is_resting(name: str) -> bool:
    return name in _failed_at and monotonic() - _failed_at[name] < REST_SECONDS


async def _ask(context: ToolContext, name: str, question: engines.Question) -> list[Hit]:
    method, url = engines.endpoint(name, context.settings)
    with audited(context, method, url) as passage:
        if refusal := rules.network_refusal(context.session, url):
            raise ToolError(refusal, "denied")
        try:
            hits = await engines.ask(name, question, passage, url)
        except ToolError:
            _failed_at[name] = monotonic()
            raise
    _failed_at.pop(name, None)
    return hits


def _listing(hits: list[Hit], web: WebSettings) -> str:
    kept: dict[URL, Hit] = {}
    for hit in hits:
        with suppress(ValueError):
            if not rules.domain_refusal(web, url := rules.parse_url(hit.url)):
                kept.setdefault(url, hit)
    return "\n\n".join(
        f"{number}. {_clip(hit.title, LONGEST_TITLE)}\n{url}\n{_clip(hit.snippet, LONGEST_SNIPPET)}"
        for number, (url, hit) in enumerate(list(kept.items())[:MOST_RESULTS], 1)
    )


def _clip(text: str, longest: int) -> str:
    text = " ".join(text.replace("\0", "").split())
    return text if len(text) <= longest else f"{text[:longest]}…"


def _location_note(web: WebSettings) -> str:
    """Most engines take no more than a country, so the model has to add the rest."""
    place = web.user_location
    parts = (place.city, place.region, place.country, place.timezone) if place else ()
    where = ", ".join(filter(None, parts))
    return f"\n[The user is in {where}. For local results, name the place.]" if where else ""
