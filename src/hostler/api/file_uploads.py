"""Reads an upload of one file, straight into the blob store."""

import re
from typing import NamedTuple

import msgspec

from hostler.api import multipart
from hostler.api.call import Call
from hostler.core.errors import Invalid
from hostler.runtime.files import MAX_UPLOAD_BYTES
from hostler.store.blobs import Blob

_FORM_BYTES = MAX_UPLOAD_BYTES + 2**16  # with room for the boundaries and fields


class Upload(NamedTuple):
    blob: Blob
    name: str
    media_type: str
    fields: dict[str, str]

    def seconds(self, field: str) -> int | None:
        if (text := self.fields.get(field)) is None:
            return None
        if not re.fullmatch(r"[0-9]{1,12}", text):
            raise Invalid("Give a whole number of seconds.", param=field)
        return int(text)


async def read_upload(call: Call, *fields: str) -> Upload:
    blob, name, media_type, given = None, "", "", {}
    form = multipart.parts(call.header(b"content-type"), call.chunks(_FORM_BYTES), most=8)
    async for part in form:
        if part.name == "file" and blob is None:
            name, media_type = part.filename or "", part.media_type
            blob = await call.runtime.blobs.of(call.caller.tenant).put(part.chunks)
        elif part.name in fields:
            given[part.name] = (await part.text()).strip()
        else:
            others = " and ".join(f"`{field}`" for field in fields)
            raise Invalid(
                f"An upload has one part named `file`, and perhaps {others}.", param=part.name[:100]
            )
    if blob is None:
        raise Invalid("An upload needs a part named `file`.", param="file")
    # What an Idempotency-Key is held to. The boundary may differ when a request is sent again.
    call.body = msgspec.json.encode([blob.digest, name, media_type, given])
    return Upload(blob, name, media_type, given)
