"""A session's files, for people: from its sandbox while that runs, else from its checkpoint."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, AsyncIterable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from hostler.core.errors import Invalid, NotFound
from hostler.runtime.services import Runtime
from hostler.sandbox.base import FileError, SandboxUnavailable
from hostler.sandbox.browse import LiveFiles, Node

if TYPE_CHECKING:
    from hostler.runtime.saved_files import SavedFiles

LIST_SECONDS = 30


class Browser:
    """Reading never starts a sandbox, so it works for an archived session and for a viewer."""

    def __init__(self, files: "LiveFiles | SavedFiles") -> None:
        self.live = isinstance(files, LiveFiles)
        self._files = files

    @classmethod
    async def of(cls, runtime: Runtime, tenant: str, session_id: str) -> "Browser":
        from hostler.runtime.saved_files import SavedFiles  # tarfile would slow every start

        get = partial(runtime.sessions.get, session_id=session_id)
        session, head = await runtime.database.read(tenant, get)
        if session.self_hosted:
            raise Invalid("This session is self-hosted: its files are on a worker.")
        if session.environment is None:
            raise Invalid("This session has no sandbox, and so no files.")
        files, sandbox = head.state.files, runtime.computers.live(session_id)
        # After a rewind, a sandbox that still runs shows files that are no longer the session's.
        if sandbox and runtime.sandboxes.files.generation(session_id) == files.generation:
            return cls(LiveFiles(sandbox))
        return cls(SavedFiles(runtime.blobs.of(tenant), files.root))

    async def list(self, path: str, after: bytes, count: int) -> tuple[Node, list[Node]]:
        with _explained("list", path):
            async with asyncio.timeout(LIST_SECONDS):
                return await self._files.list(path, after, count)

    async def download(self, path: str, *, packed: bool) -> AsyncGenerator[bytes, None]:
        with _explained("read", path):
            reading = self._files.pack(path) if packed else self._files.read(path)
            async with contextlib.aclosing(reading) as chunks:
                async for chunk in chunks:
                    yield chunk


async def upload(
    runtime: Runtime,
    tenant: str,
    session_id: str,
    path: str,
    chunks: AsyncIterable[bytes],
    size: int,
) -> None:
    sandbox = await runtime.visits.open(tenant, session_id)
    with _explained("write", path):
        await sandbox.write_file(path, chunks, size)
    await runtime.visits.save(tenant, session_id)


@contextlib.contextmanager
def _explained(verb: str, path: str) -> Iterator[None]:
    try:
        yield
    except FileError as error:
        kind = NotFound if str(error).startswith("No such file") else Invalid
        raise kind(f"Cannot {verb} {path[:200]}: {error}.", param="path") from None
    except TimeoutError:
        raise Invalid(f"It took too long to {verb} {path[:200]}.", param="path") from None
    except SandboxUnavailable as error:
        raise Invalid(str(error), code="sandbox_unavailable") from None
