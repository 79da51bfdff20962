"""Whether the conversation has shown a URL, for `url_sources`."""

import asyncio
import re
from contextlib import suppress

from yarl import URL

from hostler.core.content import Content, Document, SearchResult, Text
from hostler.core.records import ToolCall, ToolResult, UserMessage
from hostler.core.web import WEB_TOOLS, Source, UrlSources
from hostler.tools.base import ToolContext
from hostler.tools.web.rules import parse_url


async def was_shown(context: ToolContext, url: URL, sources: UrlSources) -> bool:
    """Errors do not count: they repeat what the model asked for."""
    showing: set[str] = set()
    async for record in context.history():
        if isinstance(record, UserMessage):
            if _admits(sources.user_input, "") and await _shows(record.content, url):
                return True
        elif isinstance(record, ToolResult):
            if not record.is_error and await _shows(record.content, url):
                showing.add(record.call_id)
        elif isinstance(record, ToolCall) and record.id in showing:
            if record.runner == "client":
                if _admits(sources.client_tool_results, record.name):
                    return True
            elif record.name in WEB_TOOLS and _admits(sources.server_tool_results, record.name):
                return True
    return False


def mentions(text: str, url: URL) -> bool:
    """The whole URL must be there, or the model could add data to a known one."""
    names = "|".join(re.escape(name) for name in {url.host or "", url.raw_host or ""})
    if not re.search(names, text, re.IGNORECASE):
        return False
    # A look-ahead, since one run of characters can hold several links.
    longest = len(str(url)) * 3 + 16  # as written, it may have more escapes
    written = rf"(?<![\w./@-])(?=((https?://)?\[?(?:{names})[^\s<>\"`|]{{0,{longest}}}))"
    for found in re.finditer(written, text, re.IGNORECASE):
        whole = found[1] if found[2] else f"{url.scheme}://{found[1]}"
        closed = _until_unopened_bracket(whole)
        for candidate in {whole, closed, closed.rstrip(".,;:!?'*\\")}:
            with suppress(ValueError):
                if parse_url(candidate) == url:
                    return True
    return False


def _until_unopened_bracket(text: str) -> str:
    depth = 0
    for bracket in re.finditer(r"[][()]", text):
        if (depth := depth + (1 if bracket[0] in "[(" else -1)) < 0:
            return text[: bracket.start()]
    return text


def _admits(source: Source | None, tool: str) -> bool:
    if source is None or source.type in ("all", "none"):
        return source != Source("none")
    return (tool in (source.tools or ())) == (source.type == "only")


async def _shows(content: list[Content], url: URL) -> bool:
    parts: list[str] = []
    for block in content:
        if isinstance(block, Text | Document):
            parts.append(block.text or "")
        elif isinstance(block, SearchResult):
            parts += [block.source, *block.passages]
    return await asyncio.to_thread(mentions, "\n".join(parts), url)
