"""A copy of a folder, as a stream of tar."""

import os
import re
import stat
import tarfile
import time
from collections.abc import Iterator
from pathlib import Path

from hostler.cli.client import CHUNK_BYTES
from hostler.cli.workspace import repositories
from hostler.core.errors import Invalid
from hostler.core.ignores import IgnoreFile, is_version_control

# Unless git tracks them, in which case the history has them anyway.
_CREDENTIALS = re.compile(
    r"(?:^|/)(?:\.git-credentials|\.netrc|\.npmrc|\.pypirc|\.ssh|\.aws|\.gnupg|hostler\.toml"
    r"|\.env(?:\.(?!example|sample|template)[^/]+)?(?!/))(?=/|\Z)"
)


class Copy:
    """`withheld` are credentials, and `without_history` repositories whose .git could not go."""

    def __init__(self, top: Path, data_dir: Path) -> None:
        self.files = self.size = 0
        self.withheld: dict[str, None] = {}
        self.without_history: list[str] = []
        self._top = top
        self._data_dir = f"{data_dir.resolve()}/"

    def chunks(self) -> Iterator[bytes]:
        # git would list nothing of a folder that the repository around it ignores.
        disowned = repositories.git(self._top, "check-ignore", "-q", ".") is not None
        parts = self._walk("", None) if disowned else self._repository("", None)
        batch = bytearray()
        for part in parts:
            batch += part
            if len(batch) >= CHUNK_BYTES:
                yield bytes(batch)
                batch.clear()
        yield bytes(batch) + bytes(2 * tarfile.BLOCKSIZE)

    def _repository(self, prefix: str, rules: IgnoreFile | None) -> Iterator[bytes]:
        """A prefix is empty or ends with a slash. Where git can say what is ignored, it does."""
        folder = self._top / prefix
        has_git = os.path.lexists(folder / ".git")
        parts = repositories.history(folder, self._top) if has_git else []
        if parts is None:
            self.without_history.append(prefix or "./")
        for name, part in parts or ():
            yield from self._history(f"{prefix}.git/{name}", part)
        use_git = parts is not None and (has_git or not prefix)
        if not use_git or (listed := repositories.listed(folder)) is None:
            yield from self._walk(prefix, rules)
            return
        is_plain: dict[str, bool] = {}
        for name, tracked in listed.items():
            parent = os.path.dirname(path := f"{self._top}/{prefix}{name}")
            if parent not in is_plain:  # the index may have files where a symlink is now
                is_plain[parent] = Path(os.path.realpath(parent)) == Path(parent)
            if is_plain[parent] and os.path.lexists(path):
                yield from self._item(prefix + name, tracked, None)

    def _walk(self, prefix: str, rules: IgnoreFile | None) -> Iterator[bytes]:
        own = self._top / prefix / ".gitignore"
        if own.is_file() and not own.is_symlink():
            rules = IgnoreFile(own.read_bytes(), prefix.count("/"), rules)
        for entry in list(os.scandir(own.parent)):
            name = prefix + entry.name
            if not (rules and rules.ignores(name, entry.is_dir(follow_symlinks=False))):
                yield from self._item(name, False, rules)

    def _item(self, name: str, tracked: bool, rules: IgnoreFile | None) -> Iterator[bytes]:
        path = f"{self._top}/{name}"
        if f"{path}/".startswith(self._data_dir) or any(map(is_version_control, name.split("/"))):
            return
        found = os.lstat(path)
        is_folder = stat.S_ISDIR(found.st_mode)
        if not tracked and (secret := _CREDENTIALS.search(name + "/" * is_folder)):
            self.withheld[name[: secret.end()]] = None
        elif is_folder:
            yield _header(name, found, tarfile.DIRTYPE)
            if not tracked or os.path.lexists(f"{path}/.git"):  # else git lists what it holds
                yield from self._repository(f"{name}/", rules)
        else:
            self.files += 1
            if stat.S_ISLNK(found.st_mode):
                yield _header(name, found, tarfile.SYMTYPE, os.readlink(path))
            elif stat.S_ISREG(found.st_mode):
                yield from self._file(name, path)

    def _history(self, name: str, part: Path | bytes) -> Iterator[bytes]:
        if isinstance(part, bytes):
            member = tarfile.TarInfo(name)
            member.size, member.mtime = len(part), int(time.time())
            yield member.tobuf() + part + bytes(-len(part) % tarfile.BLOCKSIZE)
        elif stat.S_ISREG((found := part.lstat()).st_mode):
            yield from self._file(name, str(part))
        elif stat.S_ISDIR(found.st_mode):
            yield _header(name, found, tarfile.DIRTYPE)
            for child in part.iterdir():
                yield from self._history(f"{name}/{child.name}", child)

    def _file(self, name: str, path: str) -> Iterator[bytes]:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", 0) as file:
            found = os.fstat(file.fileno())
            yield _header(name, found, tarfile.REGTYPE)
            self.size += (left := found.st_size)
            while left:
                if not (chunk := file.read(min(left, CHUNK_BYTES))):
                    raise Invalid(f"{path} changed while it was being copied. Try again.")
                left -= len(chunk)
                yield chunk
            yield bytes(-found.st_size % tarfile.BLOCKSIZE)


def _header(name: str, found: os.stat_result, kind: bytes, target: str = "") -> bytes:
    member = tarfile.TarInfo(name)
    member.type, member.linkname, member.mtime = kind, target, int(found.st_mtime)
    member.mode = found.st_mode & 0o777 | (0o700 if kind == tarfile.DIRTYPE else 0)
    member.size = found.st_size if kind == tarfile.REGTYPE else 0
    return member.tobuf(tarfile.GNU_FORMAT)
