"""Warnings about files that a turn should have left, and did not."""

import os
import re
from collections.abc import Sequence
from contextlib import aclosing
from pathlib import PurePosixPath
from urllib.parse import unquote

from hostler.core.records import Notice, Record
from hostler.sandbox.base import OUTPUTS, WORKSPACE
from hostler.sandbox.checkpoints import trees
from hostler.sandbox.checkpoints.trees import Entry
from hostler.store.blobs import Blobs

MOST_CHECKED = 100
MOST_NAMED = 10
MOST_WORDS = 12  # in a file's name

_FOLDERS = {"workspace": WORKSPACE, "outputs": OUTPUTS}
_INSTALLED = re.compile(r"/(?:\.[^/]+|node_modules|site-packages|texmf[^/]*)$")
_MENTION = re.compile(rf"{OUTPUTS}/(?=([^\n`]{{1,400}}))")
_END_OF_PATH = re.compile(r"""[\s`'"*<>()\[\]|,;:#!?…，。）」’”]|[._]+(?![\w-])|$""")
_STANDS_FOR_MANY = re.compile(r"\*+[\w.]|<\w|[{}$]|\.\.\.")


async def unbuilt(blobs: Blobs, old: str | None, new: str | None) -> list[Record]:
    """About LaTeX sources that changed between two checkpoints, with no PDF as fresh."""
    changed: dict[str, list[Entry]] = {".tex": [], ".pdf": []}
    for folder in _FOLDERS:
        async for _, entry in trees.differences(blobs, old, new, folder, _is_installed):
            if entry and entry.size and entry.kind == "file":
                changed.get(entry.path[-4:].lower(), []).append(entry)
    sources, pdfs = changed[".tex"][:MOST_CHECKED], changed[".pdf"]
    stale = [tex for tex in sources if not await _is_built(blobs, new, tex, sources, pdfs)]
    if not stale:
        return []
    paths = _few([_shown(entry.path) for entry in stale])
    message = f"{paths} changed in this turn, but no PDF is as fresh. The build may have failed."
    return [Notice(code="missing_artifact", message=message)]


async def _is_installed(folder: str) -> bool:
    return bool(_INSTALLED.search(folder))


async def _is_built(
    blobs: Blobs, root: str | None, tex: Entry, sources: Sequence[Entry], pdfs: Sequence[Entry]
) -> bool:
    written = min(each.mtime_ns for each in sources if each.digest == tex.digest)  # not copied
    # A build that gives the same bytes again is not among the changes.
    beside = await trees.find(blobs, root, f"{tex.path[:-4]}.pdf")
    fresh = [pdf for pdf in (*pdfs, beside) if pdf and pdf.size and pdf.mtime_ns >= written]
    others = {_stem(each) for each in sources} - {_stem(tex)}
    for pdf in fresh:
        renamed = pdf.path.startswith("outputs/") and _stem(pdf) not in others
        if renamed or _stem(pdf) == _stem(tex):
            return True
    if not fresh:
        return False
    async with aclosing(blobs.read(tex.digest)) as chunks:
        return rb"\documentclass" not in await anext(chunks, b"")  # a chapter has no PDF of its own


async def unkept(blobs: Blobs, root: str | None, answer: str) -> list[Record]:
    """About paths in the outputs folder that an answer names, where there is no file or folder."""
    missing: dict[str, None] = {}
    for text in list(dict.fromkeys(_MENTION.findall(answer)))[:MOST_CHECKED]:
        names = readings(text)
        for name in dict.fromkeys([*names, *map(unquote, names)]):
            entry = await trees.find(blobs, root, f"outputs/{name.rstrip('/')}")
            if entry and entry.kind != "symlink":
                break
        else:
            if names:
                missing[f"{OUTPUTS}/{_likeliest(names)}"] = None
    if not missing:
        return []
    message = f"The answer names {_few(list(missing))}, but the outputs have no such file."
    return [Notice(code="missing_artifact", message=message)]


def readings(text: str) -> list[str]:
    """The paths that prose may start with, shortest first, since a name can hold spaces."""
    ends = [end.start() for end in _END_OF_PATH.finditer(text)][:MOST_WORDS]
    if not ends[0] or _STANDS_FOR_MANY.search(text.split()[0]):
        return []
    return [text[:end] for end in dict.fromkeys(ends)]


def _likeliest(names: Sequence[str]) -> str:
    return next((name for name in names if re.search(r"\.\w+$", name)), names[0])


def _stem(entry: Entry) -> str:
    return PurePosixPath(entry.path).stem


def _shown(path: str) -> str:
    folder, _, rest = os.fsencode(path).decode(errors="backslashreplace").partition("/")
    return f"{_FOLDERS[folder]}/{rest}"


def _few(paths: Sequence[str]) -> str:
    more = len(paths) - MOST_NAMED
    return ", ".join(paths[:MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
