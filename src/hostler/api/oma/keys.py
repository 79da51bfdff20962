"""/v1/oma/api_keys and /v1/oma/me"""

from hostler.api.call import Call
from hostler.api.decoding import Body
from hostler.api.pages import Json, ListQuery, page_of
from hostler.api.routing import Router
from hostler.core.access import ApiKey, Permission, Role
from hostler.store.collections import api_keys

router = Router()


class KeyCreate(Body):
    name: str
    role: Role = "member"


@router.get("/v1/oma/me", Permission.READ)
async def me(call: Call) -> Json:
    return {"workspace_id": call.caller.tenant, "role": call.caller.role}


@router.post("/v1/oma/api_keys", Permission.ADMIN)
def create(call: Call, body: KeyCreate) -> Json:
    row, key = call.runtime.accounts.create_key(call.tx, body.name, body.role)
    return _render(row) | {"key": key}


@router.get("/v1/oma/api_keys", Permission.ADMIN)
def list_all(call: Call, query: ListQuery) -> Json:
    return page_of(call, api_keys, query, _render)


@router.delete("/v1/oma/api_keys/{id}", Permission.ADMIN)
def delete(call: Call) -> Json:
    call.runtime.accounts.delete_key(call.tx, call.path["id"])
    return {"type": "api_key_deleted", "id": call.path["id"]}


def _render(key: ApiKey) -> Json:
    return {
        "type": "api_key",
        "id": key.id,
        "name": key.name,
        "role": key.role,
        "key_preview": key.preview,
        "created_at": key.created_at,
    }
