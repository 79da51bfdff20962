"""An agent's `tools`. Each type is a ToolKind in a module of its own."""

from collections.abc import Sequence

from msgspec import Raw, Struct

from hostler.api.decoding import refuse
from hostler.api.openai.draft import Draft
from hostler.api.openai.fields import parse
from hostler.api.openai.tools import automations, functions, mcp, shell, stores, web
from hostler.api.openai.tools.kind import ToolKind
from hostler.api.pages import Json
from hostler.core.errors import Invalid
from hostler.core.specs import AgentSpec

KINDS: dict[str, ToolKind] = {
    "function": functions.FUNCTION,
    "mcp": mcp.MCP,
    "web_search": web.WEB_SEARCH,
    "memory": stores.MEMORY,
    "history": stores.HISTORY,
    "tool_search": functions.TOOL_SEARCH,
    "programmatic_tool_calling": functions.PROGRAMMATIC,
    "automations": automations.AUTOMATIONS,
}
NO_DESKTOP = (
    "It has no managed desktop. Remove computer_use and use Hostler's browser tools, "
    'with `_oma: {"tools": ["browser"]}` on the agent.'
)


class _Named(Struct):
    type: str
    name: str | None = None
    server_label: str | None = None


def apply(draft: Draft, given: Sequence[Raw]) -> None:
    """Replace all the tools that this API can express, and keep the others."""
    by_kind: dict[str, dict[str, Raw]] = {kind: {} for kind in KINDS}
    order = []
    for n, raw in enumerate(given):
        tool = parse(raw, _Named, param := draft.at(f"tools[{n}]"))
        refuse(tool.type == "computer_use", param, "computer use", NO_DESKTOP)
        if tool.type not in KINDS:
            problem = f"There is no tool of the type {tool.type[:100]!r}."
            raise Invalid(f"{problem} There are: {', '.join(KINDS)}.", param=f"{param}.type")
        by_kind[tool.type][param] = raw
        order.append(_key({"type": tool.type, "name": tool.name or tool.server_label}))
    for kind, tools in by_kind.items():
        KINDS[kind].read(draft, tools)
    shell.make_way(draft)
    draft.hint("tool_order", order if sum(map(bool, by_kind.values())) > 1 else None)


def start(draft: Draft) -> None:
    for kind in KINDS.values():
        if kind.start:
            kind.start(draft)


def render(spec: AgentSpec, saved: bool) -> list[Json]:
    tools = [tool for kind in KINDS.values() for tool in kind.render(spec, saved)]
    if places := {key: n for n, key in enumerate(spec.echo.get("tool_order", ()))}:
        tools.sort(key=lambda tool: places.get(_key(tool), len(places)))
    return tools


def _key(tool: Json) -> str:
    return f"{tool['type']} {tool.get('name') or tool.get('server_label') or ''}"
