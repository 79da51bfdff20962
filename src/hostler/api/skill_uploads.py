"""Reads an upload of one skill: a form of its files, or of one zip."""

import asyncio

import msgspec

from hostler.api import multipart
from hostler.api.call import Call
from hostler.core.errors import Invalid
from hostler.runtime import skills


async def read_upload(call: Call, *fields: str) -> tuple[skills.Upload, dict[str, str]]:
    """With the values of those of `fields` that the form has."""
    from hostler.core.skill_files import MAX_BYTES, MAX_FILES, File, Files, only_package, unzip

    files, given = Files(), {}
    body = call.chunks(MAX_BYTES + MAX_FILES * 400)  # with room for each part's headers
    async for part in multipart.parts(call.header(b"content-type"), body, MAX_FILES + len(fields)):
        if part.name in ("files", "files[]"):
            data = b"".join([chunk async for chunk in part.chunks])
            files.add(part.filename or "upload", File(data))
        elif part.name in fields:
            given[part.name] = await part.text()
        else:
            raise Invalid("A skill's files go in parts named `files[]`.", param=part.name[:100])
    if len(files) == 1 and (data := next(iter(files.values())).data).startswith(b"PK\3\4"):
        files = await asyncio.to_thread(unzip, data)
    package = await asyncio.to_thread(only_package, files)
    upload = await skills.store(call.runtime.blobs.of(call.caller.tenant), package)
    call.body = msgspec.json.encode([upload.blob.digest, given])  # for the Idempotency-Key
    return upload, given
