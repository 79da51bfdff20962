"""Changing a session."""

from msgspec import UNSET, Raw, UnsetType

from hostler.api.decoding import Body
from hostler.api.openai import session_config, tools
from hostler.api.openai.agent_config import AgentFields, apply_agent
from hostler.api.openai.draft import Draft
from hostler.api.openai.model_config import Reasoning, ServiceTier
from hostler.core.errors import Invalid
from hostler.core.specs import Session
from hostler.runtime.services import Runtime
from hostler.store.heads import Head
from hostler.store.sql import Tx


class AgentUpdate(Body):
    model: str | UnsetType = UNSET
    reasoning: Reasoning | UnsetType = UNSET
    service_tier: ServiceTier | UnsetType | None = UNSET
    tools: list[Raw] | UnsetType | None = UNSET


class SessionUpdate(session_config.SessionFields, kw_only=True):
    agent: AgentUpdate | UnsetType = UNSET


def update_session(
    runtime: Runtime, tx: Tx, session: Session, body: SessionUpdate
) -> tuple[Session, Head]:
    if body == SessionUpdate():
        fields = ", ".join(SessionUpdate.__struct_fields__)
        raise Invalid(f"An update needs at least one of these fields: {fields}.")
    draft = Draft(runtime, tx, session.agent.spec, session.id, "agent.")
    draft.vault_ids, draft.resources = session.vault_ids, list(session.resources)
    agent = body.agent or AgentUpdate()
    given = {name: getattr(agent, name) for name in AgentUpdate.__struct_fields__}
    apply_agent(draft, AgentFields(**given))
    session_config.apply(draft, body)
    if agent.model is not UNSET:
        session_config.require_model(draft)
    # Taking a vault away is never refused.
    if agent.tools is not UNSET or set(draft.vault_ids) - set(session.vault_ids):
        tools.start(draft)
    session, head = runtime.sessions.update(
        tx,
        session.id,
        agent=draft.spec,
        metadata=UNSET if body.metadata is UNSET else body.metadata or {},
        vault_ids=draft.vault_ids,
        resources=draft.resources,
        mid_turn=True,
        **draft.settings,
    )
    for step in draft.then:
        step(session)
    return session, head
