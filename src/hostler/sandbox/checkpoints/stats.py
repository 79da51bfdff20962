"""The stat cache: what each file held when it last had a given inode and change time.

No program can set a change time, so an edit that keeps the size and mtime still shows.
"""

import contextlib
import marshal
import os
import stat
import time
from typing import NamedTuple
from zlib import crc32

from hostler.sandbox.checkpoints.cursor import FOLDER, Row
from hostler.sandbox.checkpoints.manifests import TOPS

_FORMAT = 1
_CLOCK_REALTIME_COARSE = 5
_SECOND = 10**9
_GLANCE_ENTRIES = 40

# By a folder's inode: its packed rows, the packed content of each, its folders' digests, its own
# digest, and the number and size of its files.
Known = tuple[bytes, bytes, list[bytes | None], bytes, int, int]


class Stats(NamedTuple):
    """Every digest in `folders` is part of the tree `root`."""

    root: bytes | None
    folders: dict[int, Known]


def load(folder: str) -> Stats:
    with contextlib.suppress(OSError, ValueError), open(f"{folder}/stats", "rb") as file:
        checksum, data = int.from_bytes(file.read(4)), file.read()
        if checksum == crc32(data, _FORMAT):
            return Stats(*marshal.loads(data))
    return Stats(None, {})


def save(folder: str, stats: Stats) -> None:
    """It is not synced: a torn one fails its checksum, and costs only time."""
    data = marshal.dumps(tuple(stats))
    with contextlib.suppress(OSError):
        with contextlib.suppress(FileNotFoundError):
            os.unlink(f"{folder}/stats")  # ext4 would write out a file that replaces another
        with open(f"{folder}/stats", "xb") as file:
            file.write(crc32(data, _FORMAT).to_bytes(4))
            file.write(data)


def pack(values: list[Row] | list[bytes | None]) -> bytes:
    return marshal.dumps(values, 2)  # the last version that gives equal values equal bytes


def contents(known: Known | None) -> dict[Row, bytes | None]:
    return dict(zip(marshal.loads(known[0]), marshal.loads(known[1]), strict=True)) if known else {}


def clock() -> int:
    """No change from now on is stamped earlier than this."""
    return time.clock_gettime_ns(_CLOCK_REALTIME_COARSE)


def is_settled(ctime: int, now: int) -> bool:
    """Whether another change would be stamped differently. Some file systems count seconds."""
    return ctime < (now if ctime % _SECOND else now - 2 * _SECOND)


def vouched(rows: list[Row], now: int) -> list[Row]:
    """A row that could change unnoticed is made to match nothing."""
    old = now - 2 * _SECOND
    return [
        row if row[3] < old or is_settled(row[3], now) else (row[0], 0, 0, 0, 0, 0) for row in rows
    ]


class Glance(NamedTuple):
    """`mark` changes whenever the files do. It is None if they changed too recently to say."""

    mark: int | None
    entries: int
    size: int


def glance(folder: str) -> Glance | None:
    """So few system calls that the event loop can make them. None if the tree is not tiny."""
    now, rows = clock(), list[Row]()
    try:
        for top in TOPS:
            with os.scandir(f"{folder}/{top}") as inside:
                if next(inside, None) and not _look(f"{folder}/{top}", None, rows):
                    return None
    except OSError:
        return None
    if [row[0] for row in rows] == [f"{folder}/workspace", "outputs", "/", "/"]:
        return Glance(hash(tuple(rows)), 0, 0)  # some sandboxes start with that empty folder
    files = [row for row in rows if not stat.S_ISDIR(row[1])]
    settled = all(is_settled(row[3], now) for row in files)
    return Glance(hash(tuple(rows)) if settled else None, len(rows), sum(row[5] for row in files))


def _look(name: str, parent: int | None, rows: list[Row]) -> bool:
    fd = os.open(name, FOLDER, dir_fd=parent)
    try:
        s = os.fstat(fd)
        rows.append((name, s.st_mode, s.st_ino, 0, s.st_mtime_ns, 0))
        with os.scandir(fd) as inside:
            for entry in inside:
                if len(rows) >= _GLANCE_ENTRIES:
                    return False
                if not entry.is_dir(follow_symlinks=False):
                    s = entry.stat(follow_symlinks=False)
                    rows.append(
                        (entry.name, s.st_mode, s.st_ino, s.st_ctime_ns, s.st_mtime_ns, s.st_size)
                    )
                elif not _look(entry.name, fd, rows):
                    return False
        rows.append(("/", stat.S_IFDIR, 0, 0, 0, 0))
        return True
    finally:
        os.close(fd)
