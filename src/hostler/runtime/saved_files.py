"""A checkpoint, browsed by the paths that its files had in the sandbox."""

import asyncio
import os
import posixpath
import tarfile
import zlib
from collections.abc import AsyncGenerator
from contextlib import aclosing

from hostler.sandbox.base import HOME, OUTPUTS, WORKSPACE, FileError
from hostler.sandbox.browse import Node
from hostler.sandbox.checkpoints import trees
from hostler.sandbox.checkpoints.trees import Entry
from hostler.sandbox.files import absolute
from hostler.store.blobs import Blobs

_TOPS = {WORKSPACE: "workspace", HOME: "home", OUTPUTS: "outputs"}
_TAR_TYPES = {"file": tarfile.REGTYPE, "folder": tarfile.DIRTYPE, "symlink": tarfile.SYMTYPE}
_MOST_LINKS = 40
_BATCH_BYTES = 2**18
_ELSEWHERE = f"Its sandbox does not run, and only {', '.join(_TOPS)} are kept"


class SavedFiles:
    """It answers as LiveFiles does."""

    def __init__(self, blobs: Blobs, root: str | None) -> None:
        self._blobs = blobs
        self._root = root

    async def list(self, path: str, after: bytes, count: int) -> tuple[Node, list[Node]]:
        entry = await self._resolve(path)
        inside = map(_node, await trees.children(self._blobs, self._root, entry.path))
        return _node(entry), sorted(node for node in inside if node.name > after)[:count]

    async def read(self, path: str) -> AsyncGenerator[bytes, None]:
        if (entry := await self._resolve(path)).kind == "folder":
            raise FileError("Is a directory")
        async with aclosing(self._blobs.read(entry.digest)) as chunks:
            async for chunk in chunks:
                yield chunk

    async def pack(self, path: str) -> AsyncGenerator[bytes, None]:
        if (folder := await self._resolve(path)).kind != "folder":
            raise FileError("Not a directory")
        gzip, batch = zlib.compressobj(1, wbits=31), bytearray()
        async with aclosing(self._tar(folder)) as chunks:
            async for chunk in chunks:
                batch += chunk
                if len(batch) >= _BATCH_BYTES:
                    yield await asyncio.to_thread(gzip.compress, batch)
                    batch = bytearray()
        yield gzip.compress(batch) + gzip.flush()

    async def _tar(self, folder: Entry) -> AsyncGenerator[bytes, None]:
        name = posixpath.basename(folder.path)
        yield _tar_header(name, folder)
        async for entry in trees.walk(self._blobs, self._root, folder.path):
            yield _tar_header(name + entry.path.removeprefix(folder.path), entry)
            if entry.kind == "file":
                async with aclosing(self._blobs.read(entry.digest)) as chunks:
                    async for chunk in chunks:
                        yield chunk
                yield bytes(-entry.size % tarfile.BLOCKSIZE)
        yield bytes(2 * tarfile.BLOCKSIZE)

    async def _resolve(self, path: str) -> Entry:
        """Follow symlinks as the sandbox would have, as long as they stay in the checkpoint."""
        at, steps, links = "/", absolute(path).split("/")[::-1], 0
        while steps:
            here = posixpath.normpath(posixpath.join(at, steps.pop()))
            if (entry := await self._entry(here)) and entry.kind == "symlink":
                if (links := links + 1) > _MOST_LINKS:
                    raise FileError("Too many levels of symbolic links")
                at = "/" if entry.target.startswith("/") else at
                steps += entry.target.split("/")[::-1]
            elif entry and entry.kind == "file" and steps:
                raise FileError("Not a directory")
            else:
                at = here
        if (entry := await self._entry(at)) is None:
            raise FileError(_ELSEWHERE)
        return entry

    async def _entry(self, path: str) -> Entry | None:
        """None outside the folders that are kept."""
        for folder, top in _TOPS.items():
            if f"{path}/".startswith(f"{folder}/"):
                if entry := await trees.find(self._blobs, self._root, top + path[len(folder) :]):
                    return entry
                if path == folder:
                    return Entry(top, "folder", 0o755, 0)
                raise FileError("No such file or directory")
        return None


def _node(entry: Entry) -> Node:
    name, target = os.fsencode(posixpath.basename(entry.path)), os.fsencode(entry.target)
    return Node(name, entry.kind, entry.size, entry.mode & 0o7777, entry.mtime_ns // 10**9, target)


def _tar_header(name: str, entry: Entry) -> bytes:
    info = tarfile.TarInfo(name)
    info.type, info.mode, info.linkname = _TAR_TYPES[entry.kind], entry.mode, entry.target
    info.size, info.mtime = entry.size if entry.kind == "file" else 0, entry.mtime_ns // 10**9
    return info.tobuf(tarfile.GNU_FORMAT)
