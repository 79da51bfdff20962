"""A manifest is the blob that lists one folder. A root lists those of TOPS that hold anything."""

import stat
from collections.abc import Callable, Iterator
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct

from hostler.core.errors import Invalid
from hostler.store.packs import reader
from hostler.store.packs.index import Index

T = TypeVar("T")
TOPS = ("home", "outputs", "workspace")
TOP_MODE = stat.S_IFDIR | 0o700
MOST_DEPTH = 10_000
MOST_ENTRIES = 5_000_000
MOST_IN_FOLDER = 1_000_000
LARGEST_MANIFEST = 256 * 2**20
LATEST = 2**63 - 1

# A name, a mode with its kind, a modification time, a file's size, and a digest or a link's target.
Item = tuple[bytes, int, int, int, bytes]
_decode = msgspec.msgpack.Decoder(
    list[
        tuple[
            Annotated[bytes, Meta(min_length=1, max_length=255)],
            Annotated[int, Meta(ge=0, le=0o177777)],
            Annotated[int, Meta(ge=-LATEST, le=LATEST)],
            Annotated[int, Meta(ge=0, le=LATEST)],
            Annotated[bytes, Meta(min_length=1, max_length=4095)],
        ]
    ]
).decode


class Snapshot(Struct, frozen=True):
    root: str | None
    files: int
    size: int
    added: int


def encode(items: list[Item]) -> bytes:
    return msgspec.msgpack.encode(sorted(items))


def load(index: Index, digest: bytes | None, is_root: bool = False) -> list[Item]:
    """It may have been imported, so no name that could lead out of its folder gets past here."""
    if digest is None:
        return []
    data = bytearray()
    for chunk in reader.chunks(index, digest):
        data += chunk
        if len(data) > LARGEST_MANIFEST:
            raise malformed("a folder's manifest is too large")
    try:
        items: list[Item] = _decode(data)
    except msgspec.DecodeError as error:
        raise malformed(f"a manifest cannot be read ({error})") from None
    last = b""
    for name, mode, _, _, content in items:
        if name <= last or name in (b".", b"..") or b"/" in name or b"\0" in name:
            raise malformed(f"the name {name!r} is repeated, out of order or not allowed")
        if stat.S_ISLNK(mode):
            sound = b"\0" not in content
        else:
            sound = len(content) == 32 and (stat.S_ISREG(mode) or stat.S_ISDIR(mode))
        if not sound:
            raise malformed(f"{name!r} is not a file, a folder or a symlink")
        if is_root and (mode != TOP_MODE or name.decode(errors="replace") not in TOPS):
            raise malformed(f"{name!r} is not one of a session's folders")
        last = name
    return items


def reach(index: Index, root: bytes, folders: set[bytes], seen: set[bytes]) -> Iterator[bytes]:
    """The pieces of a tree that are not in `seen`. It skips `folders`, and adds to both."""
    ahead = [root]
    while ahead:
        if (digest := ahead.pop()) in folders:
            continue
        folders.add(digest)
        yield from reader.reach(index, digest, None, seen)
        for _, mode, _, size, content in load(index, digest):
            if stat.S_ISDIR(mode):
                ahead.append(content)
            elif content not in seen and stat.S_ISREG(mode):
                yield from reader.reach(index, content, size, seen)


def fold(
    index: Index, root: bytes, done: dict[bytes, T], finish: Callable[[bytes, list[Item]], T]
) -> T:
    """Fill `done` for each folder that it lacks, after doing so for the folders in that."""
    ahead = [root]
    while ahead:
        if (digest := ahead.pop()) not in done:
            items = load(index, digest)
            if waiting := {i[4] for i in items if stat.S_ISDIR(i[1]) and i[4] not in done}:
                ahead += [digest, *waiting]
            else:
                done[digest] = finish(digest, items)
    return done[root]


def malformed(reason: str) -> Invalid:
    return Invalid(f"The checkpoint is not valid: {reason}.", code="invalid_checkpoint")
