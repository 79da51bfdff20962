"""Changes as diffs to read, as a patch, and as an archive."""

import secrets
import tarfile
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing

from hostler.core.errors import TooLarge
from hostler.sandbox.changes import git
from hostler.sandbox.changes.counts import Change, size_of
from hostler.sandbox.changes.selection import name_of
from hostler.store.blobs import Blobs

LONGEST_DIFF = 2**16
PAGE_BYTES = 2**20  # of diffs
PAGE_INPUT = 64 * 2**20  # of the files that they are made from
PATCH_INPUT = 512 * 2**20

Diff = tuple[str | None, bool]  # its text, and whether that was cut


async def diffs(blobs: Blobs, changes: Sequence[Change]) -> list[Diff]:
    """Of as many of the first changes as fit in a page, which is at least one."""
    chosen: list[Change] = []
    room = PAGE_INPUT
    for change in changes:
        room -= size_of(change.pair) if _has_diff(change) else 0
        if chosen and room < 0:
            break
        chosen.append(change)
    texts = iter(await _texts(blobs, [change for change in chosen if _has_diff(change)]))
    found: list[Diff] = []
    for change in chosen:
        if not _has_diff(change):
            found.append((None, False))
        elif (text := next(texts, None)) is None:
            break
        else:
            cut = len(text) > LONGEST_DIFF
            text = text[: text.rfind(b"\n", 0, LONGEST_DIFF) + 1] if cut else text
            found.append((text.decode(errors="replace"), cut))
    return found


def _has_diff(change: Change) -> bool:
    return change.lines is not None and change.status != "mode"


async def _texts(blobs: Blobs, changes: Sequence[Change]) -> list[bytes]:
    texts: list[bytes] = []
    if not changes:
        return texts
    divider, text = b"end %b\n" % secrets.token_hex(16).encode(), b""
    groups = [[change.pair] for change in changes]
    async with aclosing(git.compare(blobs, groups, "--patch", divider=divider)) as chunks:
        async for chunk in chunks:
            *whole, text = (text + chunk).split(divider)
            texts += (each[: LONGEST_DIFF + 1] for each in whole)
            if len(text) > 2 * LONGEST_DIFF:
                text = text[: LONGEST_DIFF + 1] + text[-len(divider) :]
            if whole and sum(map(len, texts)) > PAGE_BYTES:
                break
    return texts


def patch(blobs: Blobs, changes: Sequence[Change]) -> AsyncGenerator[bytes, None]:
    pairs = [change.pair for change in changes]
    if sum(map(size_of, pairs)) > PATCH_INPUT:
        raise TooLarge(
            f"The changed files are over {PATCH_INPUT >> 20} MB, which is too much for a patch. "
            "Ask for one folder with `path`, or for the archive."
        )
    return git.compare(blobs, [pairs], "--patch", "--binary")


async def archive(blobs: Blobs, changes: Sequence[Change]) -> AsyncGenerator[bytes, None]:
    """A tar of the changed files as they have become."""
    batch = bytearray()
    for entry in filter(None, (change.new for change in changes)):
        member = tarfile.TarInfo(name_of(entry))
        member.mode, member.mtime = entry.mode & 0o777, entry.mtime_ns // 10**9
        if entry.kind == "symlink":
            member.type, member.linkname = tarfile.SYMTYPE, entry.target
            batch += member.tobuf()
            continue
        member.size = entry.size
        batch += member.tobuf()
        async for chunk in blobs.read(entry.digest):
            batch += chunk
            if len(batch) > git.CHUNK_BYTES:
                yield bytes(batch)
                batch.clear()
        batch += bytes(-entry.size % tarfile.BLOCKSIZE)
    yield bytes(batch) + bytes(2 * tarfile.BLOCKSIZE)
