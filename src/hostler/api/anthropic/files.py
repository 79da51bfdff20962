"""/v1/files"""

import re
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from hostler.api.call import Call
from hostler.api.file_uploads import read_upload
from hostler.api.pages import Json
from hostler.api.routing import Router
from hostler.core.access import Permission
from hostler.core.errors import Invalid
from hostler.core.files import File
from hostler.runtime import files
from hostler.store import files as stored
from hostler.store.paging import Window

router = Router()

MAX_IDS = 100
_CURSOR = re.compile(r"page_(file_[0-9a-f]+)")


class FileQuery(Struct):
    limit: Annotated[int, Meta(ge=1, le=1000)] | None = None
    page: str | None = None
    scope_id: str | None = None
    ids: list[str] = []
    # Older SDKs page with these.
    after_id: str | None = None
    before_id: str | None = None

    def window(self) -> Window:
        if self.ids:
            if self.limit or self.page or len(set(self.ids)) > MAX_IDS:
                raise Invalid(f"Give at most {MAX_IDS} ids, and no page or limit.", param="ids")
            return Window(limit=MAX_IDS)
        after = self.before_id or self.after_id
        if self.page:
            if not (cursor := _CURSOR.fullmatch(self.page)):
                raise Invalid("This is not a page cursor from this list.", param="page")
            after = cursor[1]
        return Window(limit=self.limit or 20, after=after, descending=not self.before_id)


@router.post("/v1/files", Permission.WRITE, streams_body=True)
async def upload(call: Call) -> msgspec.Raw:
    # The official examples send a purpose, to no effect.
    upload = await read_upload(call, "expires_in_seconds", "purpose")
    (blob, name, media_type, _), lifetime = upload, upload.seconds("expires_in_seconds")
    return await call.write(
        lambda: _render(files.add_upload(call.tx, blob, name, media_type, lifetime))
    )


@router.get("/v1/files", Permission.READ)
async def list_all(call: Call, query: FileQuery) -> Json:
    window = query.window()
    if query.scope_id and not window.after:
        await call.runtime.outputs.refresh(call.caller.tenant, query.scope_id)
    found, more = await call.read(
        lambda: stored.page(call.tx, window, query.scope_id, set(query.ids))
    )
    if query.before_id:
        found.reverse()
    return {
        "data": [_render(file) for file in found],
        "next_page": f"page_{found[-1].id}" if more and not query.before_id else None,
        "has_more": more,
        "first_id": found[0].id if found else None,
        "last_id": found[-1].id if found else None,
    }


@router.get("/v1/files/{id}", Permission.READ)
def retrieve(call: Call) -> Json:
    return _render(files.get(call.tx, call.path["id"]))


@router.get("/v1/files/{id}/content", Permission.READ)
async def download(call: Call) -> None:
    file = await call.read(lambda: files.readable(call.tx, call.path["id"]))
    if file.role != "output":
        raise Invalid(
            "Only a session's outputs can be downloaded, and this file was uploaded.",
            code="file_not_downloadable",
        )
    chunks = call.runtime.blobs.of(call.caller.tenant).read(file.digest)
    await call.download(chunks, file.name.rpartition("/")[2], file.media_type, file.size)


@router.delete("/v1/files/{id}", Permission.WRITE)
def delete(call: Call) -> Json:
    files.delete(call.tx, call.path["id"])
    call.tx.after_commit(lambda: call.runtime.storage.collect_soon(call.caller.tenant))
    return {"type": "file_deleted", "id": call.path["id"]}


def _render(file: File) -> Json:
    return {
        "type": "file",
        "id": file.id,
        "filename": file.name,
        "mime_type": file.media_type,
        "size_bytes": file.size,
        "downloadable": file.role == "output",
        "scope": file.session_id and {"type": "session", "id": file.session_id},
        "created_at": file.created_at,
        "expires_at": file.expires_at,
    }
