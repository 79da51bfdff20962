"""/v1/agents"""

import re
from typing import Annotated

from msgspec import UNSET, Meta, Struct, UnsetType
from msgspec.structs import replace

from hostler.api.anthropic.agent_config import ConfigFields, render_alone
from hostler.api.anthropic.fields import MetadataPatch, given, patched
from hostler.api.anthropic.teams import Coordinator, Members, parse_team, render_team
from hostler.api.call import Call
from hostler.api.decoding import refuse
from hostler.api.pages import Json, ListQuery, Version, page_of
from hostler.api.routing import Router
from hostler.core.access import Permission
from hostler.core.errors import Invalid
from hostler.core.specs import Agent, AgentSpec, ModelChoice, SessionAgent
from hostler.core.teams import Member
from hostler.runtime import agents
from hostler.store import collections, lookups
from hostler.store.paging import Window

router = Router()
_VERSION_CURSOR = re.compile(r"version_([0-9]{1,9})")


class AgentFields(ConfigFields, kw_only=True):
    name: Annotated[str, Meta(min_length=1)] | UnsetType = UNSET
    description: str | UnsetType | None = UNSET
    metadata: MetadataPatch = UNSET
    multiagent: Coordinator | Members | UnsetType | None = UNSET
    execution_identity: Json | None = None

    def apply(self, spec: AgentSpec) -> AgentSpec:
        if self.multiagent is not UNSET:
            spec = replace(spec, team=parse_team(self.multiagent, spec.team))
        own_identity = self.execution_identity not in (None, {"type": "service_account"})
        refuse(own_identity, "execution_identity", "running as a cloud role")
        changes = given(
            name=self.name, description=None if self.description == "" else self.description
        )
        metadata = patched(spec.metadata, self.metadata)
        return replace(super().apply(spec), metadata=metadata, **changes)

    def new_spec(self) -> AgentSpec:
        for required in ("name", "model"):
            if getattr(self, required) is UNSET:
                raise Invalid(f"An agent needs a `{required}`.", param=required)
        return self.apply(AgentSpec(model=ModelChoice("")))


class AgentUpdate(AgentFields, kw_only=True):
    version: Version | None = None


class VersionQuery(Struct):
    version: Version | None = None


@router.post("/v1/agents", Permission.WRITE)
def create(call: Call, body: AgentFields) -> Json:
    return _render(agents.create(call.tx, body.new_spec()))


@router.get("/v1/agents", Permission.READ)
def list_all(call: Call, query: ListQuery) -> Json:
    return page_of(call, collections.agents, query, _render)


@router.get("/v1/agents/{id}", Permission.READ)
def retrieve(call: Call, query: VersionQuery) -> Json:
    return _render(agents.get(call.tx, call.path["id"], query.version))


@router.post("/v1/agents/{id}", Permission.WRITE)
def update(call: Call, body: AgentUpdate) -> Json:
    return _render(agents.update(call.tx, call.path["id"], body.apply, body.version))


@router.post("/v1/agents/{id}/archive", Permission.WRITE)
def archive(call: Call) -> Json:
    return _render(agents.archive(call.tx, call.path["id"]))


@router.get("/v1/agents/{id}/versions", Permission.READ)
def list_versions(call: Call, query: ListQuery) -> Json:
    latest, cursor = agents.get(call.tx, call.path["id"]), query.cursor(_VERSION_CURSOR)
    after = int(cursor[0]) if cursor else None
    window = Window(limit=query.limit, after=after, descending=query.order == "desc")
    versions, more = lookups.agent_version_page(call.tx, latest.id, window)
    return {
        "data": [_render(replace(each, archived_at=latest.archived_at)) for each in versions],
        "next_page": f"version_{versions[-1].version}" if more else None,
    }


def _render(agent: Agent) -> Json:
    def reference(member: Member) -> Json:
        version = member.version or agent.version
        return {"type": "agent", "id": member.agent_id or agent.id, "version": version}

    return render_alone(SessionAgent(agent.id, agent.version, agent.spec)) | {
        "multiagent": render_team(agent.spec.team, reference),
        "metadata": agent.spec.metadata,
        "created_at": agent.created_at,
        "updated_at": agent.updated_at,
        "archived_at": agent.archived_at,
    }
