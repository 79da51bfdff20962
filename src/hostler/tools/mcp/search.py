"""Keeps many tools out of the prompt, and lets the model find those it needs."""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from hostler.core.conversation import ToolDefinition
from hostler.tools.base import BadInput, Tool, ToolContext, ToolError, ToolOutput
from hostler.tools.define import tool
from hostler.tools.mcp.ranking import Ranking

_SUMMARY = 200


class Query(Struct):
    query: str


class Invocation(Struct):
    name: str
    arguments: dict[str, Any] = {}


def search_tool(
    hidden: Sequence[Tool], limit: int, load: Callable[[ToolContext, list[str]], list[str]] | None
) -> Tool:
    """`load` declares tools, and returns those that fit. With none, their schemas are shown."""
    ranking: Ranking | None = None

    @tool(Query, read_only=True)
    async def tool_search(context: ToolContext, given: Query) -> str:
        """Find more tools. Give a few keywords for the service, the action and the thing, such
        as "calendar create event", or a tool's exact name. Search before you say that you cannot
        do something."""
        nonlocal ranking
        if not given.query.strip():
            raise BadInput("Give a few keywords in `query`.")
        ranking = ranking or await asyncio.to_thread(Ranking, map(_texts, hidden))
        if not (found := [hidden[n].definition for n in ranking.search(given.query, limit)]):
            return "No tool matches. Try other words, or the name of a server."
        if load is None:
            schemas = (msgspec.json.encode(one).decode() for one in found)
            return "\n".join(["Call these through mcp_invoke:", *schemas])
        loaded = load(context, [one.name for one in found])
        lines = ["You can now call these:", *(_line(one) for one in found if one.name in loaded)]
        if rest := [_line(one) for one in found if one.name not in loaded]:
            lines += ["To load one of these, search for its name:", *rest]
        return "\n".join(lines)

    servers = Counter(one.mcp[0] for one in hidden if one.mcp)
    counts = ", ".join(f"{name} ({count})" for name, count in servers.items())
    description = tool_search.definition.description
    if counts:
        description += f" Servers, with their tools: {counts}."
    if functions := [one.definition.name for one in hidden if not one.mcp]:
        description += f" Functions ({len(functions)}) include {', '.join(functions[:20])}."
    return Tool(replace(tool_search.definition, description=description), tool_search.run, True)


def invoke_tool(tools: Sequence[Tool]) -> Tool:
    by_name = {one.definition.name: one for one in tools}

    @tool(Invocation)
    async def mcp_invoke(context: ToolContext, given: Invocation) -> ToolOutput:
        """Call a tool that tool_search found, with `arguments` that follow its schema."""
        if (target := by_name.get(given.name)) is None:
            raise ToolError(f"There is no longer a tool {given.name!r}.", "unavailable")
        return await target.run(context, given.arguments)

    return mcp_invoke


def _texts(one: Tool) -> tuple[str, str]:
    definition = one.definition
    words = [*(one.mcp or ()), *definition.schema.get("properties", ()), definition.description]
    return definition.name, " ".join(words)


def _line(definition: ToolDefinition) -> str:
    return f"{definition.name}: {' '.join(definition.description.split())[:_SUMMARY]}"
