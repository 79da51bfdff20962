"""The rules for what a session may mount, and where."""

import posixpath
import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from urllib.parse import unquote, urlsplit

from msgspec.structs import replace

from hostler.core.errors import Invalid
from hostler.core.files import File
from hostler.core.mounts import FileMount, MemoryMount, Mount, RepositoryMount, memory_mounts
from hostler.runtime import files
from hostler.sandbox.base import HOME, MEMORY, UPLOADS, WORKSPACE
from hostler.store.sql import Tx

MAX_RESOURCES = 500
MAX_PATH = 1024
MAX_STORES = 8
MAX_INSTRUCTIONS = 4096

_URL = re.compile(r"https?://(?:[\w.-]+|\[[0-9a-f:.]+\])(?::\d{1,5})?/[!-~]{1,2000}", re.ASCII)
_BRANCH = re.compile(r"(?!-)[^\x00-\x20\x7f~^:?*\[\\]{1,255}")
_COMMIT = re.compile(r"[0-9a-fA-F]{7,64}")


def file_path(given: str) -> str:
    """Always in the uploads folder, whether or not `given` names that."""
    path = _normal(given)
    return path if f"{path}/".startswith(f"{UPLOADS}/") else _normal(UPLOADS + path)


def repository_path(given: str | None, url: str) -> str:
    name = unquote(url.rstrip("/").removesuffix(".git").rstrip("/").rpartition("/")[2])
    return _normal(posixpath.join(WORKSPACE, given or name))


def memory_path(name: str, others: Sequence[Mount]) -> str:
    """A second store with such a name gets a number."""
    slug = re.sub(r"[^a-z0-9]+", "-", name.lower())[:200]
    path, taken = f"{MEMORY}/{slug if slug != '-' else 'store'}", {one.path for one in others}
    numbered = (f"{path}-{number}" for number in range(2, len(taken) + 2))
    return next(one for one in (path, *numbered) if one not in taken)


def _normal(path: str) -> str:
    """Keeps any `..`, for `check` to refuse."""
    return "/" + "/".join(part for part in path.split("/") if part not in ("", "."))


def split_login(url: str) -> tuple[str, str | None]:
    """The URL without credentials, and the token that was in them."""
    try:
        parts = urlsplit(url.strip())
    except ValueError:
        raise _bad_url() from None
    if parts.query or parts.fragment:
        raise _bad_url()
    host = parts.netloc.rpartition("@")[2].lower()
    token = unquote(parts.password or parts.username or "")
    return f"{parts.scheme}://{host}{parts.path.rstrip('/')}", token or None


def check_count(count: int) -> None:
    if count > MAX_RESOURCES:
        raise _refusal(f"A session has at most {MAX_RESOURCES} resources.")


def check(mounts: Sequence[Mount]) -> None:
    check_count(len(mounts))
    paths = {mount.path for mount in mounts}
    if len(paths) < len(mounts):
        raise _refusal("Two resources have the same path. Give one of them another.")
    stores = [mount.store_id for mount in memory_mounts(mounts)]
    if len(stores) > min(MAX_STORES, len(set(stores))):
        raise _refusal(f"A session has at most {MAX_STORES} memory stores, and each only once.")
    for mount in mounts:
        if isinstance(mount, RepositoryMount):
            _check_repository(mount)
        elif isinstance(mount, MemoryMount):
            _check_memory(mount)
        else:
            _check_file(mount, paths)


def adopt(tx: Tx, session_id: str, mounts: Sequence[Mount], held: Sequence[File]) -> list[Mount]:
    """Give a new session the mounts of another, and the files that it `held`. Mounts keep ids."""
    check(mounts)
    copies = {
        file.id: files.copy_for(tx, session_id, _checked_copy(file), file.role).id for file in held
    }
    if any(isinstance(mount, FileMount) and mount.file_id not in copies for mount in mounts):
        raise _refusal("A mounted file is missing.")
    return [
        replace(mount, file_id=copies[mount.file_id]) if isinstance(mount, FileMount) else mount
        for mount in mounts
    ]


def _checked_copy(file: File) -> File:
    if file.role not in ("mounted", "attached") or file.archived_at:
        raise _refusal("A session holds only files that are mounted or attached.")
    return file


def _check_file(mount: FileMount, paths: set[str]) -> None:
    _check_path(mount.path)
    if not mount.path.startswith(f"{UPLOADS}/"):
        raise _refusal(f"A file's path must name a file, such as data.csv or {UPLOADS}/data.csv.")
    for folder in map(str, PurePosixPath(mount.path).parents):
        if folder in paths:
            raise _refusal(f"{folder} is a file, so {mount.path} cannot be in it.")


def _check_memory(mount: MemoryMount) -> None:
    if not re.fullmatch(MEMORY + r"/[a-z0-9-]{1,255}", mount.path):
        raise _refusal(f"A memory store goes in a folder of {MEMORY}.")
    if len(mount.instructions or "") > MAX_INSTRUCTIONS:
        raise _refusal(f"A store's instructions have at most {MAX_INSTRUCTIONS:,} characters.")


def _check_repository(mount: RepositoryMount) -> None:
    if not _URL.fullmatch(mount.url) or split_login(mount.url) != (mount.url, None):
        raise _bad_url()
    try:
        urlsplit(mount.url).port  # noqa: B018
    except ValueError:
        raise _bad_url() from None
    if "@" in urlsplit(mount.url).path.split("/")[1][1:]:  # a password with a slash, cut in two
        raise _bad_url()
    _check_path(mount.path)
    if not f"{mount.path}/".startswith((f"{WORKSPACE}/", f"{HOME}/")) or mount.path == HOME:
        raise _refusal(f"A repository goes in {WORKSPACE}, or in a folder under it or {HOME}.")
    if mount.branch is not None and mount.commit is not None:
        raise _refusal("Check out a branch or a commit, not both.")
    if mount.branch is not None and not _BRANCH.fullmatch(mount.branch):
        raise _refusal(f"{mount.branch[:100]!r} is not the name of a branch.")
    if mount.commit is not None and not _COMMIT.fullmatch(mount.commit):
        raise _refusal(f"{mount.commit[:100]!r} is not the hash of a commit.")


def _check_path(path: str) -> None:
    parts = path.split("/")
    if ".." in parts or path != _normal(path) or re.search(r"[\x00-\x1f\x7f]", path):
        raise _refusal(f"The path {path[:200]!r} has `..` or a control character.")
    if len(path.encode()) > MAX_PATH or any(len(part.encode()) > 255 for part in parts):
        raise _refusal(f"A path has at most {MAX_PATH:,} bytes, and 255 in each of its parts.")


def _bad_url() -> Invalid:
    """It does not repeat the URL, which may hold a secret."""
    return _refusal("A repository's URL looks like https://host/owner/name, with no ? or # part.")


def _refusal(message: str) -> Invalid:
    return Invalid(message, param="resources")
