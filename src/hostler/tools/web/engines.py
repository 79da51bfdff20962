"""The search engines, and how each is asked."""

import asyncio
import html
import re
import unicodedata
from typing import NamedTuple, TypeVar

import msgspec
from msgspec import Struct
from yarl import URL

from hostler.core.traffic import Passage
from hostler.core.web import Location, WebSettings
from hostler.net import hosts
from hostler.net.proxies import Proxies
from hostler.settings import Settings
from hostler.tools.base import ToolError
from hostler.tools.web.children import Asking, Hit, run_child
from hostler.tools.web.requests import request

T = TypeVar("T")

ENGINE_SECONDS = 12
MOST_ANSWER_BYTES = 2 * 2**20
MOST_SITES = 8  # engines ignore or refuse longer queries

# Where ddgs sends each, for the network's rules and the audit trail.
_KEYLESS = {
    "duckduckgo": "https://html.duckduckgo.com/html/",
    "yahoo": "https://search.yahoo.com/search",
    "startpage": "https://www.startpage.com/sp/search",
    "wikipedia": "https://{language}.wikipedia.org/w/api.php",
}
# Brave refuses any other in its query. Its location header takes all.
_BRAVE_COUNTRIES = (
    "AR AT AU BE BR CA CH CL CN DE DK ES FI FR GB GR HK ID IN IT JP KR MX MY NL NO NZ PH PL PT RU "
    "SA SE TR TW US ZA"
)

_children = asyncio.Semaphore(4)


class Question(NamedTuple):
    query: str
    web: WebSettings
    settings: Settings

    @property
    def place(self) -> Location:
        return self.web.user_location or Location()

    @property
    def country(self) -> str:
        return self.place.country or self.settings.search_country or ""

    @property
    def with_sites(self) -> str:
        """Results are filtered afterwards. This only makes it likely that some remain."""
        sites = [f"site:{entry}" for entry in self.web.allowed_domains or ()]
        if not sites or len(sites) > MOST_SITES or "site:" in self.query:
            return self.query
        return f"{self.query} {' OR '.join(sites)}"


class _Entry(Struct):
    url: str | None = None
    title: str | None = None
    content: str | None = None
    description: str | None = None


class _Results(Struct):
    results: list[_Entry]
    unresponsive_engines: list[object] = []


class _Brave(Struct):
    web: _Results | None = None


def endpoint(engine: str, settings: Settings) -> tuple[str, URL]:
    """Its method and address."""
    if engine in _KEYLESS:
        url = _KEYLESS[engine].format(language=settings.search_language or "en")
        return "POST" if engine == "startpage" else "GET", URL(url)
    if engine == "brave":
        return "GET", URL(settings.brave_url) / "res/v1/web/search"
    if engine == "tavily":
        return "POST", URL(settings.tavily_url) / "search"
    return "GET", URL((settings.searxng_url or "").rstrip("/").removesuffix("/search")) / "search"


async def ask(engine: str, question: Question, passage: Passage, url: URL) -> list[Hit]:
    """Raises ToolError."""
    if engine in _KEYLESS:
        return await _keyless(engine, question, url)
    asker = {"searxng": _searxng, "brave": _brave, "tavily": _tavily}[engine]
    return [
        Hit(each.url or "", each.title or "", each.content or each.description or "")
        for each in (await asker(question, passage, url))[:100]
    ]


async def _keyless(engine: str, question: Question, url: URL) -> list[Hit]:
    country = question.country.lower() or "us"
    country = "uk" if (engine, country) == ("duckduckgo", "gb") else country
    region = f"{country}-{question.settings.search_language or 'en'}"
    query = question.query if engine == "wikipedia" else question.with_sites
    job = Asking(engine, query, region, Proxies().choose("https", url.raw_host or "", 443))
    async with _children:
        return (await run_child(job, ENGINE_SECONDS)).hits


async def _searxng(question: Question, passage: Passage, url: URL) -> list[_Entry]:
    query = {"q": question.with_sites, "format": "json"}
    if (language := question.settings.search_language) or question.country:
        query["language"] = f"{language or 'en'}-{question.country}".rstrip("-")
    hint = "Add json to `search.formats` in its settings.yml."
    found = await _call(passage, url.with_query(query), _Results, {}, hint)
    if found.unresponsive_engines and not found.results:
        raise ToolError("Its own engines did not answer.")
    return found.results


async def _brave(question: Question, passage: Passage, url: URL) -> list[_Entry]:
    query = {"q": question.with_sites, "count": "20", "text_decorations": "false"}
    if question.country in _BRAVE_COUNTRIES.split():
        query["country"] = question.country
    place = question.place
    given = {
        "X-Subscription-Token": question.settings.brave_api_key,
        "X-Loc-City": place.city,
        "X-Loc-State-Name": place.region,
        "X-Loc-Country": question.country,
        "X-Loc-Timezone": place.timezone,
    }
    headers = {name: plain for name, value in given.items() if (plain := _ascii(value or ""))}
    found = await _call(passage, url.with_query(query), _Brave, headers, "Check brave_api_key.")
    entries = found.web.results if found.web else []
    for entry in entries:
        entry.title, entry.description = _unmarked(entry.title), _unmarked(entry.description)
    return entries


async def _tavily(question: Question, passage: Passage, url: URL) -> list[_Entry]:
    web = question.web
    body = {
        "query": question.query,
        "max_results": 10,
        "include_domains": [entry.partition("/")[0] for entry in web.allowed_domains or ()],
        "exclude_domains": [entry for entry in web.blocked_domains or () if "/" not in entry],
    }
    headers = {"Authorization": f"Bearer {_ascii(question.settings.tavily_api_key or '')}"}
    return (await _call(passage, url, _Results, headers, "Check tavily_api_key.", body)).results


async def _call(
    passage: Passage,
    url: URL,
    kind: type[T],
    headers: dict[str, str],
    hint: str,
    body: object = None,
) -> T:
    """The operator named this host, which opens it for this request alone."""
    answer = await request(
        passage,
        url,
        [hosts.join(url.raw_host or "", url.port)],
        seconds=ENGINE_SECONDS,
        most_bytes=MOST_ANSWER_BYTES,
        headers={"Accept": "application/json"} | headers,
        json=body,
    )
    if answer.status != 200:
        advice = f" {hint}" if answer.status in (401, 403, 422) else ""
        advice = " Its rate limit or quota is used up." if answer.status in (429, 432) else advice
        raise ToolError(f"It answered with the status {answer.status}.{advice}")
    try:
        return msgspec.json.decode(answer.body, type=kind)
    except (ValueError, RecursionError):
        raise ToolError("Its answer is not the JSON of search results.") from None


def _ascii(text: str) -> str:
    return unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().strip()


def _unmarked(text: str | None) -> str:
    return html.unescape(re.sub("</?strong>", "", text or ""))
