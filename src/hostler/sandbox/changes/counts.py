"""Turns pairs of files into changes: renames found, and lines counted."""

import asyncio
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from msgspec import Struct

from hostler.sandbox.changes import git
from hostler.sandbox.changes.selection import Pair, name_of, present
from hostler.sandbox.checkpoints.trees import Entry
from hostler.store.blobs import Blobs

LARGEST_FILE = 32 * 2**20
MOST_BYTES = 512 * 2**20  # that one comparison reads


class Change(Struct, frozen=True, gc=False):
    """`lines` were added and deleted. It is None if the file is binary, or too large to read."""

    old: Entry | None
    new: Entry | None
    lines: tuple[int, int] | None = None
    binary: bool = False

    @property
    def pair(self) -> Pair:
        return self.old, self.new

    @property
    def path(self) -> str:
        return name_of(present(self.pair))

    @property
    def status(self) -> Literal["added", "deleted", "renamed", "mode", "modified"]:
        old, new = self.old, self.new
        if not (old and new):
            return "added" if new else "deleted"
        if old.path != new.path:
            return "renamed"
        return "mode" if (old.digest, old.target) == (new.digest, new.target) else "modified"


def size_of(pair: Pair) -> int:
    return sum(entry.size for entry in pair if entry)


async def count(blobs: Blobs, pairs: Sequence[Pair], earlier: Sequence[Change]) -> list[Change]:
    """In the order of their paths. What `earlier` has counted is not read again."""
    changes, unknown = await asyncio.to_thread(_recall, pairs, earlier)
    output = b""
    if unknown:
        output = b"".join([each async for each in git.compare(blobs, [unknown], "--numstat", "-z")])
    return await asyncio.to_thread(
        lambda: sorted([*changes, *_read(output, unknown)], key=lambda change: change.path)
    )


def _recall(pairs: Sequence[Pair], earlier: Sequence[Change]) -> tuple[list[Change], list[Pair]]:
    """The changes that need no reading, and the pairs that do."""
    known: dict[Pair, Change] = {}
    for change in earlier:
        if change.status == "renamed":
            known[change.old, None] = known[None, change.new] = change
        else:
            known[change.pair] = change
    # Renames stand as they were found only while the same files are added and deleted.
    one_sided = {pair for pair in pairs if not all(pair)}
    same_sides = one_sided == {pair for pair in known if not all(pair)}
    may_rename = any(old for old, _ in one_sided) and any(new for _, new in one_sided)
    changes, unknown, room = set(), [], MOST_BYTES
    for pair in sorted(pairs, key=size_of):
        found = known.get(pair)
        if found and not (all(pair) or same_sides) and (may_rename or found.status == "renamed"):
            found = None
        if found:
            changes.add(found)
        elif Change(*pair).status == "mode" and size_of(pair) > LARGEST_FILE:
            changes.add(Change(*pair, (0, 0)))
        elif (room := room - size_of(pair)) < 0 or any(e and e.size > LARGEST_FILE for e in pair):
            changes.add(Change(*pair))
        else:
            unknown.append(pair)
    return list(changes), unknown


def _read(numstat: bytes, pairs: Sequence[Pair]) -> Iterator[Change]:
    left = {name_of(present(pair)): pair for pair in pairs}
    fields = map(os.fsdecode, numstat.split(b"\0")[:-1])
    for field in fields:
        added, deleted, path = field.split("\t", 2)
        pair = left.pop(path) if path else (left.pop(next(fields))[0], left.pop(next(fields))[1])
        yield (
            Change(*pair, None, True) if added == "-" else Change(*pair, (int(added), int(deleted)))
        )
    yield from (Change(*pair, (0, 0)) for pair in left.values())  # modes that git does not keep


def totals(changes: Sequence[Change]) -> Mapping[str, int]:
    lines = [change.lines for change in changes if change.lines]
    return {
        "files": len(changes),
        "lines_added": sum(added for added, _ in lines),
        "lines_deleted": sum(deleted for _, deleted in lines),
    }
