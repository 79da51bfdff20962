"""Making and revoking previews. `api/preview/` serves them."""

from datetime import UTC, datetime
from typing import Annotated

from msgspec import Meta

from hostler.api.call import Call
from hostler.api.decoding import Body
from hostler.api.pages import Json
from hostler.api.preview.addresses import urls_for
from hostler.api.routing import Router
from hostler.core.access import Permission
from hostler.core.errors import Invalid
from hostler.store.previews import Preview

router = Router()

HOUR = 3600


class NewPreview(Body):
    port: Annotated[int, Meta(ge=1, le=65535)]
    expires_in_seconds: Annotated[int, Meta(ge=1, le=30 * 24 * HOUR)] = 8 * HOUR


@router.post("/v1/oma/sessions/{id}/previews", Permission.WRITE)
def create(call: Call, body: NewPreview) -> Json:
    if (origin := call.origin()) is None:
        raise Invalid("A browser needs a server to open a preview. Start `hostler serve` first.")
    previews = call.runtime.previews
    preview, token = previews.create(call.tx, call.path["id"], body.port, body.expires_in_seconds)
    url, path_url = urls_for(token, origin, previews.base)
    return _render(preview) | {"url": url, "path_url": path_url}


@router.get("/v1/oma/sessions/{id}/previews", Permission.READ)
def list_all(call: Call) -> Json:
    current = call.runtime.previews.current(call.tx, call.path["id"])
    return {"data": [_render(each) for each in current], "next_page": None}


@router.delete("/v1/oma/sessions/{id}/previews/{preview_id}", Permission.WRITE)
def revoke(call: Call) -> Json:
    call.runtime.previews.revoke(call.tx, call.path["id"], call.path["preview_id"])
    return {"id": call.path["preview_id"], "type": "preview_deleted"}


def _render(preview: Preview) -> Json:
    return {
        "id": preview.id,
        "type": "preview",
        "port": preview.port,
        "created_at": datetime.fromtimestamp(preview.created_at / 1e6, UTC),
        "expires_at": datetime.fromtimestamp(preview.expires_at / 1e6, UTC),
    }
