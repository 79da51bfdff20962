"""What a set-up may hold, and how a session may change its environment's network."""

import re
from pathlib import PurePosixPath

from hostler.core.errors import Invalid
from hostler.core.setups import Setup, SetupFile, WorkerFolders
from hostler.core.specs import Network
from hostler.net import hosts
from hostler.runtime.mounts import MAX_PATH
from hostler.sandbox.base import HOME, WORKSPACE, WORKSPACE_OUTPUTS

MOST_FILES, MOST_SKILLS, MOST_FOLDERS = 50, 200, 32
MOST_INLINE_MB, MOST_INLINE_TOTAL_MB, MOST_UPLOAD_MB = 5, 10, 50

_ABSOLUTE = re.compile(r"/|[A-Za-z]:[/\\]")  # a worker may run on Windows
_RESERVED = re.compile(r"\.codex|\.managed-agents(-.*)?")


def check(setup: Setup) -> None:
    for name, things, most in (
        ("files", setup.files, MOST_FILES),
        ("skills", setup.skills, MOST_SKILLS),
        ("capability_directories", setup.skill_folders, MOST_FOLDERS),
    ):
        if len(things) > most:
            raise Invalid(f"An environment has at most {most} `{name}`.", param=name)
    if sum(one.size for one in setup.files if not one.file_id) > MOST_INLINE_TOTAL_MB << 20:
        problem = f"Inline files have at most {MOST_INLINE_TOTAL_MB} MiB together."
        raise Invalid(f"{problem} Upload some, and give their ids.", param="files")
    paths = [one.path for one in setup.files]
    for n, path in enumerate(paths):
        if path in paths[:n] or any(str(above) in paths for above in PurePosixPath(path).parents):
            raise Invalid(f"Another file is in the way of {path}.", param=f"files[{n}].path")
    if len({one.name for one in setup.skills}) < len(setup.skills):
        raise Invalid("Two of the skills have the same name. Keep one.", param="skills")
    for n, folder in enumerate(setup.skill_folders):
        check_path(folder.removesuffix("/"), f"capability_directories[{n}]", (WORKSPACE, HOME))


def check_worker_folders(folders: WorkerFolders) -> None:
    if len(folders.skills) > MOST_FOLDERS:
        raise Invalid(f"Give at most {MOST_FOLDERS} folders.", param="capability_directories")
    named = {f"capability_directories[{n}]": one for n, one in enumerate(folders.skills)}
    for param, path in ({"workspace_directory": folders.project} | named).items():
        if not (_ABSOLUTE.match(path) and path.isprintable() and len(path) <= MAX_PATH):
            raise Invalid(f"Give an absolute path of up to {MAX_PATH:,} characters.", param=param)


def check_path(path: str, param: str, tops: tuple[str, ...] = (WORKSPACE,)) -> None:
    """It is one of `tops`, or is under one."""
    parts = path.split("/")[1:]
    if not f"{path}/".startswith(tuple(f"{top}/" for top in tops)):
        problem = f"is not an absolute path in {' or '.join(tops)}"
    elif not {"", ".", ".."}.isdisjoint(parts) or re.search(r"[\x00-\x1f\x7f\\]", path):
        problem = "has an empty part, `.`, `..`, a backslash or a control character"
    elif len(path.encode()) > MAX_PATH or any(len(part.encode()) > 255 for part in parts):
        problem = f"has over {MAX_PATH:,} bytes, or over 255 in one of its parts"
    else:
        return
    raise Invalid(f"The path {path[:200]!r} {problem}.", param=param)


def check_file(file: SetupFile) -> None:
    check_path(path := file.path, "path")
    if path in (WORKSPACE, WORKSPACE_OUTPUTS) or _RESERVED.fullmatch(path.split("/")[2]):
        raise Invalid(f"The path {path} is reserved. Choose another.", param="path")
    if file.file_id and file.size > MOST_UPLOAD_MB << 20:
        raise Invalid(f"An environment's file has at most {MOST_UPLOAD_MB} MiB.", param="file_id")
    if not file.file_id and file.size > MOST_INLINE_MB << 20:
        problem = f"An inline file has at most {MOST_INLINE_MB} MiB."
        raise Invalid(f"{problem} Upload it, and give its `file_id`.", param="data")


def narrowed(limit: Network, wanted: Network) -> Network:
    """Raises Invalid if `wanted` reaches a host that `limit` does not."""
    if beyond := _beyond(limit, wanted):
        raise Invalid(
            f"A session may narrow its template's network but not widen it, as to {beyond}.",
            param="network",
        )
    servers = limit.allowed_hosts is None or limit.allow_mcp_servers
    return Network(wanted.allowed_hosts, False, servers, wanted.blocked_hosts)


def _beyond(limit: Network, wanted: Network) -> str | None:
    if wanted.allowed_hosts is None:
        if limit.allowed_hosts is not None:
            return "every host"
        opened = (one for one in limit.blocked_hosts if not hosts.within(one, wanted.blocked_hosts))
        return next(opened, None)
    for entry in wanted.allowed_hosts:
        host, port = hosts.pattern(entry)
        listed = (
            {None} if limit.allowed_hosts is None else hosts.ports_for(host, limit.allowed_hosts)
        )
        if listed.isdisjoint((None, port)) or hosts.within(host, limit.blocked_hosts):
            return entry
    return None
