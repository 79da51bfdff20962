"""web_fetch and web_search. The server runs them, and loads the rest of this package for that."""

import asyncio
from importlib import import_module
from types import ModuleType
from typing import Annotated

from msgspec import Meta, Struct

from hostler.tools.base import Tool, ToolContext, ToolOutput
from hostler.tools.define import tool


class FetchArguments(Struct):
    url: str
    page: int = 1
    full: Annotated[bool, Meta(description="Keep menus and sidebars too.")] = False


class SearchArguments(Struct):
    query: str


@tool(FetchArguments, read_only=True)
async def web_fetch(context: ToolContext, arguments: FetchArguments) -> ToolOutput:
    """Read a URL: a web page as Markdown, a PDF, text or an image. Long ones come in pages."""
    output: ToolOutput = await (await _load("fetch")).fetch(context, arguments)
    return output


@tool(SearchArguments, read_only=True)
async def web_search(context: ToolContext, arguments: SearchArguments) -> str:
    """Search the web. Returns titles, URLs and snippets."""
    found: str = await (await _load("search")).search(context, arguments.query)
    return found


async def _load(name: str) -> ModuleType:
    """The first import, and the first reading of the CA bundle, would hold up the loop."""

    def load() -> ModuleType:
        import_module("hostler.net.guard").verifying_context()
        return import_module(f"{__name__}.{name}")

    return await asyncio.to_thread(load)


WEB: dict[str, Tool] = {each.definition.name: each for each in (web_fetch, web_search)}
