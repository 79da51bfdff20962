"""Writes a session's changes into a local folder: all of them, or none.

Neither the agent nor the server is trusted to name a path.
"""

import contextlib
import hashlib
import io
import os
import shutil
import signal
import stat
import tarfile
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

from hostler.cli.text import Json
from hostler.cli.workspace.report import visible
from hostler.core.errors import Conflict, Invalid
from hostler.core.ignores import is_version_control

MOST_NAMED = 50
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_STOPPING = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}


@dataclass
class _Step:
    """`old` and `new` are sides of a change. `found` is what the folder has now."""

    path: str
    old: Json | None = None
    new: Json | None = None
    found: os.stat_result | None = None
    draft: str = ""


def apply(top: Path, changes: Sequence[Json], archive: Callable[[], Iterator[bytes]]) -> int:
    """Returns the number of paths that were written or deleted."""
    try:
        if not (steps := _outstanding(top, _steps(changes))):
            return 0
        with _stage(top) as stage:
            _download(steps, archive(), stage)
            steps = _outstanding(top, steps)  # the download took time
            _commit(top, steps, stage)
    except (OSError, tarfile.TarError) as error:
        reason = getattr(error, "strerror", None) or error
        where = f": {name}" if (name := getattr(error, "filename", None)) else ""
        raise Invalid(f"Nothing was applied to {top} ({reason}{where}).") from None
    return len(steps)


def _steps(changes: Sequence[Json]) -> list[_Step]:
    steps: dict[str, _Step] = {}
    for change in changes:
        for side in ("old", "new"):
            if file := change[side]:
                path = file["path"]
                if "\0" in path or any(
                    name in ("", ".", "..") or is_version_control(name) for name in path.split("/")
                ):
                    raise Invalid(f"Nothing was applied: {path!r} is not a path to write to.")
                setattr(steps.setdefault(path, _Step(path)), side, file)
    return list(steps.values())


def _outstanding(top: Path, steps: list[_Step]) -> list[_Step]:
    """Those that are not done already. Raises Conflict if one would lose local work."""
    leaving = {step.path for step in steps if not step.new}
    todo, conflicts, blocker_of = [], [], cache(partial(_blocker, top))
    for step in steps:
        blocker, path = blocker_of(step.path.rpartition("/")[0]), f"{top}/{step.path}"
        step.found = None
        if not blocker:
            with contextlib.suppress(FileNotFoundError):
                step.found = os.lstat(path)
        if step.found and stat.S_ISDIR(step.found.st_mode):
            in_the_way = step.new and not set(_files_in(top, step.path)) <= leaving
            blocker, step.found = step.path if in_the_way else None, None
        local = step.found and _content(path, step.found)
        if blocker and blocker not in leaving and step.new:
            conflicts.append(f"{step.path} ({blocker} is in the way)")
        elif local == _content_of(step.new):
            if step.found and step.new and _mode(step) not in (None, step.found.st_mode & 0o777):
                todo.append(step)
        elif local == _content_of(step.old):
            todo.append(step)
        else:
            what = "deleted" if not local else "changed" if step.old else "created"
            conflicts.append(f"{step.path} ({what} here)")
    if conflicts:
        names = [visible(each) for each in conflicts[:MOST_NAMED]]
        names += [f"and {len(conflicts) - MOST_NAMED:,} more"] * (len(conflicts) > MOST_NAMED)
        heading = f"Nothing was applied, because these files also changed in {top}:"
        raise Conflict("\n  ".join([heading, *names]))
    return todo


def _blocker(top: Path, folder: str) -> str | None:
    """A file or symlink that stands where that folder, or one above it, has to be."""
    names = folder.split("/")
    for above in ("/".join(names[: end + 1]) for end in range(len(names))):
        try:
            if not stat.S_ISDIR(os.lstat(f"{top}/{above}").st_mode):
                return above
        except FileNotFoundError:
            break
    return None


def _files_in(top: Path, folder: str) -> Iterator[str]:
    for entry in list(os.scandir(top / folder)):
        if entry.is_dir(follow_symlinks=False):
            yield from _files_in(top, f"{folder}/{entry.name}")
        else:
            yield f"{folder}/{entry.name}"


def _content(path: str, found: os.stat_result) -> tuple[str, str]:
    if stat.S_ISLNK(found.st_mode):
        return "symlink", os.readlink(path)
    if not stat.S_ISREG(found.st_mode):
        return "special", ""
    digest = hashlib.sha256()
    with open(path, "rb", buffering=0) as file:
        while chunk := file.read(2**16):
            digest.update(chunk)
    return "file", digest.hexdigest()


def _content_of(side: Json | None) -> tuple[str, str] | None:
    return (side["type"], side.get("sha256") or side["target"]) if side else None


def _mode(step: _Step) -> int | None:
    """None for a symlink. A file keeps its local mode unless the session changed that."""
    if not (mode := step.new and step.new.get("mode")):
        return None
    if step.found and step.old and step.old.get("mode") == mode:
        return step.found.st_mode & 0o777
    return int(mode, 8) & 0o777


@contextlib.contextmanager
def _stage(top: Path) -> Iterator[Path]:
    """In the folder, so that files move in and out by renaming."""
    stage = Path(tempfile.mkdtemp(prefix=".hostler-apply-", dir=top))
    try:
        yield stage
    finally:
        if not (stage / "keep").exists():
            shutil.rmtree(stage)


def _download(steps: list[_Step], chunks: Iterator[bytes], stage: Path) -> None:
    wanted = {step.path: step for step in steps if step.new}
    with tarfile.open(fileobj=io.BufferedReader(_Reader(chunks)), mode="r|") as tar:
        for number, member in enumerate(tar):
            if (step := wanted.pop(member.name, None)) is None:
                continue
            draft = f"{stage}/new-{number}"
            if member.issym():
                os.symlink(member.linkname, draft)
            elif member.isfile() and (content := tar.extractfile(member)):
                with open(draft, "xb") as file:
                    shutil.copyfileobj(content, file)
            if _content(draft, os.lstat(draft)) == _content_of(step.new):
                step.draft = draft
    if missing := [step.path for step in steps if step.new and not step.draft]:
        raise Invalid(f"Nothing was applied: {missing[0]!r} did not arrive whole.")


def _commit(top: Path, steps: list[_Step], stage: Path) -> None:
    undo: list[tuple[str, Callable[..., object]]] = []  # each takes a name in a folder
    signals = signal.pthread_sigmask(signal.SIG_BLOCK, _STOPPING)
    try:
        for number, step in enumerate(steps):
            if step.found:
                with _place(top, step.path) as (name, folder):
                    os.rename(name, backup := f"{stage}/old-{number}", src_dir_fd=folder)
                undo.append((step.path, partial(_move_in, backup)))
        for step in steps:
            if step.new:
                if (mode := _mode(step)) is not None:
                    os.chmod(step.draft, mode)
                with _place(top, step.path) as (name, folder):
                    _move_in(step.draft, name, dir_fd=folder)
                undo.append((step.path, os.unlink))
    except OSError as error:
        _roll_back(top, undo, stage)
        raise OSError(error.errno, error.strerror, step.path) from None
    finally:
        for above in {os.path.dirname(one.path) for one in steps if not (one.new and one.found)}:
            _prune(top, above)
        signal.pthread_sigmask(signal.SIG_SETMASK, signals)


def _roll_back(top: Path, undo: list[tuple[str, Callable[..., object]]], stage: Path) -> None:
    try:
        for path, action in reversed(undo):
            with _place(top, path) as (name, folder):
                action(name, dir_fd=folder)
    except OSError as error:
        (stage / "keep").touch()
        message = (
            f"The changes are partly applied ({error}). The files they replaced are in {stage}."
        )
        raise Invalid(message) from None


def _move_in(source: str, name: str, *, dir_fd: int) -> None:
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        for _, folders, _, inner in os.fwalk(name, topdown=False, dir_fd=dir_fd):
            for empty in folders:
                os.rmdir(empty, dir_fd=inner)
        os.rmdir(name, dir_fd=dir_fd)  # a folder whose files have all gone
    os.rename(source, name, dst_dir_fd=dir_fd)


def _prune(top: Path, path: str) -> None:
    with contextlib.suppress(OSError):
        while path:
            with _place(top, path, create=False) as (name, folder):
                os.rmdir(name, dir_fd=folder)
            path = os.path.dirname(path)


@contextlib.contextmanager
def _place(top: Path, path: str, *, create: bool = True) -> Iterator[tuple[str, int]]:
    """The path's last name and its open folder, reached through no symlink."""
    *above, last = path.split("/")
    folder = os.open(top, _FOLDER)
    try:
        for name in above:
            if create and not os.access(name, os.F_OK, dir_fd=folder):
                with contextlib.suppress(FileExistsError):
                    os.mkdir(name, dir_fd=folder)
            outer, folder = folder, os.open(name, _FOLDER, dir_fd=folder)
            os.close(outer)
        yield last, folder
    finally:
        os.close(folder)


class _Reader(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._rest = chunks, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(rest))
        buffer[:size], self._rest = rest[:size], rest[size:]
        return size
