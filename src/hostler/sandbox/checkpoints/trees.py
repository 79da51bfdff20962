"""Reading checkpoints. A root of None is the empty tree.

Paths start with `workspace`, `home` or `outputs`, and are decoded as `os.fsdecode` does.
"""

from collections.abc import AsyncIterator
from typing import Literal

from msgspec import Struct

from hostler.store.blobs import Blobs


class Entry(Struct, frozen=True):
    path: str
    kind: Literal["file", "folder", "symlink"]
    mode: int
    mtime_ns: int
    size: int = 0
    digest: str = ""  # of a file's content, for `Blobs.read`
    target: str = ""  # of a symlink


class Snapshot(Struct, frozen=True):
    root: str | None
    files: int
    size: int
    added: int


async def find(blobs: Blobs, root: str | None, path: str) -> Entry | None:
    raise NotImplementedError


def walk(blobs: Blobs, root: str | None, under: str = "") -> AsyncIterator[Entry]:
    """Parents come before their children."""
    raise NotImplementedError


def differences(
    blobs: Blobs, old: str | None, new: str | None, under: str = ""
) -> AsyncIterator[tuple[Entry | None, Entry | None]]:
    """Files and symlinks that differ in content, kind or mode. Equal folders cost nothing."""
    raise NotImplementedError
