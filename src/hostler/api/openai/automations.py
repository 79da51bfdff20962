"""/openai/v1/agents/automations, which are the core's deployments, and their invocations."""

import contextlib
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Literal

from msgspec import UNSET, Meta, Raw, UnsetType
from msgspec.structs import replace

from hostler.api.call import Call
from hostler.api.decoding import Body
from hostler.api.openai import automation_targets as targets
from hostler.api.openai import ids
from hostler.api.openai.pages import CursorQuery, page
from hostler.api.pages import Json
from hostler.api.routing import Router
from hostler.core.access import Permission
from hostler.core.deployments import Deployment, Run
from hostler.core.errors import HostlerError, Invalid, NotFound
from hostler.core.ids import new_id
from hostler.core.schedules import Once, Schedule
from hostler.runtime.deployments import definitions
from hostler.store import deployments as stored
from hostler.store.paging import sift

AUTOMATIONS = "/openai/v1/agents/automations"
AUTOMATION = AUTOMATIONS + "/{id}"
INVOCATIONS = AUTOMATION + "/invocations"

_TIMING = {"periodic": ("expression", "timezone"), "once": ("run_at",)}
_OWN_FIELDS = ("name", "metadata", "expression", "timezone", "run_at", "target")

router = Router()


class Changes(Body, kw_only=True):
    name: str | UnsetType = UNSET
    metadata: dict[str, str] | UnsetType = UNSET
    target: Raw | UnsetType = UNSET
    expression: str | UnsetType = UNSET
    timezone: str | UnsetType = UNSET
    run_at: Annotated[int, Meta(ge=0, le=2**35)] | UnsetType = UNSET

    def apply(self, call: Call, old: Deployment) -> Deployment:
        kind, other = ("once", "periodic") if old.once else ("periodic", "once")
        for name in _TIMING[other]:
            if getattr(self, name) is not UNSET:
                raise Invalid(f"An automation of the type {kind} has no `{name}`.", param=name)
        given = {name: getattr(self, name) for name in Changes.__struct_fields__}
        given = {name: value for name, value in given.items() if value is not UNSET}
        new = replace(old, **{name: given[name] for name in ("name", "metadata") if name in given})
        if old.schedule:
            cron = {name: given[name] for name in _TIMING["periodic"] if name in given}
            new.schedule = replace(old.schedule, **cron)
        if self.run_at is not UNSET:
            new.once = Once(datetime.fromtimestamp(self.run_at, UTC))
        if self.target is not UNSET:
            new.target = targets.read(call.runtime, call.tx, self.target, old)
        return new


class NewAutomation(Changes, kw_only=True):
    type: Literal["periodic", "once"]


class AutomationQuery(CursorQuery, kw_only=True):
    session_id: str | None = None


@router.post(AUTOMATIONS, Permission.WRITE)
def create(call: Call, body: NewAutomation) -> Json:
    for name in ("name", "target", *_TIMING[body.type]):
        if getattr(body, name) is UNSET:
            raise Invalid(f"An automation of the type {body.type} needs `{name}`.", param=name)
    blank = Deployment(id=new_id("auto_"), name="")
    if body.type == "once":
        blank.once = Once(blank.created_at)
    else:
        blank.schedule = Schedule("", "")
    with _wire_paths():
        return _render(definitions.create(call.runtime, call.tx, body.apply(call, blank)))


@router.get(AUTOMATIONS, Permission.READ)
def list_all(call: Call, query: AutomationQuery) -> Json:
    fetch = partial(stored.deployments.page, call.tx, target_session_id=query.session_id)
    found, more = sift(fetch, query.window(), partial(_is_describable, call))
    return page(query, map(_render, found), more)


@router.get(AUTOMATION, Permission.READ)
def retrieve(call: Call) -> Json:
    return _render(_automation(call))


@router.post(AUTOMATION, Permission.WRITE)
def update(call: Call, body: Changes) -> Json:
    change = partial(body.apply, call)
    with _wire_paths():
        return _render(definitions.update(call.runtime, call.tx, _automation(call).id, change))


@router.delete(AUTOMATION, Permission.WRITE)
def delete(call: Call) -> Json:
    stored.delete(call.tx, _automation(call).id)
    return {"object": "agent.automation.deleted", "id": call.path["id"], "deleted": True}


@router.post(AUTOMATION + "/pause", Permission.WRITE)
def pause(call: Call) -> Json:
    return _render(definitions.set_paused(call.runtime, call.tx, _automation(call).id, True))


@router.post(AUTOMATION + "/resume", Permission.WRITE)
def resume(call: Call) -> Json:
    return _render(definitions.set_paused(call.runtime, call.tx, _automation(call).id, False))


@router.post(INVOCATIONS, Permission.WRITE)
def invoke(call: Call) -> Json:
    automation = _automation(call)
    return _render_run(call, automation, definitions.run_now(call.runtime, call.tx, automation.id))


@router.get(INVOCATIONS, Permission.READ)
def list_invocations(call: Call, query: CursorQuery) -> Json:
    automation = _automation(call)
    found, more = stored.runs.page(call.tx, query.window(), deployment_id=automation.id)
    return page(query, (_render_run(call, automation, run) for run in found), more)


@router.get(INVOCATIONS + "/{invocation}", Permission.READ)
def retrieve_invocation(call: Call) -> Json:
    automation, run = _automation(call), stored.runs.get(call.tx, call.path["invocation"])
    if run.deployment_id != automation.id:
        raise stored.runs.missing(run.id)
    return _render_run(call, automation, run)


def _automation(call: Call) -> Deployment:
    with contextlib.suppress(NotFound):
        if _is_describable(call, found := stored.deployments.get(call.tx, call.path["id"])):
            return found
    raise NotFound(f"There is no automation with the id {call.path['id'][:100]!r}.")


def _is_describable(call: Call, one: Deployment) -> bool:
    return bool(one.timing and not one.archived_at and targets.is_describable(call.tx, one))


@contextlib.contextmanager
def _wire_paths() -> Iterator[None]:
    """What is not the automation's own fault is its target's."""
    try:
        yield
    except HostlerError as error:
        param = (error.param or "").removeprefix("schedule.")
        if param and param.partition(".")[0] not in _OWN_FIELDS:
            param = f"target.{param}"
        error.param = param or None
        raise


def _render(one: Deployment) -> Json:
    if one.once:
        timing: Json = {"type": "once", "run_at": int(one.once.at.timestamp())}
    else:
        cron = one.schedule
        assert cron
        timing = {"type": "periodic", "expression": cron.expression, "timezone": cron.timezone}
    creator: Json = {"type": "developer"}
    if one.made_by_call:
        call_id = ids.call_id(one.made_by_call)
        creator = {"type": "agent", "session_id": one.session_id, "tool_call_id": call_id}
    return {
        "object": "agent.automation",
        "id": one.id,
        "name": one.name,
        "metadata": one.metadata,
        **timing,
        "target": targets.render(one),
        "status": "completed" if one.is_spent else "paused" if one.paused else "active",
        "pause_reason": "target_session_failed" if one.paused and one.paused.error else None,
        "created_by": creator,
        "created_at": int(one.created_at.timestamp()),
    }


def _render_run(call: Call, automation: Deployment, run: Run) -> Json:
    source: Json = {"type": "manual"}
    if run.scheduled_at:
        then = stored.revision(call.tx, automation.id, run.revision) or automation
        source = {"type": "automation", "automation": _render(then)}
    return {
        "object": "agent.automation.invocation",
        "id": run.id,
        "automation_id": automation.id,
        "source": source,
        "status": "failed" if run.error else "skipped" if run.skipped else "completed",
        "error": run.error and {"code": run.error.cause, "message": run.error.message},
        "skip_reason": "pending_delivery" if run.skipped else None,
        "session_id": run.session_id,
        "scheduled_at": run.scheduled_at and int(run.scheduled_at.timestamp()),
        "created_at": int(run.created_at.timestamp()),
    }
