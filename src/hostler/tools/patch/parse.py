"""Tells a patch's format, and checks what it asks for."""

from hostler.tools.base import BadInput
from hostler.tools.patch import codex, unified
from hostler.tools.patch.changes import CONTEXT, Change

MAX_PATCH_BYTES = 8 * 2**20
MAX_PATCH_LINES = 200_000
MAX_FILES = 500
MAX_ANCHORS = 10
_OPENINGS = (codex.BEGIN, b"diff --git ", b"--- ")


def parse(patch: str) -> list[Change]:
    data = patch.removeprefix("\ufeff").encode()
    if len(data) > MAX_PATCH_BYTES or data.count(b"\n") > MAX_PATCH_LINES:
        raise BadInput("The patch is too large. Send it in parts.")
    lines = data.split(b"\n")
    first = next((line for line in lines if line.lstrip().startswith(_OPENINGS)), b"")
    if first.endswith(b"\r"):  # so CRLF is how the patch was saved, and not what it asks for
        lines = [line.removesuffix(b"\r") for line in lines]
    changes = codex.parse(lines) if first.strip() == codex.BEGIN else unified.parse(lines)
    if not changes:
        raise BadInput(
            "The patch changes no file. Send a unified diff (--- a/path, +++ b/path, @@ hunks), or "
            "*** Begin Patch, *** Update File: path, @@ hunks and *** End Patch. Do not indent it."
        )
    if len(changes) > MAX_FILES:
        raise BadInput(f"The patch has more than {MAX_FILES} files. Send it in parts.")
    for change in changes:
        _check(change)
    return changes


def _check(change: Change) -> None:
    if not (path := change.source or change.target):
        raise BadInput("A part of the patch names no file. Give it --- and +++ lines.")
    changed = any(tag != CONTEXT for hunk in change.hunks for tag, _ in hunk.lines)
    if not changed and change.source == change.target and change.executable is None:
        raise BadInput(f"The patch changes nothing in {path}. It needs @@, then - or + lines.")
    if any(len(hunk.anchors) > MAX_ANCHORS for hunk in change.hunks):
        raise BadInput(f"A hunk of {path} has more than {MAX_ANCHORS} @@ lines. Use fewer.")
    if change.source is None and any(hunk.old for hunk in change.hunks):
        raise BadInput(f"{path} is a new file, so each of its lines must start with +.")
