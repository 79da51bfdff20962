"""A blob store with sessions' folders, and ways to compare folders."""

import contextlib
import os
import stat
import time
from pathlib import Path

from hostler.sandbox.checkpoints.collect import collect
from hostler.sandbox.local import folders
from hostler.sandbox.local.lasting import LocalFiles
from hostler.settings import Settings
from hostler.store.blobs import BlobStore
from hostler.store.packs import sweep

MB = 2**20


async def stream(data, step=100_000):
    for start in range(0, len(data), step):
        yield data[start : start + step]


class Shelf:
    def __init__(self, data_dir: Path, **settings):
        self.data_dir = data_dir
        self.store = BlobStore(Settings(data_dir=data_dir, **settings))
        self.blobs = self.store.of("tenant")
        self.files = LocalFiles(data_dir / "sandboxes")

    def folder(self, session):
        return self.data_dir / "sandboxes/sessions" / session

    async def new(self, session, root=None):
        """The session's workspace."""
        await self.files.restore(session, self.blobs, root, "")
        return self.folder(session) / "workspace"

    async def capture(self, session, previous=None):
        return await self.files.snapshot(session, self.blobs, previous)

    def destroy(self, session):
        folders.remove_tree(self.folder(session))

    async def put(self, data):
        return (await self.blobs.put(stream(data))).digest

    async def read(self, digest):
        return b"".join([chunk async for chunk in self.blobs.read(digest)])

    def collect(self, trees=(), blobs=(), grace=False):
        if not grace:
            sweep.end_holds(self.blobs.index, [], [], time.time() + 1)
        named = (frozenset(map(bytes.fromhex, each)) for each in (trees, blobs))
        return collect(self.blobs.index, *named)

    def packs(self):
        return sorted((self.data_dir / "blobs/tenant/packs").iterdir())

    def stored(self):
        return sum(pack.stat().st_size for pack in self.packs())


@contextlib.asynccontextmanager
async def open_shelf(data_dir, **settings):
    shelf = Shelf(data_dir, **settings)
    try:
        yield shelf
    finally:
        await shelf.store.close()


@contextlib.contextmanager
def unlocked(path):
    mode = stat.S_IMODE(os.lstat(path).st_mode)
    if locked := mode & 0o500 != 0o500 and not os.access(path, os.R_OK | os.path.isdir(path)):
        os.chmod(path, mode | 0o500)
    yield
    if locked:
        os.chmod(path, mode)


def describe(folder):
    """All that a checkpoint promises to keep of what is in a folder."""
    found = {}
    for name in os.listdir(folder):
        info = os.lstat(path := os.path.join(folder, name))
        if stat.S_ISLNK(info.st_mode):
            content = os.readlink(path)
        else:
            with unlocked(path):
                content = describe(path) if stat.S_ISDIR(info.st_mode) else Path(path).read_bytes()
        found[name] = (oct(info.st_mode), info.st_mtime_ns, content)
    return found
