"""/openai/v1/agents/history_stores"""

from msgspec.structs import replace

from hostler.api.call import Call
from hostler.api.openai.memory_stores import StoreFields, render_store
from hostler.api.openai.objects import render_session
from hostler.api.openai.pages import TokenQuery, token_page
from hostler.api.openai.snapshot import Snapshot
from hostler.api.pages import Json
from hostler.api.routing import Router
from hostler.core.access import Permission
from hostler.runtime import history_stores
from hostler.store import heads
from hostler.store import history_stores as stored
from hostler.store.heads import SessionFilter

STORES = "/openai/v1/agents/history_stores"
STORE = STORES + "/{id}"

router = Router()


@router.post(STORES, Permission.WRITE)
def create(call: Call, body: StoreFields) -> Json:
    return render_store(history_stores.create(call.tx, body.name, body.metadata))


@router.get(STORES, Permission.READ)
def list_all(call: Call, query: TokenQuery) -> Json:
    found, more = stored.stores.page(call.tx, query.window())
    return token_page([render_store(store) for store in found], more)


@router.get(STORE, Permission.READ)
def retrieve(call: Call) -> Json:
    return render_store(stored.stores.get(call.tx, call.path["id"]))


@router.post(STORE, Permission.WRITE)
def update(call: Call, body: StoreFields) -> Json:
    return render_store(history_stores.update(call.tx, call.path["id"], body.apply))


@router.delete(STORE, Permission.WRITE)
def delete(call: Call) -> Json:
    stored.delete(call.tx, call.path["id"])
    return {"id": call.path["id"], "deleted": True}


@router.get(STORE + "/sessions", Permission.READ)
def list_sessions(call: Call, query: TokenQuery) -> Json:
    store = stored.stores.get(call.tx, call.path["id"])
    only = SessionFilter(history_stores=[store.id])
    rows, more = heads.page(call.tx, replace(query.window(), include_archived=True), only)
    return token_page([render_session(Snapshot.read(call.tx, *row)) for row in rows], more)
