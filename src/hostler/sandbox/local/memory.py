"""The host's side of a folder in /mnt/memory.

    <session>/memory/<name>/files/   what the sandbox sees, and may change at any moment
    <session>/memory/<name>/notes    what was put there

So the host opens one name at a time under `files`, and never through a link.
"""

import errno
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from hostler.core.memories import MAX_CONTENT, MAX_SEGMENTS
from hostler.sandbox.base import MEMORY
from hostler.sandbox.checkpoints.stats import clock, is_settled
from hostler.sandbox.local import folders
from hostler.sandbox.local.inotify import Watch
from hostler.sandbox.memory import Scan

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_FILE = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK  # a FIFO would wait for a writer
_DRAFT = ".hostler-draft-"  # a file tool's, for a moment


def mount_arguments(
    session_folder: str, memory: Sequence[tuple[str, bool]], owner: int | None
) -> list[str]:
    """For bubblewrap, before any other mount in /mnt: a read-only root has no place for these."""
    arguments = ["--tmpfs", "/mnt"]
    for name, read_only in memory:
        source = _prepare(session_folder, name, owner)
        arguments += ["--ro-bind" if read_only else "--bind", source, f"{MEMORY}/{name}"]
    return arguments


def _prepare(session_folder: str, name: str, owner: int | None) -> str:
    """The folder to mount. A new one has no notes, so its emptiness is not taken for deletions."""
    home = Path(session_folder, "memory", name)
    folders.make_passage(home.parent)
    folders.make_passage(home)
    if not (files := home / "files").exists():
        (home / "notes").unlink(missing_ok=True)
        files.mkdir()
    files.chmod(0o700)
    if owner is not None and files.stat().st_uid != owner:
        folders.give(files, owner)
    return str(files)


class LocalMemoryFolder:
    def __init__(self, session_folder: str, name: str) -> None:
        self._home = f"{session_folder}/memory/{name}"
        self._watch = Watch()
        self._hashes: dict[str, tuple[int, str]] = {}  # by path, with the stamp that it had then

    def is_quiet(self) -> bool:
        return self._watch.is_quiet()

    def scan(self, everything: bool) -> Scan:
        changed = self._watch.take()
        scan = Scan({}, {}, None if everything else changed)
        if scan.looked_at is None:
            with self._open([]) as top:
                self._walk(top, "", scan)
            self._hashes = {path: one for path, one in self._hashes.items() if path in scan.files}
        for path in scan.looked_at or ():
            *above, name = path.split("/")[1:]
            try:
                with self._open(above) as parent:
                    self._look(parent, name, path, scan)
            except OSError:
                return self.scan(everything=True)
        return scan

    def read(self, path: str) -> bytes | None:
        *above, name = path.split("/")[1:]
        with suppress(FileNotFoundError, IsADirectoryError), self._open(above) as parent:
            return _read(parent, name)
        return None

    def write(self, path: str, data: bytes, modified: float) -> None:
        *above, name = path.split("/")[1:]
        with self._open(above, make=True) as parent, open(f"{self._home}/draft", "wb") as draft:
            try:
                draft.write(data)
                draft.flush()
                _give(draft.fileno(), parent)
                os.utime(draft.fileno(), (modified, modified))
                with suppress(FileNotFoundError, NotADirectoryError):
                    os.rmdir(name, dir_fd=parent)
                os.rename(draft.name, name, dst_dir_fd=parent)
            except OSError:
                os.unlink(draft.name)
                raise
            # Any write from now on changes its time, so this stamp needs no settling.
            if abs((status := os.fstat(draft.fileno())).st_mtime - modified) < 1e-3:
                self._hashes[path] = _stamp(status), sha256(data).hexdigest()

    def remove(self, path: str) -> None:
        *above, name = path.split("/")[1:]
        with self._open(above) as parent:
            os.unlink(name, dir_fd=parent)
        with suppress(OSError):
            while above:
                with self._open(above[:-1]) as parent:
                    os.rmdir(above.pop(), dir_fd=parent)

    def clear(self) -> None:
        Path(self._home, "notes").unlink(missing_ok=True)
        self.close()
        os.chmod(files := f"{self._home}/files", 0o700)
        # In a user namespace an owner can enter folders of mode 0; chmod could be led by a link.
        emptying = ("find", files, "-mindepth", "1", "-delete")
        if os.listdir(files) and folders.run(*emptying):
            complaint = folders.run("unshare", "--map-root-user", *emptying)
            if complaint:
                raise OSError(complaint)

    def notes(self, most: int = -1) -> bytes:
        with suppress(FileNotFoundError), self._open([]), open(f"{self._home}/notes", "rb") as file:
            return file.read(most)
        return b""

    def add_notes(self, data: bytes) -> None:
        with open(os.open(f"{self._home}/notes", os.O_WRONLY | os.O_APPEND), "ab") as file:
            file.write(data)

    def replace_notes(self, data: bytes) -> None:
        (draft := Path(self._home, "draft")).write_bytes(data)
        draft.replace(f"{self._home}/notes")

    def close(self) -> None:
        self._watch.close()
        self._hashes = {}

    @contextmanager
    def _open(self, names: list[str], *, make: bool = False) -> Iterator[int]:
        folder = os.open(f"{self._home}/files", _FOLDER)
        try:
            for name in names:
                made = False
                with suppress(FileExistsError):
                    if make:
                        os.mkdir(name, dir_fd=folder)
                        made = True
                parent, folder = folder, os.open(name, _FOLDER, dir_fd=folder)
                try:
                    if made:
                        _give(folder, parent)
                finally:
                    os.close(parent)
            yield folder
        finally:
            os.close(folder)

    def _walk(self, folder: int, path: str, scan: Scan) -> None:
        self._watch.add(folder, path)
        for name in os.listdir(folder):
            self._look(folder, name, f"{path}/{name}", scan)

    def _look(self, parent: int, name: str, path: str, scan: Scan) -> None:
        try:
            now, status = clock(), os.lstat(name, dir_fd=parent)
            if stat.S_ISDIR(status.st_mode) and path.count("/") < MAX_SEGMENTS:
                folder = os.open(name, _FOLDER, dir_fd=parent)
                try:
                    self._walk(folder, path, scan)
                finally:
                    os.close(folder)
            elif stat.S_ISDIR(status.st_mode):
                scan.unfit[path] = f"A memory's path has at most {MAX_SEGMENTS} segments."
            elif not stat.S_ISREG(status.st_mode):
                scan.unfit[path] = "A memory is a regular file, not a link or a special one."
            elif (known := self._hashes.get(path)) and known[0] == _stamp(status):
                scan.files[path] = known[1]
            elif not name.startswith(_DRAFT):
                scan.files[path] = sha256(_read(parent, name)).hexdigest()
                if is_settled(status.st_ctime_ns, now):
                    self._hashes[path] = _stamp(status), scan.files[path]
        except FileNotFoundError:
            self._hashes.pop(path, None)
        except OSError as error:
            scan.unfit[path] = f"It cannot be read ({error.strerror})."


def _read(parent: int, name: str) -> bytes:
    fd = os.open(name, _FILE, dir_fd=parent)
    try:
        if not stat.S_ISREG(mode := os.fstat(fd).st_mode):
            raise OSError(errno.EISDIR if stat.S_ISDIR(mode) else errno.EINVAL, "Not a file")
        return os.read(fd, MAX_CONTENT + 1)
    finally:
        os.close(fd)


def _stamp(status: os.stat_result) -> int:
    return hash((status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


def _give(fd: int, parent: int) -> None:
    if os.geteuid() == 0:
        status = os.fstat(parent)
        os.fchown(fd, status.st_uid, status.st_gid)
