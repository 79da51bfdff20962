"""An agent's `multi_agent` field."""

from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from hostler.api.decoding import Body
from hostler.api.openai.draft import Draft
from hostler.api.pages import Json
from hostler.core.specs import AgentSpec
from hostler.core.teams import Member, Roster, Team
from hostler.core.threads import limits_of

DEFAULT_AT_ONCE = 6


class MultiAgent(Body):
    enabled: bool
    max_concurrent_subagents: Annotated[int, Meta(ge=1, le=100)] | None = None


def apply(draft: Draft, given: MultiAgent | None) -> None:
    """A roster or an advisor from the other API stays, since this field cannot speak of them."""
    team = draft.spec.team or Team()
    if not (given and given.enabled):
        draft.set(team=replace(team, subagents=None) if team.advisor or team.workflows else None)
        return
    if not team.subagents:
        copies = Roster([Member()], inline=True)
        team = replace(team, subagents=copies, client_tools=False, as_list=False)
    draft.set(team=replace(team, at_once=given.max_concurrent_subagents or DEFAULT_AT_ONCE))


def render(spec: AgentSpec) -> Json:
    enabled = bool(spec.team and spec.team.subagents)
    at_once = limits_of(spec).at_once if enabled else None
    return {"enabled": enabled, "max_concurrent_subagents": at_once}
