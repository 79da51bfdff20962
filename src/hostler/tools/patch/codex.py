"""Reads the patch format of OpenAI's Codex."""

import re

from hostler.tools.base import BadInput
from hostler.tools.patch.changes import Change, Hunk, malformed, path_of, stray

BEGIN = b"*** Begin Patch"
_MARKER = re.compile(
    rb"\*\*\* (?:(Begin Patch|End Patch|End of File)\s*$|((?:Add|Update|Delete) File|Move to):(.*))"
)


def parse(lines: list[bytes]) -> list[Change]:
    """Text outside the envelopes, such as a code fence or a here-document's lines, is skipped."""
    changes: list[Change] = []
    change: Change | None = None
    inside = False
    for index, line in enumerate(lines):
        marker = _MARKER.match(line if change and line.startswith(b" ") else line.lstrip())
        kind = marker and (marker[1] or marker[2])
        if kind in (b"Begin Patch", b"End Patch"):
            inside, change = kind == b"Begin Patch", None
        elif marker and not inside:
            raise malformed(index, line, "it is outside *** Begin Patch and *** End Patch.")
        elif marker and kind in (b"Add File", b"Update File", b"Delete File"):
            path = path_of(marker[3].strip())
            source, target = (None if kind == no else path for no in (b"Add File", b"Delete File"))
            changes.append(change := Change(source, target))
        elif marker and kind == b"Move to" and change and change.source and change.target:
            change.target = path_of(marker[3].strip())
        elif kind == b"End of File" and change and change.hunks:
            change.hunks[-1].at_end = True
        elif change and not marker:
            if not _take(change, line):
                raise stray(index, line)
        elif inside and line.strip():
            raise malformed(index, line, "expected *** Add File, Update File or Delete File.")
    if inside:
        raise BadInput("The patch has no *** End Patch line, so it may have been cut off.")
    for change in changes:
        for hunk in change.hunks:
            if not (hunk.old or hunk.anchors) and hunk.start is None:
                hunk.at_end = True  # lines that are added with nothing to place them by
    return changes


def _take(change: Change, line: bytes) -> bool:
    hunks = change.hunks
    if not line.startswith(b"@@"):
        if not hunks and line:
            hunks.append(Hunk())
        return not hunks or hunks[-1].take(line)
    if numbered := Hunk.numbered(line):
        hunks.append(numbered)
        return True
    # Several @@ lines in a row narrow down the place of one hunk.
    if not hunks or hunks[-1].lines:
        hunks.append(Hunk())
    if anchor := line[2:].strip().removesuffix(b"@@").strip():
        hunks[-1].anchors.append(anchor)
    return True
