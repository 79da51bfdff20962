"""Environment keys, and what `hostler worker` needs beyond the official work queue."""

import asyncio
from typing import TYPE_CHECKING, Annotated

import msgspec
from msgspec import Meta

from hostler.api.anthropic.work import item_of, queue_of
from hostler.api.call import Call
from hostler.api.decoding import Body, decode_body
from hostler.api.pages import Json, ListQuery, page
from hostler.api.routing import Router
from hostler.core.access import Permission
from hostler.core.errors import Invalid, NotFound
from hostler.core.memories import Change, Memory
from hostler.core.mounts import memory_mounts
from hostler.core.work import Assignment, Claim, EnvironmentKey, Handout, Report, Request
from hostler.runtime.work import handing, keys
from hostler.runtime.work.rules import self_hosted
from hostler.store import collections, heads, work

if TYPE_CHECKING:  # mirrors would slow every start
    from hostler.runtime.mirrors.stores import LocalStore

router = Router()

KEYS = "/v1/oma/environments/{id}/keys"
ITEM = "/v1/oma/environments/{id}/work/{work_id}"
MEMORY = ITEM + "/memory/{store_id}"
MOST_AT_ONCE = 1000


class KeyCreate(Body):
    name: str


class Kept(Body):
    sessions: Annotated[list[str], Meta(max_length=MOST_AT_ONCE)] = []


class Edits(Body):
    edits: Annotated[list[msgspec.Raw], Meta(max_length=MOST_AT_ONCE)]


class Cursor(Body):
    after: Annotated[int, Meta(ge=0, le=2**63 - 1)]


class Paths(Body):
    paths: Annotated[list[str], Meta(max_length=MOST_AT_ONCE)]


@router.post(KEYS, Permission.ADMIN)
def create_key(call: Call, body: KeyCreate) -> Json:
    row, key = keys.create(call.tx, call.path["id"], body.name)
    return _render(row) | {"key": key}


@router.get(KEYS, Permission.ADMIN)
def list_keys(call: Call, query: ListQuery) -> Json:
    environment = self_hosted(call.tx, call.path["id"])
    rows, more = work.page(call.tx, work.keys, environment.id, query.window())
    return page(query, [_render(row) for row in rows], more)


@router.delete(KEYS + "/{key_id}", Permission.ADMIN)
def revoke_key(call: Call) -> Json:
    keys.revoke(call.tx, call.path["id"], call.path["key_id"])
    return {"type": "environment_key_deleted", "id": call.path["key_id"]}


@router.post("/v1/oma/worker", Permission.WRITE)
async def greet(call: Call, body: Kept) -> Json:
    """A key's environment, and which of a worker's sessions have been deleted."""
    if (scope := call.caller.scope) is None:
        raise Invalid("A worker needs an environment key: `hostler environments keys create`.")

    def look() -> Json:
        return {
            "environment_id": scope.environment_id,
            "name": self_hosted(call.tx, scope.environment_id).name,
            "deleted": [
                one for one in body.sessions if "\0" in one or not heads.exists(call.tx, one)
            ],
        }

    return await call.read(look)


@router.post(ITEM + "/claim", Permission.WRITE)
def claim(call: Call, body: Claim) -> Assignment:
    item = queue_of(call).claim(
        call.tx, item_of(call), call.caller, body.worker_id, body.lease_seconds
    )
    return Assignment(collections.sessions.get(call.tx, item.id), item.delivery.moved)


@router.post(ITEM + "/calls", Permission.WRITE)
async def calls(call: Call, body: Request) -> Handout:
    left = asyncio.ensure_future(call.receive())  # after the body, only a disconnection can come
    try:
        return await handing.exchange(
            call.runtime, call.caller, call.path["work_id"], body, left.done
        )
    finally:
        left.cancel()


@router.post(ITEM + "/results", Permission.WRITE)
def results(call: Call, body: Report) -> Json:
    handing.report(call.runtime, call.tx, call.caller, call.path["work_id"], body)
    return {}


@router.post(MEMORY + "/edits", Permission.WRITE)
async def save_memories(call: Call, body: Edits) -> object:
    from hostler.runtime.mirrors.saving import Edit

    edits = [decode_body(bytes(edit), Edit) for edit in body.edits]
    return await (await _store(call)).save(edits)


@router.post(MEMORY + "/changes", Permission.WRITE)
async def changed_memories(call: Call, body: Cursor) -> list[Change]:
    return await (await _store(call)).changes(body.after)


@router.post(MEMORY + "/paths", Permission.WRITE)
async def memories_at(call: Call, body: Paths) -> dict[str, Memory | None]:
    return await (await _store(call)).at(body.paths)


async def _store(call: Call) -> "LocalStore":
    from hostler.runtime.mirrors.stores import LocalStore

    session = await call.read(
        lambda: collections.sessions.get(call.tx, item_of(call, lock=False).id)
    )
    for mount in memory_mounts(session.resources):
        if mount.store_id == call.path["store_id"]:
            return LocalStore(call.runtime.database, call.caller.tenant, session.id, mount)
    raise NotFound("The session has no such memory store.")


def _render(key: EnvironmentKey) -> Json:
    return {
        "type": "environment_key",
        "id": key.id,
        "environment_id": key.environment_id,
        "name": key.name,
        "key_preview": key.preview,
        "created_at": key.created_at,
    }
