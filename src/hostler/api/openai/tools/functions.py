"""The `function` tool, and `programmatic_tool_calling`, which only concerns functions."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Raw, field

from hostler.api.decoding import Body, refuse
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


def _read(draft: Draft, given: dict[str, Raw]) -> None:
    """A function keeps its permission policy, which this API cannot express."""
    policies = {old.name: old.policy for old in draft.spec.tools if isinstance(old, ClientTool)}
    tools = draft.tools_but(ClientTool)
    for param, raw in given.items():
        function = parse(raw, Function, param)
        refuse(function.defer_loading, f"{param}.defer_loading", "deferred tools")
        refuse(function.is_async, f"{param}.async", "async functions")
        tool = ClientTool(
            function.name,
            function.description,
            function.parameters,
            policies.get(function.name, "allow"),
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
                "defer_loading": False,
                "async": False,
            }


def _read_programmatic(draft: Draft, given: dict[str, Raw]) -> None:
    tools = (parse(raw, ProgrammaticCalling, param) for param, raw in given.items())
    draft.hint("tools", [{"type": tool.type, "enabled": tool.enabled} for tool in tools])


FUNCTION = ToolKind(_read, _render)
PROGRAMMATIC = ToolKind(_read_programmatic, lambda spec, saved: spec.echo.get("tools", ()))
