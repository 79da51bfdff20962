"""/v1/oma/apply: makes what is saved match a caller's local files, all or nothing."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from hostler.api.anthropic.agents import AgentFields
from hostler.api.anthropic.deployments import DeploymentFields
from hostler.api.anthropic.environments import EnvironmentFields
from hostler.api.anthropic.inputs import read_rubrics
from hostler.api.call import Call
from hostler.api.decoding import Body, decode_body
from hostler.api.routing import Router
from hostler.api.shapes import As, Items, RawObject, Written
from hostler.core.access import Permission
from hostler.core.errors import HostlerError, Invalid
from hostler.core.ids import new_id
from hostler.core.specs import Environment, Resource, SessionAgent
from hostler.core.teams import Member, Roster
from hostler.runtime import agents, budgets, environments
from hostler.runtime.deployments import definitions
from hostler.store import collections
from hostler.store.deployments import deployments

R = TypeVar("R", bound=Resource)

router = Router()
Kind = Literal["agent", "environment", "deployment"]
Action = Literal["created", "unchanged", "updated"]


class Document(Body):
    """`fields` are those that create it on the Managed Agents API. They replace all it had."""

    type: Kind
    fields: RawObject


class Apply(Body):
    documents: Annotated[list[Document], Meta(max_length=1000)]
    dry_run: bool = False


class Applied(Struct):
    """In a dry run, what would be created has no id."""

    type: Kind
    name: str
    id: str | None
    action: Action


class _Teamed(msgspec.Struct):
    multiagent: object = None


class _RollBack(Exception):
    pass


@router.post("/v1/oma/apply", Permission.WRITE)
async def apply(
    call: Call, body: Apply
) -> Annotated[Written[Items[Applied]] | Items[Applied], As(Items[Applied])]:
    """Make agents, environments and deployments match the documents, all or nothing."""
    results: dict[int, Applied] = {}
    # A team pins the versions of its members, and a deployment that of its agent.
    ordered = sorted(enumerate(body.documents), key=lambda d: _has_team(d[1]))
    to_deploy: dict[int, DeploymentFields] = {}
    budgeted: dict[int, SessionAgent] = {}
    for index, document in ordered:
        if document.type == "deployment":
            with _in_document(index):
                fields = to_deploy[index] = decode_body(bytes(document.fields), DeploymentFields)
                await read_rubrics(call.runtime, call.caller.tenant, fields.initial_events or [])

    def answer() -> Items[Applied]:
        return Items([results[index] for index in sorted(results)])

    def work(dry_run: bool) -> Items[Applied]:
        applier = _Applier(call)
        for index, document in ordered:
            if index not in to_deploy:
                with _in_document(index):
                    results[index] = applier.apply(document)
        for index, fields in to_deploy.items():
            with _in_document(index):
                results[index], agent = applier.deploy(fields)
                if agent:
                    budgeted[index] = agent
        if dry_run:
            raise _RollBack
        return answer()

    # Prices are looked up outside a transaction, for agents that may not exist yet.
    if body.dry_run or any(fields.budget for fields in to_deploy.values()):
        with contextlib.suppress(_RollBack):
            return await call.write(lambda: work(True))  # which returns only a kept answer
        for index, agent in budgeted.items():
            with _in_document(index):
                await budgets.require_prices(call.runtime, call.caller.tenant, agent)
    if body.dry_run:
        return Items([replace(r, id=None) if r.action == "created" else r for r in answer().data])
    return await call.write(lambda: work(False))


@contextlib.contextmanager
def _in_document(index: int) -> Iterator[None]:
    try:
        yield
    except HostlerError as error:
        error.param = ".".join(filter(None, [f"documents[{index}]", error.param]))
        raise


class _Applier:
    def __init__(self, call: Call) -> None:
        self._tx, self._runtime, self._builds = call.tx, call.runtime, call.runtime.builds
        call.tx.lock("apply")  # it goes by names, which no index keeps apart
        self._agents = collections.agents.every(call.tx)
        self._environments = collections.environments.every(call.tx)
        self._deployments = deployments.every(call.tx, pinned=1)
        self._seen: set[tuple[str, str]] = set()

    def apply(self, document: Document) -> Applied:
        change = self._agent if document.type == "agent" else self._environment
        return self._result(document.type, *change(bytes(document.fields)))

    def deploy(self, fields: DeploymentFields) -> tuple[Applied, SessionAgent | None]:
        """Also its agent, if that needs prices. A file can name the agent and the environment."""
        agent, place = fields.agent, fields.environment_id
        if isinstance(agent, str) and (saved := _named(self._agents, agent, lambda a: a.spec.name)):
            fields = replace(fields, agent=saved.id)
        if place and (environment := _named(self._environments, place, lambda e: e.name)):
            fields = replace(fields, environment_id=environment.id)
        wanted = fields.new(self._tx)
        if old := _named(self._deployments, wanted.name, lambda deployment: deployment.name):
            kept = (*Resource.__struct_fields__, "paused", "last_run_at", "created_by")
            new = definitions.update(
                self._runtime,
                self._tx,
                old.id,
                lambda stored: replace(wanted, **{name: getattr(stored, name) for name in kept}),
            )
        else:
            new = definitions.create(self._runtime, self._tx, wanted)
        result = self._result("deployment", new.name, old, new)
        return result, definitions.budgeted_agent(self._tx, new)

    def _result(self, kind: Kind, name: str, old: Resource | None, new: Resource) -> Applied:
        if (kind, name) in self._seen:
            raise Invalid(f"The {kind} {name!r} is defined twice.", param="name")
        self._seen.add((kind, name))
        action: Action = "created" if old is None else "unchanged" if old == new else "updated"
        return Applied(kind, name, new.id, action)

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
        self._environments.append(environments.create(self._tx, self._builds, new))
        return new.name, None, new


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
