"""What the file tools share."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import Annotated
from weakref import WeakKeyDictionary

from msgspec import Meta

from hostler.sandbox.base import FileError, Sandbox
from hostler.tools.base import BadInput, ToolError
from hostler.tools.define import system_string

DEADLINE_SECONDS = 60.0
MAX_FILE_BYTES = 16 * 2**20  # for a file that is changed in the server's memory
FilePath = Annotated[str, Meta(description="Absolute, or relative to /workspace.")]

_ADVICE = {
    "No such file or directory": "Check the path, with glob if need be.",
    "Is a directory": "Name a file. To list a folder, use glob or bash.",
    "Not a regular file": "For pipes and devices, use bash.",
    "Read-only file system": "Write under /workspace, /mnt/session/outputs or /tmp.",
}
_locks: WeakKeyDictionary[Sandbox, asyncio.Lock] = WeakKeyDictionary()


@asynccontextmanager
async def file_access(verb: str, path: str) -> AsyncIterator[None]:
    """Puts a deadline on work with one file, and words its failures for the model."""
    if not system_string("file_path", path):
        raise BadInput("`file_path` is empty. Name a file.")
    try:
        async with asyncio.timeout(DEADLINE_SECONDS):
            yield
    except FileError as error:
        advice = _ADVICE.get(str(error), "Look into it with bash.")
        raise ToolError(f"Cannot {verb} {path}: {error}. {advice}") from None
    except TimeoutError:
        message = f"Cannot {verb} {path}: it took too long. Use bash instead."
        raise ToolError(message, "timeout") from None


def change_lock(sandbox: Sandbox) -> asyncio.Lock:
    """Held to change a file, so that parallel edits do not undo each other."""
    return _locks.setdefault(sandbox, asyncio.Lock())


async def read_up_to(chunks: AsyncGenerator[bytes, None], size: int, data: bytearray) -> bool:
    """Add to `data` until it is longer than `size`. True if the stream ended first."""
    while len(data) <= size:
        if (chunk := await anext(chunks, None)) is None:
            return True
        data += chunk
    return False


async def load(sandbox: Sandbox, path: str, most: int) -> bytes:
    async with aclosing(sandbox.read_file(path)) as chunks:
        if not await read_up_to(chunks, most, data := bytearray()):
            raise FileError(f"It is larger than {most // 2**20} MB")
    return bytes(data)


async def save(sandbox: Sandbox, path: str, data: bytes) -> None:
    async def chunks() -> AsyncIterator[bytes]:
        yield data

    await sandbox.write_file(path, chunks(), len(data))
