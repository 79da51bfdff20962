"""A session's archive, which is a stored format: a tar file of plain files in a fixed order.

`manifest.json`, the log in `log/`, the checkpoints in `pieces/`, uploads in `files/`, and last
`checksum`, the SHA-256 of the manifest and the log.
"""

import tarfile
from collections.abc import AsyncIterable, AsyncIterator
from typing import Annotated

from msgspec import Meta, Struct

from hostler.core.errors import Invalid, TooLarge
from hostler.core.files import File
from hostler.core.specs import Session

FORMAT, VERSION = "hostler-session", 1
MANIFEST, CHECKSUM = "manifest.json", "checksum"
LOG, PIECES, FILES = "log/", "pieces/", "files/"
MAX_ARCHIVE_BYTES = 100 * 2**30
MAX_PART_BYTES = 128 * 2**20  # of a manifest or a page of the log
MAX_RECORDS = 5_000_000
END = bytes(2 * tarfile.BLOCKSIZE)

Digest = Annotated[str, Meta(pattern=r"^[0-9a-f]{64}\Z")]


class Heading(Struct):
    """What every version's manifest has."""

    format: str
    version: int


class Manifest(Heading):
    """`roots` are the checkpoints that the archive holds, and `files` the session's uploads."""

    session: Session
    records: Annotated[int, Meta(ge=0, le=MAX_RECORDS)]
    roots: list[Digest]
    files: list[File]


def damaged(why: str) -> Invalid:
    return Invalid(f"This is not a whole session archive: {why}.", code="invalid_archive")


def header(name: str, size: int) -> bytes:
    info = tarfile.TarInfo(name)
    info.size = size
    return info.tobuf(tarfile.GNU_FORMAT)  # which has room for any size in one block


def padding(size: int) -> bytes:
    return bytes(-size % tarfile.BLOCKSIZE)


def member(name: str, content: bytes) -> bytes:
    return header(name, len(content)) + content + padding(len(content))


class Reader:
    """Reads members as they arrive. Each must be read to its end before the next."""

    def __init__(self, chunks: AsyncIterable[bytes]) -> None:
        self._chunks = aiter(chunks)
        self._buffer = memoryview(b"")
        self._size = 0
        self.name = ""

    async def next(self) -> None:
        await self._exactly(len(padding(self._size)))
        block = await self._exactly(tarfile.BLOCKSIZE)
        if block.startswith(b"\x1f\x8b"):
            raise damaged("it is compressed, so gunzip it first")
        try:
            info = tarfile.TarInfo.frombuf(block, "utf-8", "replace")
        except tarfile.HeaderError:
            raise damaged("a part is missing, or it is no tar file") from None
        if info.type != tarfile.REGTYPE or info.size < 0:
            raise damaged(f"{info.name!r} is not a plain file")
        self.name, self._size = info.name, info.size

    async def each_in(self, folder: str) -> AsyncIterator[bytes]:
        """The members from this one on, for as long as they are in that folder."""
        while self.name.startswith(folder):
            yield await self.whole()
            await self.next()

    def stream(self) -> AsyncIterator[bytes]:
        return self._take(self._size)

    async def whole(self) -> bytes:
        if self._size > MAX_PART_BYTES:
            raise TooLarge(f"A part of an archive has at most {MAX_PART_BYTES >> 20} MB.")
        return await self._exactly(self._size)

    async def finish(self) -> None:
        async for _ in self._chunks:
            pass

    async def _exactly(self, size: int) -> bytes:
        return b"".join([chunk async for chunk in self._take(size)])

    async def _take(self, size: int) -> AsyncIterator[bytes]:
        while size:
            while not self._buffer:
                if (chunk := await anext(self._chunks, None)) is None:
                    raise damaged("it ends too soon")
                self._buffer = memoryview(chunk)
            part, self._buffer = self._buffer[:size], self._buffer[size:]
            size -= len(part)
            yield bytes(part)
