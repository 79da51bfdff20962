"""/v1/memory_stores/{id}/memories and their versions"""

import re
from collections.abc import Sequence
from typing import Annotated, Literal

from msgspec import Meta, Raw, Struct

from hostler.api.call import Call
from hostler.api.decoding import Body
from hostler.api.pages import Json, ListQuery
from hostler.api.routing import Router
from hostler.core.access import Permission
from hostler.core.errors import Invalid
from hostler.core.memories import Actor, Memory, Operation, Version
from hostler.runtime import memories
from hostler.runtime.memory_rules import check_folder
from hostler.store import memories as stored
from hostler.store.paging import Window

router = Router()

MEMORIES = "/v1/memory_stores/{id}/memories"
VERSIONS = "/v1/memory_stores/{id}/memory_versions"
FULL_PAGE = 20

_PATH_CURSOR = re.compile(r"path_((?:[0-9a-f]{2})+)")
_SEQ_CURSOR = re.compile(r"seq_([0-9]{1,18})")

View = Literal["basic", "full"]
Hash = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}\Z")]


class NewMemory(Body):
    path: str
    content: str


class Precondition(Body):
    type: Literal["content_sha256"]
    content_sha256: Hash


class MemoryChanges(Body):
    content: str | None = None
    path: str | None = None
    precondition: Precondition | None = None


class ViewQuery(Struct):
    view: View | None = None


class DeleteQuery(Struct):
    expected_content_sha256: Hash | None = None


class PageQuery(ListQuery, kw_only=True):
    view: View = "basic"

    @property
    def size(self) -> int:
        return min(self.limit, FULL_PAGE) if self.view == "full" else self.limit


class MemoryQuery(PageQuery, kw_only=True):
    path_prefix: str = "/"
    depth: Annotated[int, Meta(ge=0, le=1)] = 0


class VersionQuery(PageQuery, kw_only=True):
    memory_id: str | None = None
    operation: Operation | None = None
    session_id: str | None = None
    api_key_id: str | None = None
    service_account_id: str | None = None


@router.post(MEMORIES, Permission.WRITE)
def create(call: Call, body: NewMemory, query: ViewQuery) -> Json:
    memory = memories.create(call.tx, call.path["id"], body.path, body.content, _actor(call))
    return _render(memory, query.view == "full")


@router.get(MEMORIES, Permission.READ)
def list_all(call: Call, query: MemoryQuery) -> Json:
    store, full = stored.stores.get(call.tx, call.path["id"]), query.view == "full"
    check_folder(folder := query.path_prefix)
    try:
        after = bytes.fromhex((query.cursor(_PATH_CURSOR) or ("",))[0]).decode()
    except UnicodeDecodeError:
        raise Invalid("This is not a page cursor from this list.", param="page") from None
    read = memories.children if query.depth else stored.under
    found: Sequence[Memory | str] = read(
        call.tx, store.id, folder, query.size + 1, after=after, full=full
    )
    data = [
        {"type": "memory_prefix", "path": one} if isinstance(one, str) else _render(one, full)
        for one in found[: query.size]
    ]
    more = len(found) > query.size
    return {"data": data, "next_page": f"path_{data[-1]['path'].encode().hex()}" if more else None}


@router.get(MEMORIES + "/{memory_id}", Permission.READ)
def retrieve(call: Call, query: ViewQuery) -> Json:
    full = query.view != "basic"
    return _render(stored.get(call.tx, call.path["id"], call.path["memory_id"], full=full), full)


@router.post(MEMORIES + "/{memory_id}", Permission.WRITE)
def update(call: Call, body: MemoryChanges, query: ViewQuery) -> Json:
    memory = memories.update(
        call.tx,
        call.path["id"],
        call.path["memory_id"],
        _actor(call),
        content=body.content,
        path=body.path,
        expected=body.precondition.content_sha256 if body.precondition else None,
    )
    return _render(memory, query.view == "full")


@router.delete(MEMORIES + "/{memory_id}", Permission.WRITE)
def delete(call: Call, query: DeleteQuery) -> Json:
    gone, expected = call.path["memory_id"], query.expected_content_sha256
    memories.delete(call.tx, call.path["id"], gone, _actor(call), expected=expected)
    return {"type": "memory_deleted", "id": gone}


@router.get(VERSIONS, Permission.READ)
def list_versions(call: Call, query: VersionQuery) -> Json:
    store, full = stored.stores.get(call.tx, call.path["id"]), query.view == "full"
    cursor = query.cursor(_SEQ_CURSOR)
    actors = [Actor("session", query.session_id)] if query.session_id else []
    actors += [Actor("key", query.api_key_id)] if query.api_key_id else []
    if query.service_account_id or len(actors) > 1:  # a version has one actor, of those two kinds
        return {"data": [], "next_page": None}
    found, more = stored.versions(
        call.tx,
        store.id,
        Window(limit=query.size, after=int(cursor[0]) if cursor else None, period=query.period),
        memory_id=query.memory_id,
        operation=query.operation,
        actor=actors[0] if actors else None,
        full=full,
    )
    return {
        "data": [_render_version(one, full) for one in found],
        "next_page": f"seq_{found[-1].seq}" if more else None,
    }


@router.get(VERSIONS + "/{version_id}", Permission.READ)
def retrieve_version(call: Call, query: ViewQuery) -> Json:
    version = stored.version(call.tx, call.path["id"], call.path["version_id"])
    return _render_version(version, query.view != "basic")


@router.post(VERSIONS + "/{version_id}/redact", Permission.WRITE)
async def redact(call: Call) -> Raw:
    runtime, store_id, version_id = call.runtime, call.path["id"], call.path["version_id"]
    answer = await call.write(
        lambda: _render_version(
            memories.redact(call.tx, runtime.database, store_id, version_id, _actor(call)), False
        )
    )
    await runtime.resources.mirrors.scrub(call.caller.tenant, store_id)
    return answer


def _actor(call: Call) -> Actor:
    if (scope := call.caller.scope) and scope.session_id:
        return Actor("session", scope.session_id)
    return Actor("key", call.caller.key_id)


def _render(memory: Memory, full: bool) -> Json:
    return {
        "type": "memory",
        "id": memory.id,
        "memory_store_id": memory.store_id,
        "memory_version_id": memory.version_id,
        "path": memory.path,
        "content": memory.content if full else None,
        "content_sha256": memory.sha256,
        "content_size_bytes": memory.size,
        "created_at": memory.created_at,
        "updated_at": memory.updated_at,
    }


def _render_version(version: Version, full: bool) -> Json:
    return {
        "type": "memory_version",
        "id": version.id,
        "memory_store_id": version.store_id,
        "memory_id": version.memory_id,
        "operation": version.operation,
        "path": version.path,
        "content": version.content if full else None,
        "content_sha256": version.sha256,
        "content_size_bytes": version.size,
        "created_at": version.created_at,
        "created_by": _render_actor(version.actor),
        "redacted_at": version.redacted_at,
        "redacted_by": version.redacted_by and _render_actor(version.redacted_by),
    }


def _render_actor(actor: Actor) -> Json:
    if actor.kind == "session":
        return {"type": "session_actor", "session_id": actor.id}
    return {"type": "api_actor", "api_key_id": actor.id}
