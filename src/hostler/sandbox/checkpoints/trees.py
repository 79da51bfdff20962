"""Reading checkpoints. A root of None is the empty tree.

Paths start with `workspace`, `home` or `outputs`, and are decoded as `os.fsdecode` does.
"""

import os
import stat
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import Literal

from msgspec import Struct

from hostler.sandbox.checkpoints import manifests
from hostler.sandbox.checkpoints.manifests import Item, Snapshot
from hostler.store.blobs import Blobs, parse_digest
from hostler.store.packs.index import Index

__all__ = ["Entry", "Snapshot", "children", "differences", "entry_of", "find", "item_at", "walk"]


class Entry(Struct, frozen=True):
    path: str
    kind: Literal["file", "folder", "symlink"]
    mode: int  # the permission bits
    mtime_ns: int
    size: int = 0
    digest: str = ""  # of a file's content, for `Blobs.read`
    target: str = ""  # of a symlink


async def find(blobs: Blobs, root: str | None, path: str) -> Entry | None:
    """Symlinks on the way are not followed."""
    item = await blobs.in_thread(item_at, blobs.index, root, path)
    return entry_of(path.strip("/"), item) if item else None


async def children(blobs: Blobs, root: str | None, path: str) -> list[Entry]:
    """What is directly in a folder, by name."""

    def read() -> list[Entry]:
        inside = _inside(blobs.index, path.strip("/"), item_at(blobs.index, root, path))
        return [entry_of(*each) for each in inside.items()]

    return await blobs.in_thread(read)


def walk(blobs: Blobs, root: str | None, under: str = "") -> AsyncIterator[Entry]:
    """All that is below the folder `under`. Parents come before their children."""
    return blobs.stream(_walk(blobs.index, root, under.strip("/")), _weight)


async def differences(
    blobs: Blobs,
    old: str | None,
    new: str | None,
    under: str = "",
    skip: Callable[[str], Awaitable[bool]] | None = None,
) -> AsyncIterator[tuple[Entry | None, Entry | None]]:
    """Files and symlinks that differ in content, kind or mode. Equal folders cost nothing.

    `skip` is asked about each differing folder below `under`, and can leave it out.
    """
    if old == new:
        return
    index, under = blobs.index, under.strip("/")
    ahead = [
        await blobs.in_thread(
            lambda: (under, item_at(index, old, under), item_at(index, new, under))
        )
    ]
    while ahead:
        path, *pair = ahead.pop()
        was, now = (each if each and not stat.S_ISDIR(each[1]) else None for each in pair)
        if (was and (was[1], was[4])) != (now and (now[1], now[4])):
            yield entry_of(path, was) if was else None, entry_of(path, now) if now else None
        differs = _folder(pair[0]) != _folder(pair[1])
        if differs and not (skip and path != under and await skip(path)):
            ahead += await blobs.in_thread(_changed, index, path, *pair)


def item_at(index: Index, root: str | None, path: str) -> Item | None:
    item = (b"", manifests.TOP_MODE, 0, 0, parse_digest(root)) if root else None
    for depth, name in enumerate(filter(None, os.fsencode(path).split(b"/"))):
        inside = manifests.load(index, _folder(item))
        item = next((each for each in inside if each[0] == name), None)
        if item is None and depth == 0 and os.fsdecode(name) in manifests.TOPS:
            item = (name, manifests.TOP_MODE, 0, 0, b"")
    return item


def _folder(item: Item | None) -> bytes | None:
    return item[4] or None if item and stat.S_ISDIR(item[1]) else None


def _inside(index: Index, path: str, item: Item | None) -> dict[str, Item]:
    start = f"{path}/" if path else ""
    return {start + os.fsdecode(each[0]): each for each in manifests.load(index, _folder(item))}


def _walk(index: Index, root: str | None, under: str) -> Iterator[Entry]:
    ahead = [*reversed(_inside(index, under, item_at(index, root, under)).items())]
    while ahead:
        path, item = ahead.pop()
        yield entry_of(path, item)
        ahead += reversed(_inside(index, path, item).items())


def _changed(
    index: Index, path: str, old: Item | None, new: Item | None
) -> list[tuple[str, Item | None, Item | None]]:
    before, after = _inside(index, path, old), _inside(index, path, new)
    paths = {each for each, _ in before.items() ^ after.items()}
    return [(each, before.get(each), after.get(each)) for each in sorted(paths, reverse=True)]


def entry_of(path: str, item: Item) -> Entry:
    _, mode, mtime, size, content = item
    if stat.S_ISDIR(mode):
        return Entry(path, "folder", stat.S_IMODE(mode), mtime)
    if stat.S_ISLNK(mode):
        return Entry(path, "symlink", stat.S_IMODE(mode), mtime, target=os.fsdecode(content))
    return Entry(path, "file", stat.S_IMODE(mode), mtime, size, content.hex())


def _weight(entry: Entry) -> int:
    return 2000 + len(entry.path)
