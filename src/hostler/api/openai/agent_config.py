"""An agent's configuration, from the wire to the core's and back."""

import re
from typing import Any, Literal

import msgspec
from msgspec import Raw, field

from hostler.api.decoding import Body, refuse
from hostler.api.openai.fields import parse, variant
from hostler.api.pages import Json
from hostler.core.errors import Invalid
from hostler.core.specs import AgentSpec, ClientTool, Effort, ModelChoice, SessionAgent
from hostler.runtime import agents

ServiceTier = Literal["auto", "default", "flex", "priority", "fast", "ultrafast"]
INLINE = "Pass an inline `agent` with a model, and no id."

_UNSERVED_TOOLS = (
    "automations",
    "computer_use",
    "history",
    "mcp",
    "memory",
    "tool_search",
    "web_search",
)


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


class Reasoning(Body):
    effort: Effort | Literal["persistent"] | None = None
    summary: Literal["auto", "concise", "detailed"] | None = None


class TextFormat(Body):
    type: Literal["text", "json_schema"]
    schema: Json | None = None


class TextOptions(Body):
    format: TextFormat | None = None
    verbosity: Literal["low", "medium", "high"] | None = None


class MultiAgent(Body):
    enabled: bool
    max_concurrent_subagents: int | None = None


class Compaction(Body):
    is_async: bool | None = field(default=None, name="async")


class Experimental(Body):
    time_awareness: bool = False


class AgentFields(Body):
    model: str | None = None
    name: str | None = None
    instructions: str | None = None
    tools: list[Raw] | None = None
    metadata: dict[str, str] | None = None
    reasoning: Reasoning | None = None
    text: TextOptions | None = None
    service_tier: ServiceTier | None = None
    compaction: Compaction | None = None
    multi_agent: MultiAgent | None = None
    experimental: Experimental | None = None
    default_environment: Json | None = None
    # A saved agent that is sent back has these.
    id: Any = None
    object: Any = None
    created_at: Any = None
    updated_at: Any = None


def parse_agent(agent: AgentFields) -> AgentSpec:
    _refuse_unserved(agent)
    if agent.model is None:
        raise Invalid("An inline agent needs a model.", param="agent.model")
    reasoning = agent.reasoning or Reasoning()
    effort = None if reasoning.effort == "persistent" else reasoning.effort
    refuse(effort != reasoning.effort, "agent.reasoning.effort", "this effort", "Use 'max'.")
    tools = [_tool(raw, f"agent.tools[{n}]") for n, raw in enumerate(agent.tools or ())]
    functions = {n: tool for n, tool in enumerate(tools) if isinstance(tool, Function)}
    hints = {
        "service_tier": agent.service_tier,
        "reasoning_summary": reasoning.summary,
        "compaction": agent.compaction and {"async": bool(agent.compaction.is_async)},
        "tools": [msgspec.to_builtins(tool) for tool in tools if not isinstance(tool, Function)],
    }
    spec = AgentSpec(
        name=agent.name,
        model=ModelChoice(agent.model, effort),
        system=agent.instructions,
        tools=[ClientTool(f.name, f.description, f.parameters) for f in functions.values()],
        metadata=agent.metadata or {},
        echo={name: hint for name, hint in hints.items() if hint},
    )
    try:
        agents.check(spec)
    except Invalid as error:
        error.param = _wire_path(error.param or "", list(functions))
        raise
    return spec


def _refuse_unserved(agent: AgentFields) -> None:
    for name in ("id", "object", "created_at", "updated_at"):
        refuse(getattr(agent, name), f"agent.{name}", "saved agents", INLINE)
    text, reasoning = agent.text or TextOptions(), agent.reasoning or Reasoning()
    refuse(
        text.format and text.format != TextFormat("text"),
        "agent.text.format",
        "typed output",
        "Describe the format in `agent.instructions`.",
    )
    refuse(text.verbosity in ("low", "high"), "agent.text.verbosity", "a choice of verbosity")
    refuse(
        reasoning.summary in ("concise", "detailed"),
        "agent.reasoning.summary",
        "a choice of reasoning summary",
        "Use 'auto'.",
    )
    refuse(agent.multi_agent and agent.multi_agent.enabled, "agent.multi_agent", "subagents")
    refuse(
        agent.experimental and agent.experimental.time_awareness,
        "agent.experimental.time_awareness",
        "time awareness",
    )


def _tool(raw: Raw, param: str) -> Function | ProgrammaticCalling:
    kind = variant(raw, param)
    refuse(kind in _UNSERVED_TOOLS, param, f"the {kind} tool", "Use function tools.")
    if kind == "programmatic_tool_calling":
        return parse(raw, ProgrammaticCalling, param)
    function = parse(raw, Function, param)
    refuse(function.defer_loading, f"{param}.defer_loading", "deferred tools")
    refuse(function.is_async, f"{param}.async", "async functions")
    return function


def _wire_path(param: str, positions: list[int]) -> str:
    """Where a field of the core's spec was in the request. `positions` are its tools'."""
    if tool := re.fullmatch(r"tools\[(\d+)\](\.name)?", param):
        return f"agent.tools[{positions[int(tool[1])]}]{tool[2] or '.parameters'}"
    return "agent.instructions" if param == "system" else f"agent.{param}"


def render_agent(agent: SessionAgent) -> Json:
    spec = agent.spec
    functions = [
        Function("function", tool.name, tool.description, tool.schema, is_async=False)
        for tool in spec.tools
        if isinstance(tool, ClientTool)
    ]
    return {
        "id": agent.id,
        "name": spec.name,
        "model": spec.model.id,
        "instructions": spec.system,
        "tools": [*functions, *spec.echo.get("tools", ())],
        "reasoning": {"effort": spec.model.effort, "summary": spec.echo.get("reasoning_summary")},
        "text": {"format": {"type": "text"}, "verbosity": "medium"},
        "service_tier": spec.echo.get("service_tier", "auto"),
        "compaction": spec.echo.get("compaction"),
        "multi_agent": {"enabled": False, "max_concurrent_subagents": None},
        "experimental": {"time_awareness": False},
    }
