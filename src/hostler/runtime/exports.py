"""Writes a session's archive as it is read, in memory that does not grow with its size."""

import hashlib
from collections.abc import AsyncGenerator
from functools import partial

import msgspec
from msgspec.structs import replace

from hostler.core.errors import Conflict
from hostler.core.records import Checkpointed
from hostler.runtime import archives, files, history, points
from hostler.runtime.archives import Manifest
from hostler.runtime.services import Runtime
from hostler.sandbox.checkpoints import moving
from hostler.store import log
from hostler.store.sql import Tx

PAGE = 1000  # records

_encode_lines = msgspec.json.Encoder().encode_lines


async def archive(runtime: Runtime, tenant: str, session_id: str) -> AsyncGenerator[bytes, None]:
    """Of a session that runs, it holds the turns that have ended."""
    await history.save_at_rest(runtime, tenant, session_id, present=True)
    manifest = await runtime.database.read(tenant, partial(_manifest, runtime, session_id))
    checksum = hashlib.sha256(content := msgspec.json.encode(manifest))
    yield archives.member(archives.MANIFEST, content)

    seq = 0
    read = partial(log.read, session_id=session_id, before=manifest.records + 1, hidden=True)
    while seq < manifest.records:
        if not (page := await runtime.database.read(tenant, partial(read, after=seq, limit=PAGE))):
            raise Conflict("The session was deleted during its export.")
        checksum.update(content := _encode_lines(page))
        yield archives.member(f"{archives.LOG}{seq + 1:09}.jsonl", content)
        seq = page[-1].seq

    blobs, count = runtime.blobs.of(tenant), 0
    async for piece in moving.export_pieces(blobs, manifest.roots):
        yield archives.member(f"{archives.PIECES}{(count := count + 1):09}", piece)
    for digest, size in {file.digest: file.size for file in manifest.files}.items():
        yield archives.header(archives.FILES + digest, size)
        async for chunk in blobs.read(digest):
            yield chunk
        yield archives.padding(size)
    yield archives.member(archives.CHECKSUM, checksum.hexdigest().encode()) + archives.END


def _manifest(runtime: Runtime, session_id: str, tx: Tx) -> Manifest:
    session, head = runtime.sessions.get(tx, session_id)
    seq = head.seq if head.status == "waiting" else points.latest(tx, session_id, head)
    made = log.read(tx, session_id, before=seq + 1, types=[Checkpointed], hidden=True)
    roots = {record.root for record in made if isinstance(record, Checkpointed)}
    return Manifest(
        archives.FORMAT,
        archives.VERSION,
        replace(session, vault_ids=[]),
        seq,
        sorted(runtime.storage.kept(tx, session_id) & roots),
        files.held_by(tx, session_id),
    )
