"""/openai/v1/agents/memory_stores, and their notes"""

from typing import Annotated, TypeVar

from msgspec import Meta, Struct
from msgspec.structs import replace

from hostler.api.call import Call
from hostler.api.decoding import Body
from hostler.api.openai.pages import CursorQuery, TokenQuery, page, token_page
from hostler.api.pages import Json
from hostler.api.routing import Router
from hostler.core.access import Permission
from hostler.core.memories import Actor, Memory, MemoryStore
from hostler.runtime import memories
from hostler.store import memories as stored
from hostler.store.history_stores import HistoryStore

S = TypeVar("S", MemoryStore, HistoryStore)
Revision = Annotated[int, Meta(ge=0, lt=2**53)]

STORES = "/openai/v1/agents/memory_stores"
STORE = STORES + "/{store}"
NOTES = STORE + "/notes"
NOTE = NOTES + "/{id}"

router = Router()


class StoreFields(Body):
    name: str | None = None
    metadata: dict[str, str] | None = None

    def apply(self, old: S) -> S:
        given = {"name": self.name, "metadata": self.metadata}
        return replace(old, **{name: value for name, value in given.items() if value is not None})


class NewNote(Body):
    path: str
    content: str


class NoteChanges(Body):
    content: str
    expected_revision: Revision


class Expectation(Struct):
    expected_revision: Revision


@router.post(STORES, Permission.WRITE)
def create(call: Call, body: StoreFields) -> Json:
    return render_store(memories.create_store(call.tx, body.name, metadata=body.metadata))


@router.get(STORES, Permission.READ)
def list_all(call: Call, query: TokenQuery) -> Json:
    found, more = stored.stores.page(call.tx, query.window())
    return token_page([render_store(store) for store in found], more)


@router.get(STORE, Permission.READ)
def retrieve(call: Call) -> Json:
    return render_store(stored.stores.get(call.tx, call.path["store"]))


@router.post(STORE, Permission.WRITE)
def update(call: Call, body: StoreFields) -> Json:
    return render_store(memories.update_store(call.tx, call.path["store"], body.apply))


@router.post(NOTES, Permission.WRITE)
def create_note(call: Call, body: NewNote) -> Json:
    relative = not body.path.startswith("/")
    path, store_id = "/" * relative + body.path, call.path["store"]
    note = memories.create(call.tx, store_id, path, body.content, _actor(call), relative=relative)
    return _render_note(note)


@router.get(NOTES, Permission.READ)
def list_notes(call: Call, query: CursorQuery) -> Json:
    store = stored.stores.get(call.tx, call.path["store"])
    found, more = stored.page(call.tx, store.id, query.window())
    return page(query, map(_render_note, found), more)


@router.get(NOTE, Permission.READ)
def retrieve_note(call: Call) -> Json:
    return _render_note(stored.get(call.tx, *_ids(call)))


@router.post(NOTE, Permission.WRITE)
def update_note(call: Call, body: NoteChanges) -> Json:
    memories.require_revision(call.tx, *_ids(call), body.expected_revision)
    return _render_note(memories.update(call.tx, *_ids(call), _actor(call), content=body.content))


@router.delete(NOTE, Permission.WRITE)
def delete_note(call: Call, query: Expectation) -> Json:
    memories.require_revision(call.tx, *_ids(call), query.expected_revision)
    memories.delete(call.tx, *_ids(call), _actor(call))
    return {"id": call.path["id"], "deleted": True}


def render_store(store: MemoryStore | HistoryStore) -> Json:
    return {
        "id": store.id,
        "name": None if store.name == store.id else store.name,
        "metadata": store.metadata,
        "created_at": int(store.created_at.timestamp()),
    }


def _ids(call: Call) -> tuple[str, str]:
    return call.path["store"], call.path["id"]


def _actor(call: Call) -> Actor:
    return Actor("key", call.caller.key_id)


def _render_note(note: Memory) -> Json:
    shown = {
        "id": note.id,
        "path": note.path[1:] if note.relative else note.path,
        "revision": note.revision,
        "created_at": int(note.created_at.timestamp()),
        "updated_at": int(note.updated_at.timestamp()),
    }
    return shown if note.content is None else shown | {"content": note.content}
