"""What web_fetch does."""

import asyncio
import os

from yarl import URL

from hostler.core.content import Text
from hostler.core.web import WebSettings
from hostler.tools.base import BadInput, ToolContext, ToolError, ToolOutput
from hostler.tools.web import FetchArguments, rules
from hostler.tools.web.children import Reading, Result, run_child
from hostler.tools.web.pages import Fetched, Shelf, outside_data, page_of
from hostler.tools.web.requests import REDIRECTS, Answer, audited, request
from hostler.tools.web.sources import was_shown

REQUEST_SECONDS, READING_SECONDS, CALL_SECONDS = 30, 30, 90
MOST_REDIRECTS = 10
PAGE_TOKENS, MOST_PAGE_TOKENS = 8000, 50_000
BYTES_PER_TOKEN = 3  # few, so that the limit holds for code and for Chinese too
ERROR_BYTES = 1500

_ACCEPT = {"Accept": "text/markdown, text/html;q=0.9, */*;q=0.8"}
_PLAIN = ("application/json", "text/plain", "text/markdown", "text/csv")

_shelf = Shelf()
# Each call can hold a whole document, and each reader a core.
_calls = asyncio.Semaphore(16)
_readers = asyncio.Semaphore(min(max(os.cpu_count() or 2, 2), 4))


async def fetch(context: ToolContext, arguments: FetchArguments) -> ToolOutput:
    settings = rules.settings_of(context.session, "web_fetch")
    try:
        url = rules.parse_url(arguments.url)
    except ValueError as error:
        raise BadInput(f"That URL cannot be fetched: {error}.") from None
    if (number := arguments.page) < 1:
        raise BadInput("Pages count from 1.")
    if settings.url_sources and not await was_shown(context, url, settings.url_sources):
        with audited(context, "GET", url):
            raise ToolError(
                "This agent may fetch only URLs that its url_sources have shown it, exactly as "
                "they were written. This is not one.",
                "denied",
            )
    key = (context.session.id, url, arguments.full)
    fetched = _shelf.get(key) if number > 1 else None
    if fetched is None or any(_refusal(context, settings, hop) for hop in fetched.hops):
        try:
            async with asyncio.timeout(CALL_SECONDS), _calls:
                hops, result = await _follow(context, settings, url, arguments.full)
        except TimeoutError:
            raise ToolError(f"The fetch took more than {CALL_SECONDS} seconds.") from None
        if result.image:
            return ToolOutput(
                [Text(outside_data("[The image below]", str(hops[-1]))), result.image]
            )
        fetched = Fetched(hops, result.text, result.is_pdf)
    text, count = page_of(fetched.text, number, _page_size(settings, fetched.is_pdf))
    if count > 1:
        _shelf.put(key, fetched)
    else:
        _shelf.drop(key)
    if number > count:
        raise BadInput(f"The last page is {count}.")
    shown = outside_data(text or "[It is empty.]", str(fetched.hops[-1]))
    if count > 1:
        more = f" For more, pass page={number + 1}." if number < count else ""
        shown += f"\n[Page {number} of {count}.{more}]"
    return ToolOutput([Text(shown)])


def _page_size(settings: WebSettings, is_pdf: bool = False) -> int:
    """`max_content_tokens` does not apply to PDFs, says the SDK."""
    tokens = PAGE_TOKENS if is_pdf else settings.max_content_tokens or PAGE_TOKENS
    return min(tokens, MOST_PAGE_TOKENS) * BYTES_PER_TOKEN


def _refusal(context: ToolContext, settings: WebSettings, url: URL) -> str | None:
    return rules.domain_refusal(settings, url) or rules.network_refusal(context.session, url)


async def _follow(
    context: ToolContext, settings: WebSettings, url: URL, full: bool
) -> tuple[list[URL], Result]:
    """Every hop passes every check, whether a header or the page itself redirects."""
    hops = [url]
    while len(hops) <= MOST_REDIRECTS + 1:
        with audited(context, "GET", url) as passage:
            if refusal := _refusal(context, settings, url):
                raise ToolError(f"It redirects. {refusal}" if hops[1:] else refusal, "denied")
            grants = await context.grants()
            answer = await request(passage, url, grants, seconds=REQUEST_SECONDS, headers=_ACCEPT)
        if answer.status in REDIRECTS and answer.location:
            url = _target(answer.location, url)
        elif not 200 <= answer.status < 300:
            raise ToolError(await _complaint(answer, url, _page_size(settings)))
        else:
            result = await _read(answer, url, full)
            if not result.refresh or (url := _target(result.refresh, url)) in hops:
                return hops, result
        hops.append(url)
    raise ToolError(f"It redirects more than {MOST_REDIRECTS} times.")


def _target(location: str, url: URL) -> URL:
    try:
        return rules.parse_url(location, url)
    except ValueError:
        raise ToolError(
            "It redirects to what is not a plain http or https URL.", "denied"
        ) from None


async def _read(answer: Answer, url: URL, full: bool) -> Result:
    body = bytes(answer.body)
    if not body or (answer.media_type in _PLAIN and len(body) < 2**20 and _is_plain(body)):
        return Result(body)
    async with _readers:
        job = Reading(str(url), answer.media_type, answer.charset, full)
        return await run_child(job, READING_SECONDS, body)


def _is_plain(body: bytes) -> bool:
    """The same in every charset, so there is nothing for a reader to do."""
    return body.isascii() and b"\0" not in body and b"\x1b" not in body and body[:4] != b"%PDF"


async def _complaint(answer: Answer, url: URL, size: int) -> str:
    """The start of an error page often says what to do."""
    complaint = f"{url.raw_host} answered with the status {answer.status}."
    try:
        text = (await _read(answer, url, False)).text
    except ToolError:
        return complaint
    start, _ = page_of(text, 1, min(size, ERROR_BYTES))
    return f"{complaint}\n{outside_data(start, str(url))}" if start else complaint
