"""An agent's configuration, from the wire to the core's and back."""

import re

from msgspec import UNSET, Raw, UnsetType, field
from msgspec.structs import replace

from hostler.api.openai import model_config, team_config, tools
from hostler.api.openai.draft import Draft
from hostler.api.pages import Json
from hostler.core import schemas
from hostler.core.errors import Invalid
from hostler.core.extensions import Extensions
from hostler.core.specs import AgentSpec, ModelChoice, SessionAgent, Toolset
from hostler.runtime import agents

_RENAMED = {"system": "instructions", "mcp_servers": "tools", schemas.PARAM: "text.format.schema"}
_ENTRY = re.compile(r"(tools|mcp_servers)\[(\d+)\](.*)")


class AgentFields(model_config.ModelFields, kw_only=True):
    """Omitted fields stay as they are, and a null clears."""

    name: str | UnsetType | None = UNSET
    instructions: str | UnsetType | None = UNSET
    tools: list[Raw] | UnsetType | None = UNSET
    metadata: dict[str, str] | UnsetType | None = UNSET
    multi_agent: team_config.MultiAgent | UnsetType | None = UNSET
    default_environment: Json | UnsetType | None = UNSET  # a session reads it differently
    oma: Extensions | UnsetType | None = field(default=UNSET, name="_oma")


def new_spec(fields: AgentFields, prefix: str = "") -> AgentSpec:
    """What `apply_agent` starts from when there is no earlier agent."""
    if fields.model is UNSET:
        raise Invalid("A new agent needs a model.", param=f"{prefix}model")
    return AgentSpec(model=ModelChoice(fields.model), tools=[Toolset()])


def apply_agent(draft: Draft, fields: AgentFields) -> None:
    if fields.name is not UNSET:
        draft.set(name=fields.name)
    if fields.instructions is not UNSET:
        draft.set(system=fields.instructions)
    if fields.metadata is not UNSET:
        draft.set(metadata=fields.metadata or {})
    model_config.apply(draft, fields)
    if fields.oma is not UNSET:
        _extend(draft, fields.oma or Extensions(), fields)
    if fields.multi_agent is not UNSET:
        team_config.apply(draft, fields.multi_agent)
    if fields.tools is not UNSET:
        tools.apply(draft, fields.tools or ())
    try:
        agents.check(draft.spec)
    except Invalid as error:
        error.param = _wire_path(draft, error.param or "")
        raise


def _extend(draft: Draft, given: Extensions, fields: AgentFields) -> None:
    """This API shows the output schema as `text.format`, so a new `_oma` does not clear it."""
    schema = draft.spec.extensions.output_schema
    if given.output_schema is None:
        given = replace(given, output_schema=schema)
    elif fields.text and schema is not None:
        problem = "Pass `text.format` or `_oma.output_schema`, not both."
        raise Invalid(problem, param=draft.at("_oma.output_schema"))
    draft.set(extensions=given)


def _wire_path(draft: Draft, param: str) -> str:
    """Where a field of the core's spec was in the request."""
    if not (entry := _ENTRY.fullmatch(param)):
        return draft.at(_RENAMED.get(param, param))
    part = getattr(draft.spec, entry[1])[int(entry[2])]
    if (source := draft.sources.get(id(part))) is None:
        return draft.at("tools")
    return source + (entry[3] or ".parameters") if hasattr(part, "schema") else source


def render_config(spec: AgentSpec, saved: bool) -> Json:
    config = model_config.render(spec) | {
        "name": spec.name,
        "instructions": spec.system,
        "tools": tools.render(spec, saved),
        "multi_agent": team_config.render(spec),
    }
    extensions = replace(spec.extensions, output_schema=None)
    return config if extensions == Extensions() else config | {"_oma": extensions}


def render_agent(agent: SessionAgent) -> Json:
    return {"id": agent.id} | render_config(agent.spec, saved=False)
