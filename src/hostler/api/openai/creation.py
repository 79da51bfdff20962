"""Making a session, for a request or an automation."""

from typing import Any, Literal

from msgspec import UNSET, Raw, UnsetType
from msgspec.structs import replace

from hostler.api.decoding import Body
from hostler.api.openai import environment_config, session_config, tools
from hostler.api.openai.agent_config import AgentFields, apply_agent, new_spec
from hostler.api.openai.agents import saved_agent
from hostler.api.openai.draft import Draft
from hostler.api.openai.inputs import first_inputs
from hostler.api.pages import Json
from hostler.core.errors import Invalid, NotFound
from hostler.core.ids import new_id
from hostler.core.records import UserMessage
from hostler.core.specs import Environment, ModelChoice, Session, SessionAgent
from hostler.runtime import teams
from hostler.runtime.services import Runtime
from hostler.store import heads
from hostler.store.heads import Head, SessionFilter
from hostler.store.paging import Window
from hostler.store.sql import Tx


class SessionAgentFields(AgentFields, kw_only=True):
    """A saved agent that is sent back has these too."""

    id: str | None = None
    object: Literal["agent"] | None = None
    created_at: int | None = None
    updated_at: int | None = None


class StreamOptions(Body):
    include_obfuscation: bool = False


class SessionCreate(session_config.SessionFields, kw_only=True):
    agent: SessionAgentFields | None = None
    agent_id: str | None = None
    environment: Json | None = None
    input: str | list[Raw] | None = None
    events: list[Raw] | None = None
    stream: bool | None = None
    stream_options: StreamOptions | None = None


def create_session(
    runtime: Runtime, tx: Tx, body: SessionCreate, origin: str | None = None, **settings: Any
) -> tuple[Session, Head]:
    """`origin` is where a self-hosted environment's worker finds this server.

    `settings` are those of the core that no request has.
    """
    if body.stream_options and not body.stream:
        raise Invalid("`stream_options` needs `stream: true`.", param="stream_options")
    agent, fields = _agent(tx, body)
    draft = Draft(
        runtime, tx, agent.spec, environment_config.session_id_for(body.environment), "agent."
    )
    if fields:
        apply_agent(draft, fields)
    session_config.apply(draft, body)
    environment = _environment(draft, body, origin)
    inputs = first_inputs(draft, body.input, body.events or ())
    if not any(isinstance(one, UserMessage) for one in inputs):
        _require_no_need_of_input(body, environment)
    session_config.require_model(draft)
    if environment is None:
        _require_no_need_of_sandbox(draft)
    tools.start(draft)
    session, head = runtime.sessions.create(
        tx,
        replace(agent, spec=draft.spec),
        environment,
        session_id=draft.session_id,
        metadata=body.metadata or None,
        first_inputs=inputs,
        vault_ids=draft.vault_ids,
        resources=draft.resources,
        history=draft.history,
        **draft.settings | settings,
    )
    for step in draft.then:
        step(session)
    return session, head


def chosen_agent(tx: Tx, body: SessionCreate) -> SessionAgent:
    """With the model and the team that the session would have."""
    agent, fields = _agent(tx, body)
    if fields and fields.model is not UNSET:
        agent = replace(agent, spec=replace(agent.spec, model=ModelChoice(fields.model)))
    return teams.with_roster(tx, agent)


def _agent(tx: Tx, body: SessionCreate) -> tuple[SessionAgent, AgentFields | None]:
    """The agent to start from, and what changes it."""
    fields, agent_id, param = body.agent, body.agent_id, "agent_id"
    if fields and fields.id is not None:
        if agent_id is not None:
            raise Invalid("Pass `agent_id` or `agent.id`, not both.", param="agent.id")
        agent_id, param = fields.id, "agent.id"
    if agent_id is None:
        if fields is None:
            raise Invalid("A session needs `agent_id` or an inline `agent`.", param="agent")
        return SessionAgent(new_id("agent_"), None, new_spec(fields, "agent.")), fields
    try:
        saved = saved_agent(tx, agent_id)
    except NotFound as error:
        used_by, _ = heads.page(tx, Window(limit=1), SessionFilter(agent_id=agent_id))
        if used_by and used_by[0][0].agent.version is None:
            problem = f"The agent {agent_id} was given inline, so its id cannot be used again."
            raise Invalid(
                f"{problem} Save an agent to reuse it.", param=param, code="agent_not_persisted"
            ) from None
        error.param = param
        raise
    if fields and fields.id is not None and fields.object is None:
        raise Invalid('Send `agent.id` with `object: "agent"`.', param="agent.object")
    ignored: dict[str, UnsetType] = {"name": UNSET, "metadata": UNSET}
    return SessionAgent(saved.id, saved.version, saved.spec), fields and replace(fields, **ignored)


def _environment(draft: Draft, body: SessionCreate, origin: str | None) -> Environment | None:
    default = body.agent.default_environment if body.agent else None
    if default is None or default is UNSET:
        return environment_config.for_session(draft, body.environment, "environment", origin)
    if body.environment is not None:
        problem = "Pass `environment` or `agent.default_environment`, not both."
        raise Invalid(problem, param="environment")
    return environment_config.for_session(draft, default, "agent.default_environment", origin)


def _require_no_need_of_input(body: SessionCreate, environment: Environment | None) -> None:
    if environment is None:
        raise Invalid("A session without an environment needs a user's message.", param="input")
    if body.stream and (body.environment or {}).get("type") != "self_hosted":
        raise Invalid("`stream: true` needs a user's message to answer.", param="input")


def _require_no_need_of_sandbox(draft: Draft) -> None:
    for server in draft.spec.mcp_servers:
        if server.command or server.from_sandbox:
            raise Invalid(
                f"The MCP server {server.name} needs a sandbox, and this session has none.",
                param=draft.sources.get(id(server), "environment"),
            )
