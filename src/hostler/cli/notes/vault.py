"""A folder of notes. Files are reached by descriptor, so no symlink in it is ever followed.

A path is as a store has it: from a slash, in normal form C. On disk it may be spelled otherwise.
"""

import contextlib
import os
import stat
import time
import unicodedata
from collections.abc import Iterator
from hashlib import sha256
from itertools import count

from hostler.core.memories import MAX_CONTENT

SUFFIXES = (".md", ".txt", ".canvas", ".base")
OURS = ".hostler"
TRASH = ".trash"
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_DEEPEST = 25  # deeper than any memory
_SETTLED_NS = 2 * 10**9  # on FAT, an edit sooner than this may leave a file's times as they were

Stamps = dict[str, tuple[int, int, int, int, str]]  # size, two times and inode, then the hash


class Unusable(Exception):
    """Why a note is passed over, for the user."""


class Moved(Unusable):
    """It changed during the sync, so another round may do."""

    def __init__(self) -> None:
        super().__init__("It kept changing during the sync.")


def is_note(path: str) -> bool:
    return path.lower().endswith(SUFFIXES) and "/." not in path


class Vault:
    def __init__(self, root: int) -> None:
        self._root = root
        self.hashes: dict[str, str] = {}
        self.stamps: Stamps = {}
        self.unusable: dict[str, str] = {}  # files and folders, with why
        self.others = 0
        self._spelled: dict[str, str] = {}

    def scan(self, known: Stamps) -> None:
        """Reads only the files that are not as `known` has them."""
        self.hashes, self.stamps, self.unusable, self._spelled, self.others = {}, {}, {}, {}, 0
        self._scan(self._root, "", known, time.time_ns() - _SETTLED_NS)

    def _scan(self, folder: int, above: str, known: Stamps, settled: int) -> None:
        seen = set()
        with os.scandir(folder) as listing:
            entries = [entry for entry in listing if entry.name[0] != "."]
        for entry in entries:
            path = f"{above}/{(name := unicodedata.normalize('NFC', entry.name))}"
            if name != entry.name:
                self._spelled[path] = entry.name
            try:
                if name in seen:
                    raise Unusable("Two names here differ only in their Unicode form. Rename one.")
                seen.add(name)
                if entry.is_dir(follow_symlinks=False):
                    if path.count("/") > _DEEPEST:
                        raise Unusable("It is nested too deeply.")
                    with _opened(entry.name, folder) as inner:
                        self._scan(inner, path, known, settled)
                elif name.lower().endswith(SUFFIXES):
                    self._look(folder, entry, path, known, settled)
                elif entry.is_symlink():
                    raise Unusable("It is a symlink.")
                else:
                    self.others += 1
            except (Unusable, OSError) as error:
                self.unusable[path] = reason(error)

    def _look(
        self, folder: int, entry: os.DirEntry[str], path: str, known: Stamps, settled: int
    ) -> None:
        info = entry.stat(follow_symlinks=False)
        stamp = info.st_size, info.st_mtime_ns, info.st_ctime_ns, info.st_ino % 2**63
        if not (found := known.get(path)) or found[:4] != stamp:
            if not path.isprintable() and any("\ud800" <= each <= "\udfff" for each in path):
                raise Unusable("Its name is not UTF-8. Rename it.")
            found = (*stamp, sha256(_read(folder, entry.name)).hexdigest())
        self.hashes[path] = found[4]
        if info.st_ctime_ns < settled and abs(info.st_mtime_ns) < 2**63:
            self.stamps[path] = found

    def is_blocked(self, path: str) -> bool:
        """What could not be read must not pass for deleted."""
        while self.unusable and path:
            if path in self.unusable:
                return True
            path = path.rpartition("/")[0]
        return False

    def read(self, path: str) -> bytes:
        with self._place(path) as (folder, name):
            return self._expect(folder, name, self.hashes[path])

    def is_back(self, path: str) -> bool:
        """Whether a file has just that name, though the scan found none."""
        missing = (FileNotFoundError, NotADirectoryError)
        with contextlib.suppress(*missing), self._place(path) as (folder, name):
            info = _stat(folder, name)
            return bool(info and stat.S_ISREG(info.st_mode) and name in os.listdir(folder))
        return False

    def write(self, path: str, data: bytes) -> None:
        """Whole or not at all, and only over what the scan found there."""
        with self._place(path, make=True) as (folder, name), draft(folder, data) as temporary:
            if path in self.hashes:
                self._expect(folder, name, self.hashes[path])
                if info := _stat(folder, name):
                    os.chmod(temporary, stat.S_IMODE(info.st_mode), dir_fd=folder)
            else:
                _expect_free(folder, name)
            os.replace(temporary, name, src_dir_fd=folder, dst_dir_fd=folder)

    def move(self, path: str, to: str) -> None:
        with self._place(path) as (old, name), self._place(to, make=True) as (new, new_name):
            # Where the disk ignores case, a file is in the way of its own new spelling.
            if path.casefold() != to.casefold() or new_name in os.listdir(new):
                _expect_free(new, new_name)
            os.rename(name, new_name, src_dir_fd=old, dst_dir_fd=new)
        self._prune(path)

    def trash(self, path: str) -> None:
        with self._place(path) as (old, name), self._place(f"/{TRASH}{path}", True) as (new, _):
            self._expect(old, name, self.hashes[path])
            stem, suffix = os.path.splitext(name)
            names = (f"{shortened(stem)} {n}{suffix}" if n > 1 else name for n in count(1))
            free = next(each for each in names if not _stat(new, each))
            os.rename(name, free, src_dir_fd=old, dst_dir_fd=new)
        self._prune(path)

    def _prune(self, path: str) -> None:
        """Remove the folders that it has left empty."""
        with contextlib.suppress(OSError):
            while path := path.rpartition("/")[0]:
                with self._place(path) as (folder, name):
                    os.rmdir(name, dir_fd=folder)

    def _expect(self, folder: int, name: str, digest: str) -> bytes:
        with contextlib.suppress(FileNotFoundError):
            if sha256(data := _read(folder, name)).hexdigest() == digest:
                return data
        raise Moved

    @contextlib.contextmanager
    def _place(self, path: str, make: bool = False) -> Iterator[tuple[int, str]]:
        """Its folder and its name there."""
        *folders, last = path.split("/")[1:]
        if {"", ".", ".."} & {*folders, last} or "\0" in path or path[0] != "/":
            raise Unusable("Its path leads outside the folder.")
        with contextlib.ExitStack() as stack:
            folder, at = self._root, ""
            for name in folders:
                name = self._spelled.get(at := f"{at}/{name}", name)
                if make:
                    with contextlib.suppress(FileExistsError):
                        os.mkdir(name, dir_fd=folder)
                folder = stack.enter_context(_opened(name, folder))
            yield folder, self._spelled.get(path, last)


def reason(error: Unusable | OSError) -> str:
    return f"{error.strerror}." if isinstance(error, OSError) else str(error)


def shortened(stem: str) -> str:
    """Leaves room in a file's name to add to it."""
    return stem.encode()[:200].decode(errors="ignore")


@contextlib.contextmanager
def draft(folder: int, data: bytes) -> Iterator[str]:
    """The name of a hidden file that holds `data`. One sync runs at a time, so one name will do."""
    name = f"{OURS}.part"
    with contextlib.suppress(FileNotFoundError):
        os.unlink(name, dir_fd=folder)
    descriptor = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=folder)
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file)  # or a power cut could leave an empty note, to be sent as an edit
        yield name
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(name, dir_fd=folder)
        raise


@contextlib.contextmanager
def _opened(name: str, folder: int) -> Iterator[int]:
    descriptor = os.open(name, _FOLDER, dir_fd=folder)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _stat(folder: int, name: str) -> os.stat_result | None:
    with contextlib.suppress(FileNotFoundError):
        return os.stat(name, dir_fd=folder, follow_symlinks=False)
    return None


def _expect_free(folder: int, name: str) -> None:
    if info := _stat(folder, name):
        if name not in os.listdir(folder):
            raise Unusable("Another name differs from it only in case, which this disk ignores.")
        raise Moved if stat.S_ISREG(info.st_mode) else Unusable("A folder has that name.")


def _read(folder: int, name: str) -> bytes:
    if (info := _stat(folder, name)) and not stat.S_ISREG(info.st_mode):
        raise Unusable("It is a symlink." if stat.S_ISLNK(info.st_mode) else "It is not a file.")
    with open(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "rb") as f:
        data = f.read(MAX_CONTENT + 1)
    if len(data) > MAX_CONTENT:
        raise Unusable(f"It has over {MAX_CONTENT:,} bytes, the most that a memory holds.")
    with contextlib.suppress(UnicodeDecodeError):
        if "\0" not in data.decode():
            return data
    raise Unusable("It is not UTF-8 text. Save it as UTF-8.")
