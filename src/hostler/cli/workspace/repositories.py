"""What of a local git repository goes with a copy of it: the history, and nothing that signs in."""

import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

# Not hooks, config, reflogs or FETCH_HEAD, any of which may hold a token.
_SHARED = ("objects", "refs", "reftable", "packed-refs", "shallow", "info/exclude")
_OWN = ("HEAD", "index", "sharedindex.*", "info/sparse-checkout")
_CARRIED = re.compile(
    r"core\.(repositoryformatversion|filemode|autocrlf|eol|symlinks|sparsecheckout(cone)?)"
    r"|extensions\.(objectformat|refstorage|partialclone)|user\.(name|email)|index\.sparse"
    r"|(remote|branch|submodule)\.[\w./-]+\.(url|fetch|promisor|remote|merge|active)"
)
_LOGIN = re.compile(r"(?<=://)(?!git@)[^/]*@|[?#].*", re.S)


def git(folder: Path, *words: str) -> str | None:
    """None if git is missing or refuses. The folder's config cannot make it run a program."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith("GIT_CONFIG_")
    }
    argv = ["git", "-c", "core.fsmonitor=", "--no-optional-locks", *words]
    try:
        done = subprocess.run(
            argv, cwd=folder, env=environment, stdin=subprocess.DEVNULL, capture_output=True
        )
    except OSError:
        return None
    return None if done.returncode else os.fsdecode(done.stdout)


def listed(folder: Path) -> dict[str, bool] | None:
    """The paths that git does not ignore, and whether it tracks each. None outside a repository."""
    text = git(folder, "ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard")
    if text is None:
        return None
    return {line[2:].rstrip("/"): line[0] != "?" for line in text.split("\0") if line}


def history(folder: Path, top: Path) -> list[tuple[str, Path | bytes]] | None:
    """What the copy's .git is made of. A work tree or submodule becomes a plain repository."""
    found = git(folder, "rev-parse", "--show-toplevel", "--absolute-git-dir", "--git-common-dir")
    places = [(folder / line).resolve() for line in (found or "").split("\n")[:-1]]
    if len(places) != 3 or places[0] != folder:
        return None
    _, own, shared = places
    inside = own.is_relative_to(top) and shared.is_relative_to(top)
    borrows = (shared / "objects/info/alternates").exists()
    if borrows or not (inside or (not own.is_relative_to(top) and _points_back(own, folder))):
        return None
    parts = [
        (str(path.relative_to(base)), path)
        for base, patterns in ((shared, _SHARED), (own, _OWN))
        for pattern in patterns
        for path in base.glob(pattern)
        if path.resolve() == path
    ]
    return [*parts, ("config", os.fsencode("".join(_config(folder))))]


def _points_back(git_dir: Path, folder: Path) -> bool:
    """A downloaded folder could name any repository of this machine as its own."""
    if (git_dir / "gitdir").is_file():
        named = os.fsdecode((git_dir / "gitdir").read_bytes()).rstrip("\n")
        return (git_dir / named).parent.resolve() == folder
    named = (git(folder, "config", "--local", "core.worktree") or "").rstrip("\n")
    return bool(named) and (git_dir / named).resolve() == folder


def _config(folder: Path) -> Iterator[str]:
    for line in (git(folder, "config", "--list", "-z") or "").split("\0"):
        key, has_value, value = line.partition("\n")
        if _CARRIED.fullmatch(key):
            section, _, name = key.rpartition(".")
            heading = '{} "{}"'.format(*section.split(".", 1)) if "." in section else section
            value = _LOGIN.sub("", value) if "://" in value else value if has_value else "true"
            value = value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
            yield f'[{heading}]\n\t{name} = "{value}"\n'
