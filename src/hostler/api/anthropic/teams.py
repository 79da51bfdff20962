"""`multiagent`, from the wire to a Team and back."""

from collections.abc import Callable
from typing import Annotated

from msgspec import UNSET, Meta, UnsetType

from hostler.api.decoding import Body
from hostler.api.pages import Json, Version
from hostler.core.errors import Invalid
from hostler.core.teams import Member, Roster, Team


class Reference(Body, tag="agent"):
    id: str
    version: Version | None = None


class Itself(Body, tag="self"):
    pass


class Advisor(Body, tag="advisor"):
    model: str


class Disabled(Body, tag="disabled"):
    pass


class Enabled(Body, tag="enabled"):
    pass


class AdvisorEnabled(Body, tag="enabled"):
    model: str


class RosterEnabled(Body, tag="enabled"):
    inline_agents: Enabled | Disabled | UnsetType | None = UNSET
    predefined_agents: (
        Annotated[list[str | Reference | Itself], Meta(max_length=20)] | UnsetType | None
    ) = UNSET


class Coordinator(Body, tag="coordinator"):
    agents: Annotated[list[str | Reference | Itself | Advisor], Meta(min_length=1, max_length=20)]


class Members(Body, tag="multiagent_20261001"):
    advisor: AdvisorEnabled | Disabled | UnsetType | None = UNSET
    subagents: RosterEnabled | Disabled | UnsetType | None = UNSET
    workflows: RosterEnabled | Disabled | UnsetType | None = UNSET


def parse_team(param: Coordinator | Members | None, old: Team | None) -> Team | None:
    """A list replaces the old team. Members merge into one of their own kind."""
    if param is None:
        return None
    if isinstance(param, Coordinator):
        advisors = [each.model for each in param.agents if isinstance(each, Advisor)]
        if len(advisors) > 1:
            raise Invalid("A roster has at most one advisor.", param="multiagent.agents")
        members = [_member(each) for each in param.agents if not isinstance(each, Advisor)]
        return Team(Roster(members) if members else None, next(iter(advisors), None), as_list=True)
    if old is None or old.as_list:
        old = Team(Roster(inline=True), None, Roster(inline=True))
    advisor = param.advisor.model if isinstance(param.advisor, AdvisorEnabled) else None
    return Team(
        _roster(param.subagents, old.subagents),
        old.advisor if param.advisor is UNSET else advisor,
        _roster(param.workflows, old.workflows),
    )


def _roster(
    param: RosterEnabled | Disabled | UnsetType | None, old: Roster | None
) -> Roster | None:
    if param is UNSET:
        return old
    if not isinstance(param, RosterEnabled):
        return None if param else Roster(inline=True)
    old, inline, members = old or Roster(inline=True), param.inline_agents, param.predefined_agents
    return Roster(
        old.members if members is UNSET else [_member(each) for each in members or ()],
        old.inline if inline is UNSET else not isinstance(inline, Disabled),
    )


def _member(param: str | Reference | Itself) -> Member:
    if isinstance(param, Reference):
        return Member(param.id, param.version)
    return Member(param if isinstance(param, str) else None)


def render_team(team: Team | None, render: Callable[[Member], Json]) -> Json | None:
    if team is None:
        return None
    if team.as_list:
        advisor = [{"type": "advisor", "model": team.advisor}] if team.advisor else []
        return {"type": "coordinator", "agents": [*map(render, team.members), *advisor]}

    def roster(one: Roster | None) -> Json:
        if one is None:
            return _switch(False)
        members = [render(member) for member in one.members]
        return _switch(True) | {"inline_agents": _switch(one.inline), "predefined_agents": members}

    return {
        "type": "multiagent_20261001",
        "advisor": _switch(True) | {"model": team.advisor} if team.advisor else _switch(False),
        "subagents": roster(team.subagents),
        "workflows": roster(team.workflows),
    }


def _switch(on: bool) -> Json:
    return {"type": "enabled" if on else "disabled"}
