"""Searching memory."""

from typing import TYPE_CHECKING

import msgspec

from hostler.api.call import Call
from hostler.api.pages import Json
from hostler.api.routing import Router
from hostler.core.access import Permission
from hostler.core.errors import Forbidden, Invalid
from hostler.core.recall import NO_MODEL, Ranking

if TYPE_CHECKING:
    from hostler.runtime.recall.search import Search

router = Router()


class SearchQuery(Ranking, frozen=True, kw_only=True):
    query: str
    memory_store_id: list[str] = []


@router.get("/v1/oma/memory_search", Permission.READ)
async def search(call: Call, query: SearchQuery) -> Json:
    if not query.memory_store_id:
        raise Invalid("Name the stores to search.", param="memory_store_id")
    if query.embedding_model not in (None, NO_MODEL) and not call.caller.may(Permission.WRITE):
        raise Forbidden("A viewer cannot choose the model, since whole stores are sent to it.")
    found = await _search(call).find(call.caller.tenant, query.memory_store_id, query.query, query)
    return msgspec.structs.asdict(found)


@router.delete("/v1/oma/memory_stores/{id}/index", Permission.WRITE)
async def drop_index(call: Call) -> Json:
    await _search(call).reset(call.caller.tenant, call.path["id"])
    return {"type": "memory_index_deleted", "id": call.path["id"]}


def _search(call: Call) -> "Search":
    from hostler.runtime.recall.search import Search

    return call.runtime.lazy.get(Search)
