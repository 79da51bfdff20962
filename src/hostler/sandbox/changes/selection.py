"""Which of the differences between two checkpoints count as changes."""

import asyncio
from contextlib import aclosing
from functools import cache
from typing import NamedTuple

from hostler.core.errors import TooLarge
from hostler.core.ignores import MOST_BYTES, IgnoreFile, is_version_control
from hostler.sandbox.checkpoints import trees
from hostler.sandbox.checkpoints.trees import Entry
from hostler.store.blobs import Blobs

TOP = "workspace"
MOST_FILES = 200_000
CACHES = b"""
__pycache__/\n*.py[co]\n*.egg-info/\n.venv/\n.tox/\n.nox/\n.hypothesis/\n.ipynb_checkpoints/
.pytest_cache/\n.mypy_cache/\n.ruff_cache/\nnode_modules/\n.gradle/\n.DS_Store
"""

Pair = tuple[Entry | None, Entry | None]  # a file before and after


class Span(NamedTuple):
    """Three roots, and the folder or file of the workspace to look at."""

    baseline: str | None
    old: str | None
    new: str | None
    under: str = ""
    with_ignored: bool = False


def name_of(entry: Entry) -> str:
    return entry.path[len(TOP) + 1 :]


def present(pair: Pair) -> Entry:
    entry = pair[1] or pair[0]
    assert entry
    return entry


async def select(blobs: Blobs, span: Span) -> list[Pair]:
    """Both ends are seen as changes to the baseline, so that one span follows on from another.

    A file that is no longer ignored thus counts as added, though its content is old.
    """
    before = await _since_baseline(blobs, span, span.old)
    after = await _since_baseline(blobs, span, span.new)
    pairs = {
        path: (before[path][1], pair[1]) if path in before else pair for path, pair in after.items()
    }
    for path in before.keys() - after.keys():  # put back, or newly ignored
        now = await trees.find(blobs, span.new, path)
        pairs[path] = before[path][1], now if now and now.kind != "folder" else None
    return [pair for pair in pairs.values() if _essence(pair[0]) != _essence(pair[1])]


def _essence(entry: Entry | None) -> object:
    return entry and (entry.target if entry.kind == "symlink" else (entry.digest, entry.mode))


async def _since_baseline(blobs: Blobs, span: Span, root: str | None) -> dict[str, Pair]:
    if root == span.baseline:
        return {}
    ignored = _Ignored(blobs, root)
    inside = f"{TOP}/{span.under}/" if span.under else f"{TOP}/"

    async def skip(folder: str) -> bool:
        if not (f"{folder}/".startswith(inside) or inside.startswith(f"{folder}/")):
            return True
        if span.with_ignored:
            return False
        if is_version_control(folder.rpartition("/")[2]):
            return True
        is_ignored = await ignored.rules_in(folder) is None
        return is_ignored and await trees.find(blobs, span.baseline, folder) is None

    found: dict[str, Pair] = {}
    added: list[tuple[str, IgnoreFile]] = []
    async for pair in trees.differences(blobs, span.baseline, root, TOP, skip=skip):
        path = present(pair).path
        folder, _, name = path.rpartition("/")
        if not f"{path}/".startswith(inside):
            continue
        if not span.with_ignored:
            if is_version_control(name):
                continue
            if pair[0] is None:
                if (rules := await ignored.rules_in(folder)) is None:
                    continue
                added.append((path, rules))
        found[path] = pair
        if len(found) > MOST_FILES:
            raise TooLarge(f"Over {MOST_FILES:,} files changed. Ask for one folder, with `path`.")

    def drop_ignored() -> None:
        for path, rules in added:
            if rules.ignores(path, False):
                del found[path]

    await asyncio.to_thread(drop_ignored)
    return found


class _Ignored:
    """The .gitignore files of one checkpoint, read as they are needed."""

    def __init__(self, blobs: Blobs, root: str | None) -> None:
        self._blobs, self._root = blobs, root
        self._folders: dict[str, IgnoreFile | None] = {}

    async def rules_in(self, folder: str) -> IgnoreFile | None:
        """None if the folder is itself ignored."""
        if folder not in self._folders:
            parent = folder.rpartition("/")[0]
            rules = await self.rules_in(parent) if parent else _caches()
            if rules and parent and await asyncio.to_thread(rules.ignores, folder, True):
                rules = None
            if rules and (content := await self._read(f"{folder}/.gitignore")):
                rules = await asyncio.to_thread(IgnoreFile, content, folder.count("/") + 1, rules)
            self._folders[folder] = rules
        return self._folders[folder]

    async def _read(self, path: str) -> bytes:
        entry, content = await trees.find(self._blobs, self._root, path), b""
        if entry and entry.kind == "file" and entry.size:
            async with aclosing(self._blobs.read(entry.digest)) as chunks:
                async for chunk in chunks:
                    if len(content := content + chunk) >= MOST_BYTES:
                        break
        return content


@cache
def _caches() -> IgnoreFile:
    return IgnoreFile(CACHES, 0, None)
