"""The `function` tool, and the two tools that only concern functions."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Raw, field

from hostler.api.decoding import Body
from hostler.api.openai.draft import Draft
from hostler.api.openai.fields import parse
from hostler.api.openai.tools.kind import ToolKind
from hostler.api.pages import Json
from hostler.core.specs import AgentSpec, ClientTool


class Function(Body):
    type: Literal["function"]
    name: str
    description: str
    parameters: Json
    defer_loading: bool = False
    is_async: bool | None = field(default=None, name="async")


class ProgrammaticCalling(Body):
    type: Literal["programmatic_tool_calling"]
    enabled: bool = True


class ToolSearch(Body):
    type: Literal["tool_search"]


def _read(draft: Draft, given: dict[str, Raw]) -> None:
    """A function keeps its permission policy, which this API cannot express."""
    policies = {old.name: old.policy for old in draft.spec.tools if isinstance(old, ClientTool)}
    tools = draft.tools_but(ClientTool)
    for param, raw in given.items():
        function = parse(raw, Function, param)
        tool = ClientTool(
            function.name,
            function.description,
            function.parameters,
            policies.get(function.name, "allow"),
            deferred=function.defer_loading,
            is_async=bool(function.is_async),
        )
        tools.append(tool)
        draft.sources[id(tool)] = param
    draft.set(tools=tools)


def _render(spec: AgentSpec, saved: bool) -> Iterator[Json]:
    for tool in spec.tools:
        if isinstance(tool, ClientTool):
            yield {
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.schema,
                "defer_loading": tool.deferred,
                "async": tool.is_async,
            }


def _read_programmatic(draft: Draft, given: dict[str, Raw]) -> None:
    tools = (parse(raw, ProgrammaticCalling, param) for param, raw in given.items())
    draft.hint("tools", [{"type": tool.type, "enabled": tool.enabled} for tool in tools])


def _read_search(draft: Draft, given: dict[str, Raw]) -> None:
    """A deferred function brings the search with it, since a session's answer cannot list it."""
    listed = [parse(raw, ToolSearch, param) for param, raw in given.items()]
    draft.hint("tool_search", bool(listed))


def _render_search(spec: AgentSpec, saved: bool) -> list[Json]:
    return [{"type": "tool_search"}] if saved and spec.echo.get("tool_search") else []


TOOL_SEARCH = ToolKind(_read_search, _render_search)
FUNCTION = ToolKind(_read, _render)
PROGRAMMATIC = ToolKind(_read_programmatic, lambda spec, saved: spec.echo.get("tools", ()))
