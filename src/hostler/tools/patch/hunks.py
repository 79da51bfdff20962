"""Applies hunks to one file's bytes, and changes no others."""

import time
from codecs import BOM_UTF8
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from hostler.tools.base import ToolError
from hostler.tools.endings import with_endings
from hostler.tools.patch.changes import ADDED, CONTEXT, Hunk
from hostler.tools.patch.locate import Locator, Misfit

MAX_LINES = 1_000_000


class _Edit(NamedTuple):
    start: int
    end: int
    hunk: int
    added: list[bytes]


def apply(path: str, data: bytes, hunks: list[Hunk], deadline: float) -> bytes:
    """It blocks, so it watches the clock itself: `deadline` is by `time.monotonic`."""
    if data.count(b"\n") > MAX_LINES:
        raise ToolError(f"{path} has more than {MAX_LINES:,} lines. Use edit or bash.")
    # A patch that spells out CR or a byte-order mark is taken at its word.
    literal = any(text.endswith(b"\r") for hunk in hunks for _, text in hunk.lines)
    names_mark = any(line.startswith(BOM_UTF8) for hunk in hunks for line in hunk.old)
    mark = BOM_UTF8 if data.startswith(BOM_UTF8) and not names_mark else b""
    data = data.removeprefix(mark)
    # An unfinished last line borrows an ending, so that all lines are alike until the end.
    borrowed = b""
    if data and not data.endswith(b"\n"):
        crlf = not literal and data.endswith(b"\r", 0, max(data.rfind(b"\n"), 0))
        borrowed = b"\r\n" if crlf else b"\n"
    lines = (data + borrowed).split(b"\n")[:-1]

    result, done = bytearray(), 0
    for start, end, number, added in sorted(_edits(path, lines, hunks, literal, deadline)):
        if start < done:
            raise ToolError(f"{path}: hunk {number} changes lines that another changes. Join them.")
        new = _joined(added)
        if lines and not literal:
            neighbour = lines[max(end - 1, 0)]
            ending = b"\r\n" if neighbour.endswith(b"\r") else b"\n"
            new = with_endings(new, _joined(lines[start:end]), ending)
        result += _joined(lines[done:start]) + new
        done = end
    result += _joined(lines[done:])

    said = [hunk.final_newline for hunk in hunks if hunk.final_newline is not None]
    if not (said[-1] if said else not borrowed):
        crlf = not literal and borrowed != b"\n" and result.endswith(b"\r\n")
        del result[-2 if crlf else -1 :]
    return mark + result


def _edits(
    path: str, lines: list[bytes], hunks: list[Hunk], literal: bool, deadline: float
) -> Iterator[_Edit]:
    locator = Locator(lines, literal=literal)
    for number, hunk in enumerate(hunks, 1):
        if time.monotonic() > deadline:
            raise ToolError(f"{path}: placing the hunks took too long. Send fewer.", "timeout")
        if not hunk.lines:
            continue
        try:
            line = locator.place(hunk)
        except Misfit as misfit:
            raise ToolError(f"{path}: hunk {number} {misfit}") from None
        for unchanged, group in groupby(hunk.lines, lambda each: each[0] == CONTEXT):
            run = list(group)
            added = [text for tag, text in run if tag == ADDED]
            start, line = line, line + len(run) - len(added)
            if not unchanged:
                yield _Edit(start, line, number, added)


def _joined(lines: list[bytes]) -> bytes:
    return b"\n".join([*lines, b""])
