"""What a patch asks for, in either format, and the syntax of hunks, which the formats share."""

import re

from msgspec import Struct

from hostler.tools.base import BadInput

CONTEXT, REMOVED, ADDED = b" ", b"-", b"+"
_RANGES = re.compile(rb"@@ *-(\d{1,9})(?:,(\d{1,9}))? +\+\d{1,9}(?:,(\d{1,9}))?")


class Hunk(Struct):
    """`start` counts from 0. It and the counts are what the header claims, and may be wrong.

    `final_newline` is what the file should have afterwards, if the hunk says.
    """

    lines: list[tuple[bytes, bytes]] = []
    anchors: list[bytes] = []
    start: int | None = None
    old_left: int | None = None
    new_left: int | None = None
    at_end: bool = False
    final_newline: bool | None = None
    _blanks: int = 0

    @classmethod
    def numbered(cls, header: bytes) -> "Hunk | None":
        if not (found := _RANGES.match(header)):
            return None
        first, old, new = (int(number or 1) for number in found.groups())
        # A range of no lines names the line before it.
        return cls(start=max(first - 1, 0) if old else first, old_left=old, new_left=new)

    @property
    def old(self) -> list[bytes]:
        return [text for tag, text in self.lines if tag != ADDED]

    @property
    def full(self) -> bool:
        """Whether it has just the lines that its header counted."""
        return self.old_left == self.new_left == 0

    def take(self, line: bytes) -> bool:
        """Add a line of the patch. False if it cannot be part of a hunk."""
        tag = line[:1]
        # A context line that lost its space, or just a gap after the hunk.
        if not line or (self.full and line.isspace()):
            self._blanks += 1
        elif tag == b"\\" and self.lines:
            self.at_end = True
            self.final_newline = self.lines[-1][0] == REMOVED and self.final_newline is not False
        elif tag in (CONTEXT, REMOVED, ADDED):
            for _ in range(self._blanks if self.lines or self.start is not None else 0):
                self._add(CONTEXT, b"")
            self._blanks = 0
            self._add(tag, line[1:])
        else:
            return False
        return True

    def _add(self, tag: bytes, text: bytes) -> None:
        self.lines.append((tag, text))
        if self.old_left is not None and self.new_left is not None:
            self.old_left -= tag != ADDED
            self.new_left -= tag != REMOVED


class Change(Struct):
    """With no `source` it adds a file, and with no `target` it deletes one."""

    source: str | None
    target: str | None
    hunks: list[Hunk] = []
    executable: bool | None = None
    copy: bool = False


def quoted(line: bytes) -> str:
    return repr(line[:200].decode(errors="replace"))


def malformed(index: int, line: bytes, problem: str) -> BadInput:
    return BadInput(f"Line {index + 1} of the patch, {quoted(line)}: {problem}")


def stray(index: int, line: bytes) -> BadInput:
    return malformed(index, line, "each line of a hunk must start with a space, - or +.")


def path_of(name: bytes) -> str:
    try:
        if name and len(name) < 4096 and b"\0" not in name and not name.endswith(b"/"):
            return name.decode()
    except UnicodeDecodeError:
        pass
    raise BadInput(f"{quoted(name)} cannot be the name of a file in a patch.")
