"""History stores, and searching them."""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from hostler.api.call import Call
from hostler.api.decoding import Body
from hostler.api.pages import Json, ListQuery, page_of
from hostler.api.routing import Router
from hostler.core.access import Permission
from hostler.core.recall import MAX_HITS
from hostler.runtime import history_stores
from hostler.store import history_stores as stored

STORES = "/v1/oma/history_stores"

router = Router()


class NewStore(Body):
    name: str | None = None
    metadata: dict[str, str] = {}


class SearchQuery(Struct):
    query: str
    limit: Annotated[int, Meta(ge=1, le=MAX_HITS)] = 5


@router.post(STORES, Permission.WRITE)
def create(call: Call, body: NewStore) -> Json:
    return _render(history_stores.create(call.tx, body.name, body.metadata))


@router.get(STORES, Permission.READ)
def list_all(call: Call, query: ListQuery) -> Json:
    return page_of(call, stored.stores, query, _render)


@router.delete(STORES + "/{id}", Permission.WRITE)
def delete(call: Call) -> Json:
    stored.delete(call.tx, call.path["id"])
    return {"type": "history_store_deleted", "id": call.path["id"]}


@router.get(STORES + "/{id}/search", Permission.READ)
async def search(call: Call, query: SearchQuery) -> Json:
    from hostler.runtime.recall.histories import Histories

    histories = call.runtime.lazy.get(Histories)
    found = await histories.find(call.caller.tenant, [call.path["id"]], query.query, query.limit)
    return msgspec.structs.asdict(found)


def _render(store: stored.HistoryStore) -> Json:
    return {"type": "history_store"} | msgspec.structs.asdict(store)
