"""A folder that will be a sandbox's root, and whose contents the host does not trust."""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

from hostler.sandbox.images.formats import BadImage

_MOST_LINKS = 40
_MOST_PARTS = 256
_SPARE_BYTES = 2**30


class Tree:
    """Links are followed as they would be inside, so no path leads out.

    Nothing else may write there meanwhile. What is made goes to `owner`, if there is one.
    """

    def __init__(self, root: Path, owner: int | None) -> None:
        self.root, self._owner = str(root), owner

    def resolve(self, path: str, *, make: bool = False) -> str:
        """The host's path for it, with no link in it. `make` makes the missing folders."""
        done, ahead, links = [self.root], path.split("/")[::-1], 0
        while ahead:
            if (part := ahead.pop()) == "..":
                del done[max(len(done) - 1, 1) :]
            elif part not in ("", "."):
                if stat.S_ISLNK(mode := mode_of(here := f"{done[-1]}/{part}")):
                    if (target := os.readlink(here)).startswith("/"):
                        del done[1:]
                    ahead += target.split("/")[::-1]
                    links += 1
                else:
                    if make and not mode:
                        self.make_folder(here)
                    done.append(here)
            if links > _MOST_LINKS or len(done) > _MOST_PARTS:
                raise BadImage(f"The path {path[:200]!r} is too deep, or its links form a loop.")
        return done[-1]

    def entry(self, path: str, *, make: bool = False) -> str:
        """The same, but for a last part that may itself be a link."""
        folder, _, name = path.rstrip("/").rpartition("/")
        if name in ("", ".", ".."):
            raise BadImage(f"{path[:200]!r} does not name a file.")
        return f"{self.resolve(folder, make=make)}/{name}"

    def read(self, path: str, most: int) -> bytes | None:
        """The start of a regular file."""
        if not stat.S_ISREG(mode_of(found := self.resolve(path))):
            return None
        with open(found, "rb") as file:
            return file.read(most)

    def write(self, path: str, data: bytes) -> None:
        remove(target := self.entry(path, make=True))
        with open(target, "xb") as file:
            file.write(data)
        self.settle(target, 0o644)

    def link(self, path: str, to: str) -> None:
        remove(target := self.entry(path, make=True))
        os.symlink(to, target)
        self.settle(target, None)

    def force_folder(self, path: str) -> None:
        """Make every part of the path a real folder, whatever was there."""
        here = self.root
        for part in filter(None, path.split("/")):
            self.make_folder(here := f"{here}/{part}")

    def make_folder(self, target: str, mode: int = 0o755) -> None:
        if not stat.S_ISDIR(mode_of(target)):
            remove(target)
            os.mkdir(target)
        self.settle(target, mode)

    def settle(self, target: str, mode: int | None) -> None:
        """A link has no mode."""
        if self._owner is not None:
            os.lchown(target, self._owner, self._owner)
        if mode is not None:
            os.chmod(target, mode)


def mode_of(target: str) -> int:
    """Zero if nothing is there."""
    with suppress(FileNotFoundError, NotADirectoryError):
        return os.lstat(target).st_mode
    return 0


def remove(target: str) -> None:
    if stat.S_ISDIR(mode := mode_of(target)):
        shutil.rmtree(target)
    elif mode:
        os.unlink(target)


def require_room(folder: Path | str, size: int) -> None:
    """An image may not take the last of the disk, which the database needs."""
    disk = shutil.disk_usage(folder)
    if disk.free - size < min(_SPARE_BYTES, disk.total // 4):
        raise BadImage("The server's disk has no room for the image.")
