"""Whom an agent may delegate to."""

from typing import Annotated

from msgspec import Meta, Struct

from hostler.core.content import Strict

ADVISOR = "anthropic.advisor"


class Member(Struct, frozen=True, forbid_unknown_fields=True):
    """A saved agent, or with no `agent_id` the team's own. Saving the team pins `version`."""

    agent_id: str | None = None
    version: int | None = None


class Roster(Strict):
    """With `inline`, the agent may also make up helpers that have its own model and tools."""

    members: Annotated[list[Member], Meta(max_length=20)] = []
    inline: bool = False


class Team(Strict):
    """`workflows` and `as_list` have no effect: they let an API give a team back as it came."""

    subagents: Roster | None = None
    advisor: str | None = None  # a model
    workflows: Roster | None = None
    as_list: bool = False
    at_once: Annotated[int, Meta(ge=1, le=100)] | None = None  # beats `_oma.threads.at_once`
    client_tools: bool = True  # whether children get the tools that the caller runs

    @property
    def members(self) -> list[Member]:
        rosters = (each for each in (self.subagents, self.workflows) if each)
        return [member for roster in rosters for member in roster.members]
