"""From a tree of blobs to a session's folders, in which nothing runs. It blocks."""

import contextlib
import os
import time
from dataclasses import dataclass, field
from stat import S_IFMT, S_IMODE, S_IRWXU, S_ISDIR, S_ISLNK

from hostler.sandbox.checkpoints import manifests, stats
from hostler.sandbox.checkpoints.cursor import Cursor, Row
from hostler.sandbox.checkpoints.manifests import Item
from hostler.sandbox.checkpoints.stats import Known, Stats
from hostler.store.packs import reader
from hostler.store.packs.index import Index
from hostler.store.packs.pieces import Cutter

_NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_NOFOLLOW
_BLOCK = 4096
_ZEROS = bytes(_BLOCK)
_CHECK_ROOM_EVERY = 4 * 2**20


def restore(index: Index, folder: str, root: bytes | None, owner: int | None) -> None:
    """What is already right is not touched. What is made belongs to `owner`."""
    tops = {item[0]: item for item in manifests.load(index, root, is_root=True)}
    with Cursor(folder, S_IRWXU) as cursor:
        work = _Restore(index, folder, cursor, owner)
        for name in map(str.encode, manifests.TOPS):
            work.tree(tops.get(name) or (name, manifests.TOP_MODE, time.time_ns(), 0, b""))
    # The cache vouches for files that were only just written, so let their clock tick pass.
    written = time.time_ns()
    while root and stats.clock() <= written <= time.time_ns():
        time.sleep(0.001)
    stats.save(folder, Stats(root, work.folders))


@dataclass(slots=True)
class _Folder:
    item: Item
    info: os.stat_result
    items: list[Item]
    ahead: list[Item] = field(default_factory=list)  # the folders in it that are still to do


class _Restore:
    def __init__(self, index: Index, path: str, cursor: Cursor, owner: int | None) -> None:
        self.folders: dict[int, Known] = {}
        self._index, self._path, self._cursor, self._owner = index, path, cursor, owner
        self._cached = stats.load(path).folders
        self._room = 0

    def tree(self, top: Item) -> None:
        path = [self._enter(top)]
        while path:
            if path[-1].ahead:
                path.append(self._enter(path[-1].ahead.pop()))
            else:
                self._leave(path.pop())

    def _enter(self, item: Item) -> _Folder:
        cursor, name = self._cursor, os.fsdecode(item[0])
        if not (info := cursor.enter(name)):
            self._spend(_BLOCK)
            os.mkdir(name, 0o700, dir_fd=cursor.fd)
            info = cursor.enter(name)
            assert info
        ours = self._owner in (None, info.st_uid)
        if not ours:
            self._give(cursor.fd)
        folder = _Folder(item, info, manifests.load(self._index, item[4] or None))
        missing = {os.fsdecode(each[0]): each for each in folder.items}
        known = stats.contents(self._cached.get(info.st_ino))
        for row in cursor.rows():
            wanted = missing.get(row[0])
            if not wanted or S_IFMT(wanted[1]) != S_IFMT(row[1]):
                self._remove(row)
            elif not S_ISDIR(row[1]):
                if ours and self._is_right(row, wanted, known.get(row)):
                    del missing[row[0]]
                else:
                    self._remove(row)
        for each in missing.values():
            if S_ISDIR(each[1]):
                folder.ahead.append(each)
            else:
                self._make(each)
        return folder

    def _leave(self, folder: _Folder) -> None:
        cursor, (_, mode, mtime, _, digest) = self._cursor, folder.item
        if digest:
            rows, contents = cursor.rows(), {os.fsdecode(i[0]): i[4] for i in folder.items}
            folders = [contents.get(row[0]) for row in rows if S_ISDIR(row[1])]
            self.folders[folder.info.st_ino] = (
                stats.pack(stats.vouched(rows, time.time_ns() + 1)),
                stats.pack([contents.get(row[0]) for row in rows]),
                folders,
                digest,
                len(rows) - len(folders),
                sum(item[3] for item in folder.items),
            )
        info = os.fstat(cursor.fd)
        if info.st_mtime_ns != mtime:
            os.utime(cursor.fd, ns=(mtime, mtime))
        cursor.leave(None if mode == info.st_mode == folder.info.st_mode else S_IMODE(mode))

    def _is_right(self, row: Row, item: Item, content: bytes | None) -> bool:
        """A file is never changed in place, since it may be a hard link to another."""
        name, mode, _, _, mtime, size = row
        if S_ISLNK(mode):
            return mtime == item[2] and self._cursor.target(name) == item[4]
        if (mode, mtime, size) != item[1:4]:
            return False
        if content is None and self._cursor.read(name, cutter := Cutter()):
            content = cutter.finish()
        return content == item[4]

    def _make(self, item: Item) -> None:
        (name, mode, mtime, size, content), parent = item, self._cursor.fd
        self._spend(_BLOCK)
        if S_ISLNK(mode):
            os.symlink(content, name, dir_fd=parent)
            if (owner := self._owner) is not None:
                os.chown(name, owner, owner, dir_fd=parent, follow_symlinks=False)
            os.utime(name, ns=(mtime, mtime), dir_fd=parent, follow_symlinks=False)
            return
        with open(fd := os.open(name, _NEW_FILE, 0o600, dir_fd=parent), "wb", 0):
            self._fill(fd, content, size)
            self._give(fd)
            os.fchmod(fd, S_IMODE(mode))
            os.utime(fd, ns=(mtime, mtime))

    def _fill(self, fd: int, digest: bytes, size: int) -> None:
        offset = end = 0
        for part in reader.content(self._index, digest):
            length = part if isinstance(part, int) else len(part)
            if offset + length > size:
                raise manifests.malformed("a file is longer than its manifest says")
            if isinstance(part, bytes):
                for start, data in _without_holes(part, offset):
                    self._spend(len(data))
                    while data:
                        done = os.pwrite(fd, data, start)
                        start, data = start + done, data[done:]
                    end = start
            offset += length
        if end != size:
            os.ftruncate(fd, size)

    def _remove(self, row: Row) -> None:
        cursor, ahead = self._cursor, [[row]]
        while ahead[0]:
            if not ahead[-1]:
                ahead.pop()
                cursor.leave()
                os.rmdir(ahead[-1].pop()[0], dir_fd=cursor.fd)
            elif S_ISDIR(ahead[-1][-1][1]) and cursor.enter(ahead[-1][-1][0]):
                ahead.append(cursor.rows())
            else:
                with contextlib.suppress(FileNotFoundError):
                    os.unlink(ahead[-1].pop()[0], dir_fd=cursor.fd)

    def _give(self, fd: int) -> None:
        if self._owner is not None:
            os.fchown(fd, self._owner, self._owner)

    def _spend(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            self._index.place.require_room(self._path, size)
            self._room = _CHECK_ROOM_EVERY


def _without_holes(data: bytes, offset: int) -> list[tuple[int, bytes]]:
    """Where in the file to write what. Whole blocks of zeros are left out."""
    if _ZEROS not in data:
        return [(offset, data)] if data else []
    starts = range(-(offset % _BLOCK), len(data), _BLOCK)
    blocks = ((offset + max(0, at), data[max(0, at) : at + _BLOCK]) for at in starts)
    return [(at, block) for at, block in blocks if not _ZEROS.startswith(block)]
