"""/v1/memory_stores"""

from msgspec import UNSET, UnsetType
from msgspec.structs import replace

from hostler.api.anthropic.fields import MetadataPatch, patched
from hostler.api.call import Call
from hostler.api.decoding import Body
from hostler.api.pages import Json, ListQuery, page_of
from hostler.api.routing import Router
from hostler.core.access import Permission
from hostler.core.memories import MemoryStore
from hostler.runtime import memories
from hostler.store.memories import stores

router = Router()


class NewStore(Body):
    name: str
    description: str | None = None
    metadata: dict[str, str] | None = None


class StoreChanges(Body):
    name: str | None = None
    description: str | UnsetType | None = UNSET
    metadata: MetadataPatch = UNSET

    def apply(self, old: MemoryStore) -> MemoryStore:
        return replace(
            old,
            name=old.name if self.name is None else self.name,
            description=old.description if self.description is UNSET else self.description or "",
            metadata=patched(old.metadata, self.metadata),
        )


@router.post("/v1/memory_stores", Permission.WRITE)
def create(call: Call, body: NewStore) -> Json:
    return _render(memories.create_store(call.tx, body.name, body.description or "", body.metadata))


@router.get("/v1/memory_stores", Permission.READ)
def list_all(call: Call, query: ListQuery) -> Json:
    return page_of(call, stores, query, _render)


@router.get("/v1/memory_stores/{id}", Permission.READ)
def retrieve(call: Call) -> Json:
    return _render(stores.get(call.tx, call.path["id"]))


@router.post("/v1/memory_stores/{id}", Permission.WRITE)
def update(call: Call, body: StoreChanges) -> Json:
    return _render(memories.update_store(call.tx, call.path["id"], body.apply))


@router.post("/v1/memory_stores/{id}/archive", Permission.WRITE)
def archive(call: Call) -> Json:
    return _render(stores.archive(call.tx, call.path["id"]))


@router.delete("/v1/memory_stores/{id}", Permission.WRITE)
async def delete(call: Call) -> Json:
    gone = call.path["id"]
    await call.write(lambda: memories.delete_store(call.tx, call.runtime.database, gone))
    await call.runtime.resources.mirrors.scrub(call.caller.tenant, gone)
    return {"type": "memory_store_deleted", "id": gone}


def _render(store: MemoryStore) -> Json:
    return {
        "type": "memory_store",
        "id": store.id,
        "name": store.name,
        "description": store.description,
        "metadata": store.metadata,
        "created_at": store.created_at,
        "updated_at": store.updated_at,
        "archived_at": store.archived_at,
    }
