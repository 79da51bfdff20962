"""/v1/oma/apply: makes agents and environments match a caller's local files, all or nothing."""

from collections.abc import Callable
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from hostler.api.anthropic.agents import AgentFields
from hostler.api.anthropic.environments import EnvironmentFields
from hostler.api.call import Call
from hostler.api.decoding import Body, decode_body
from hostler.api.pages import Json
from hostler.api.routing import Router
from hostler.core.access import Permission
from hostler.core.errors import HostlerError, Invalid
from hostler.core.ids import new_id
from hostler.core.specs import Environment, Resource
from hostler.core.teams import Member, Roster
from hostler.runtime import agents, environments
from hostler.store import collections
from hostler.store.paging import Window

R = TypeVar("R", bound=Resource)

router = Router()
_EVERYTHING = Window(limit=2**31)


class Document(Body):
    """`fields` are those that create it on the Managed Agents API. They replace all it had."""

    type: Literal["agent", "environment"]
    fields: msgspec.Raw


class Apply(Body):
    documents: Annotated[list[Document], Meta(max_length=1000)]
    dry_run: bool = False


class _Teamed(msgspec.Struct):
    multiagent: object = None


class _RollBack(Exception):
    pass


@router.post("/v1/oma/apply", Permission.WRITE)
async def apply(call: Call, body: Apply) -> Any:
    results: list[Json] = [{}] * len(body.documents)

    def work() -> Json:
        applier = _Applier(call)
        # A team pins the versions of its members, so those come first.
        for index, document in sorted(enumerate(body.documents), key=lambda d: _has_team(d[1])):
            try:
                results[index] = applier.apply(document)
            except HostlerError as error:
                error.param = ".".join(filter(None, [f"documents[{index}]", error.param]))
                raise
        if body.dry_run:
            raise _RollBack
        return {"data": results}

    try:
        return await call.write(work)
    except _RollBack:
        return {"data": [r | {"id": None} if r["action"] == "created" else r for r in results]}


class _Applier:
    def __init__(self, call: Call) -> None:
        self._tx, self._builds = call.tx, call.runtime.builds
        self._agents = collections.agents.page(call.tx, _EVERYTHING)[0]
        self._environments = collections.environments.page(call.tx, _EVERYTHING)[0]
        self._seen: set[tuple[str, str]] = set()

    def apply(self, document: Document) -> Json:
        change = self._agent if document.type == "agent" else self._environment
        name, old, new = change(bytes(document.fields))
        if (document.type, name) in self._seen:
            raise Invalid(f"The {document.type} {name!r} is defined twice.", param="name")
        self._seen.add((document.type, name))
        action = "created" if old is None else "unchanged" if old == new else "updated"
        return {"type": document.type, "name": name, "id": new.id, "action": action}

    def _agent(self, fields: bytes) -> tuple[str, Resource | None, Resource]:
        spec = decode_body(fields, AgentFields).new_spec()
        assert spec.name
        if team := spec.team:
            subagents, workflows = (
                self._by_id(r, spec.name) for r in (team.subagents, team.workflows)
            )
            spec.team = replace(team, subagents=subagents, workflows=workflows)
        if old := _named(self._agents, spec.name, lambda agent: agent.spec.name):
            return spec.name, old, agents.update(self._tx, old.id, lambda _: spec)
        self._agents.append(created := agents.create(self._tx, spec))
        return spec.name, None, created

    def _by_id(self, roster: Roster | None, own_name: str) -> Roster | None:
        """A file can name a member, whose id differs from server to server."""

        def by_id(member: Member) -> Member:
            if member.agent_id in (None, own_name):
                return Member()
            if named := _named(self._agents, member.agent_id or "", lambda agent: agent.spec.name):
                return replace(member, agent_id=named.id)
            if all(agent.id != member.agent_id for agent in self._agents):
                raise Invalid(f"There is no agent {member.agent_id!r}.", param="multiagent")
            return member

        return roster and replace(roster, members=[*map(by_id, roster.members)])

    def _environment(self, fields: bytes) -> tuple[str, Resource | None, Resource]:
        new = decode_body(fields, EnvironmentFields).apply(Environment(id=new_id("env_"), name=""))
        if old := _named(self._environments, new.name, lambda environment: environment.name):
            new = replace(new, **{name: getattr(old, name) for name in Resource.__struct_fields__})
            return new.name, old, environments.update(self._tx, self._builds, old.id, lambda _: new)
        return new.name, None, environments.create(self._tx, self._builds, new)


def _has_team(document: Document) -> bool:
    try:
        return msgspec.json.decode(document.fields, type=_Teamed).multiagent is not None
    except (msgspec.DecodeError, RecursionError):
        return False  # applying it says what is wrong


def _named(rows: list[R], name: str, name_of: Callable[[R], str | None]) -> R | None:
    found = [row for row in rows if name_of(row) == name]
    if len(found) > 1:
        ids = ", ".join(row.id for row in found[:5])
        raise Invalid(f"Several are named {name!r} ({ids}). Archive all but one.", param="name")
    return found[0] if found else None
