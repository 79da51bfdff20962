"""An agent's `multi_agent` field."""

from hostler.api.decoding import Body, refuse
from hostler.api.openai.draft import Draft
from hostler.api.pages import Json
from hostler.core.specs import AgentSpec


class MultiAgent(Body):
    enabled: bool
    max_concurrent_subagents: int | None = None


def apply(draft: Draft, given: MultiAgent | None) -> None:
    refuse(given and given.enabled, draft.at("multi_agent"), "subagents")


def render(spec: AgentSpec) -> Json:
    return {"enabled": False, "max_concurrent_subagents": None}
