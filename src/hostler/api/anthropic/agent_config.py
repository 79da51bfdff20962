"""An agent's configuration, from the wire to AgentSpec and back."""

from typing import Literal, get_args

from msgspec import UNSET, UnsetType, field
from msgspec.structs import replace

from hostler.api.anthropic.fields import given
from hostler.api.anthropic.mcp_config import McpServerParam, render_server
from hostler.api.anthropic.skills import SkillParam, render_choice
from hostler.api.anthropic.teams import render_team
from hostler.api.anthropic.web_config import WebFields, render_web
from hostler.api.decoding import Body
from hostler.api.pages import Json
from hostler.core.errors import Invalid
from hostler.core.extensions import Extensions
from hostler.core.specs import (
    AgentSpec,
    ClientTool,
    McpToolset,
    ModelChoice,
    Policy,
    SessionAgent,
    ToolRule,
    Toolset,
)
from hostler.core.web import WEB_TOOLS

Effort = Literal["low", "medium", "high", "xhigh", "max"]
ToolName = Literal["bash", "read", "write", "edit", "glob", "grep", "web_fetch", "web_search"]

POLICY_NAMES: dict[Policy, str] = {"allow": "always_allow", "ask": "always_ask", "auto": "auto"}
_POLICIES = {name: policy for policy, name in POLICY_NAMES.items()}


class EffortParam(Body):
    type: Effort


class ModelParam(Body):
    id: str
    effort: Effort | EffortParam | UnsetType | None = UNSET
    speed: Literal["standard", "fast"] | None = None
    inference_geo: str | None = None


class PolicyParam(Body):
    type: Literal["always_allow", "always_ask", "auto"]


class DefaultConfig(Body):
    enabled: bool | None = None
    permission_policy: PolicyParam | None = None


class ToolConfig(WebFields, kw_only=True):
    name: ToolName
    type: ToolName | None = None
    enabled: bool | None = None
    permission_policy: PolicyParam | None = None


class ToolsetParam(Body, tag="agent_toolset_20260401"):
    configs: list[ToolConfig] | None = None
    default_config: DefaultConfig | None = None


class CustomToolParam(Body, tag="custom"):
    name: str
    description: str
    input_schema: Json
    permission_policy: PolicyParam | None = None


class McpToolConfig(DefaultConfig, kw_only=True):
    name: str


class McpToolsetParam(Body, tag="mcp_toolset"):
    mcp_server_name: str
    configs: list[McpToolConfig] | None = None
    default_config: DefaultConfig | None = None

    def read(self) -> McpToolset:
        defaults = self.default_config or DefaultConfig()
        enabled, policy = defaults.enabled is not False, _policy(defaults.permission_policy, "ask")
        rules = [
            ToolRule(
                config.name,
                enabled if config.enabled is None else config.enabled,
                _policy(config.permission_policy, policy),
            )
            for config in self.configs or []
        ]
        return McpToolset(self.mcp_server_name, enabled, policy, rules)


class ToolFields(Body, kw_only=True):
    """Omitted fields stay as they are, and a null clears."""

    tools: list[ToolsetParam | CustomToolParam | McpToolsetParam] | UnsetType | None = UNSET
    mcp_servers: list[McpServerParam] | UnsetType | None = UNSET

    def apply(self, spec: AgentSpec) -> AgentSpec:
        if self.mcp_servers is not UNSET:
            listed = enumerate(self.mcp_servers or [])
            servers = [one.read(f"mcp_servers[{n}]", spec.mcp_servers) for n, one in listed]
            spec = replace(spec, mcp_servers=servers)
        if self.tools is UNSET:
            return spec
        tools = [_tool(tool, f"tools[{n}]") for n, tool in enumerate(self.tools or [])]
        old = {tool.name: tool for tool in spec.tools if isinstance(tool, ClientTool)}
        for n, tool in enumerate(tools):  # each keeps the settings that this API cannot express
            if isinstance(tool, ClientTool) and tool.name in old:
                said = {name: getattr(tool, name) for name in ("description", "schema", "policy")}
                tools[n] = replace(old[tool.name], **said)
        return replace(spec, tools=tools)


class ConfigFields(ToolFields, kw_only=True):
    model: str | ModelParam | UnsetType = UNSET
    system: str | UnsetType | None = UNSET
    skills: list[SkillParam] | UnsetType | None = UNSET
    oma: Extensions | UnsetType | None = field(default=UNSET, name="_oma")

    def apply(self, spec: AgentSpec) -> AgentSpec:
        changes = given(
            skills=UNSET if self.skills is UNSET else [one.choice() for one in self.skills or ()],
            model=self.model if self.model is UNSET else _model(self.model, spec.model),
            system=None if self.system == "" else self.system,
            extensions=Extensions() if self.oma is None else self.oma,
        )
        return replace(super().apply(spec), **changes)


def _model(param: str | ModelParam, old: ModelChoice) -> ModelChoice:
    """Replaced whole, but an omitted effort is kept while the model stays the same."""
    param = ModelParam(id=param) if isinstance(param, str) else param
    effort = param.effort.type if isinstance(param.effort, EffortParam) else param.effort
    return ModelChoice(
        param.id,
        (old.effort if param.id == old.id else None) if effort is UNSET else effort,
        "fast" if param.speed == "fast" else None,
        param.inference_geo,
        old.tuning,
    )


def _tool(
    param: ToolsetParam | CustomToolParam | McpToolsetParam, at: str
) -> Toolset | ClientTool | McpToolset:
    if isinstance(param, CustomToolParam):
        policy = _policy(param.permission_policy, "allow")
        return ClientTool(param.name, param.description, param.input_schema, policy)
    if isinstance(param, McpToolsetParam):
        return param.read()
    defaults = param.default_config or DefaultConfig()
    policy = _policy(defaults.permission_policy, "allow")
    toolset = Toolset(defaults.enabled is not False, policy, web=True)
    for index, config in enumerate(param.configs or []):
        toolset.rules.append(_rule(config, toolset, f"{at}.configs[{index}]"))
    return toolset


def _rule(config: ToolConfig, toolset: Toolset, at: str) -> ToolRule:
    if config.type not in (None, config.name):
        raise Invalid(f"The config of {config.name} has the type {config.type}.", param=at)
    enabled = toolset.enabled if config.enabled is None else config.enabled
    policy = _policy(config.permission_policy, toolset.policy)
    return ToolRule(config.name, enabled, policy, config.web_settings())


def _policy(param: PolicyParam | None, default: Policy) -> Policy:
    return _POLICIES[param.type] if param else default


def render_config(agent: SessionAgent) -> Json:
    """As a session has it, with its team's whole definitions."""
    team = render_team(agent.spec.team, lambda member: render_alone(agent.member(member)))
    return render_alone(agent) | {"multiagent": team}


def render_alone(agent: SessionAgent) -> Json:
    spec, model = agent.spec, agent.spec.model
    config = {
        "type": "agent",
        "id": agent.id,
        "version": agent.version,
        "name": spec.name or "",
        "description": spec.description,
        "model": {
            "id": model.id,
            "speed": model.speed or "standard",
            "effort": {"type": model.effort} if model.effort in get_args(Effort) else None,
            "inference_geo": model.inference_geo,
        },
        "system": spec.system,
        "tools": [_render_tool(tool) for tool in spec.tools],
        "mcp_servers": [render_server(server) for server in spec.mcp_servers],
        "skills": [render_choice(choice) for choice in spec.skills],
        "execution_identity": {"type": "service_account"},
    }
    return config if spec.extensions == Extensions() else config | {"_oma": spec.extensions}


def _render_tool(tool: Toolset | ClientTool | McpToolset) -> Json:
    if isinstance(tool, McpToolset):
        return {
            "type": "mcp_toolset",
            "mcp_server_name": tool.server,
            "default_config": _render_rule(tool),
            "configs": [{"name": rule.name, **_render_rule(rule)} for rule in tool.rules],
        }
    if isinstance(tool, ClientTool):
        return {
            "type": "custom",
            "name": tool.name,
            "description": tool.description,
            "input_schema": tool.schema,
            "permission_policy": {"type": POLICY_NAMES[tool.policy]},
        }
    rules = {rule.name: rule for rule in tool.rules}
    if tool.enabled and not tool.web:
        rules |= {n: ToolRule(n, False, tool.policy) for n in WEB_TOOLS if n not in rules}
    return {
        "type": "agent_toolset_20260401",
        "default_config": _render_rule(tool),
        "configs": [
            {"type": name, "name": name, **_render_rule(rule), **render_web(rule)}
            for name, rule in rules.items()
        ],
    }


def _render_rule(rule: Toolset | McpToolset | ToolRule) -> Json:
    return {"enabled": rule.enabled, "permission_policy": {"type": POLICY_NAMES[rule.policy]}}
