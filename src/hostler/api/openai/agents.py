"""/openai/v1/agents"""

from msgspec import UNSET

from hostler.api.call import Call
from hostler.api.openai import environment_config
from hostler.api.openai.agent_config import AgentFields, apply_agent, new_spec, render_config
from hostler.api.openai.draft import Draft
from hostler.api.openai.pages import CursorQuery, page
from hostler.api.pages import Json
from hostler.api.routing import Router
from hostler.core.access import Permission
from hostler.core.errors import NotFound
from hostler.core.specs import Agent, AgentSpec
from hostler.runtime import agents
from hostler.store import collections
from hostler.store.paging import Window
from hostler.store.sql import Tx

AGENTS = "/openai/v1/agents"
AGENT = AGENTS + "/{id}"

router = Router()


@router.post(AGENTS, Permission.WRITE, 201)
def create(call: Call, body: AgentFields) -> Json:
    return _render(agents.create(call.tx, _edited(call, new_spec(body), body)))


@router.get(AGENTS, Permission.READ)
def list_all(call: Call, query: CursorQuery) -> Json:
    window = Window(limit=query.limit, after=query.after, descending=query.order == "desc")
    found, more = collections.agents.page(call.tx, window)
    return page(query, map(_render, found), more)


@router.get(AGENT, Permission.READ)
def retrieve(call: Call) -> Json:
    return _render(saved_agent(call.tx, call.path["id"]))


@router.post(AGENT, Permission.WRITE)
def update(call: Call, body: AgentFields) -> Json:
    agent = saved_agent(call.tx, call.path["id"])
    return _render(agents.update(call.tx, agent.id, lambda spec: _edited(call, spec, body)))


@router.delete(AGENT, Permission.WRITE)
def delete(call: Call) -> Json:
    agent = agents.delete(call.tx, saved_agent(call.tx, call.path["id"]).id)
    environment_config.forget_default(call.tx, agent.spec)
    return {"object": "agent.deleted", "id": agent.id, "deleted": True}


def saved_agent(tx: Tx, agent_id: str) -> Agent:
    if not agent_id.startswith("agent_"):
        raise NotFound(
            f"The agent {agent_id[:100]!r} is not available on this server, which has none of "
            f"the agents that OpenAI publishes. Save your own with POST {AGENTS}."
        )
    if (agent := agents.get(tx, agent_id)).archived_at:
        raise collections.agents.missing(agent_id)
    return agent


def _edited(call: Call, spec: AgentSpec, fields: AgentFields) -> AgentSpec:
    draft = Draft(call.runtime, call.tx, spec)
    if fields.default_environment is not UNSET:
        environment_config.apply_default(draft, fields.default_environment)
    apply_agent(draft, fields)
    return draft.spec


def _render(agent: Agent) -> Json:
    return {
        "object": "agent",
        "id": agent.id,
        "created_at": int(agent.created_at.timestamp()),
        "updated_at": int(agent.updated_at.timestamp()),
        "metadata": agent.spec.metadata,
        "default_environment": environment_config.render_default(agent.spec),
        **render_config(agent.spec, saved=True),
    }
