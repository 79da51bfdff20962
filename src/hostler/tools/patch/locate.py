"""Finds the one place in a file that a hunk means."""

from bisect import bisect_left
from codecs import BOM_UTF8
from collections.abc import Callable
from functools import cached_property
from itertools import accumulate

from hostler.tools.patch.changes import Hunk, quoted


class Misfit(Exception):
    """Why a hunk has no place, in words that follow "hunk 2"."""


class _Index:
    """Lines, as `key` sees them, in one string: searching that takes linear time."""

    def __init__(self, lines: list[bytes], key: Callable[[bytes], bytes]) -> None:
        self._key = key
        keys = [key(line) for line in lines]
        self._text = b"\n".join([b"", *keys, b""])
        self._offsets = list(accumulate((len(each) + 1 for each in keys), initial=0))

    def has_at(self, lines: list[bytes], line: int) -> bool:
        return line < len(self._offsets) and self._text.startswith(
            self._needle(lines), self._offsets[line]
        )

    def first_two(self, lines: list[bytes], line: int, *, prefix: bool = False) -> list[int]:
        """Where they match from `line` on. With `prefix`, the last need only begin a line."""
        needle, offset = self._needle(lines)[: -1 if prefix else None], self._offsets[line]
        found: list[int] = []
        while len(found) < 2 and (offset := self._text.find(needle, offset)) >= 0:
            found.append(bisect_left(self._offsets, offset))
            offset += 1
        return found

    def _needle(self, lines: list[bytes]) -> bytes:
        return b"\n".join([b"", *map(self._key, lines), b""])


def _as_read(line: bytes) -> bytes:
    """What a model can be expected to repeat of a line."""
    return line.removeprefix(BOM_UTF8).decode(errors="replace").rstrip().encode()


class Locator:
    """Takes a file's hunks in order. `lines` have no LF, and CR counts only if `literal`."""

    def __init__(self, lines: list[bytes], *, literal: bool) -> None:
        self._lines = lines
        self._exact = _Index(lines, bytes if literal else lambda line: line.removesuffix(b"\r"))
        self._after = 0  # where the last hunk ended
        self._drift = 0  # how far that was from where its header said

    @cached_property
    def _loose(self) -> _Index:
        return _Index(self._lines, _as_read)

    @cached_property
    def _unindented(self) -> _Index:
        return _Index(self._lines, lambda line: _as_read(line).lstrip())

    def place(self, hunk: Hunk) -> int:
        old = hunk.old
        start = self._match(hunk, old) if old else self._gap(hunk)
        self._after = start + len(old)
        if hunk.start is not None:
            self._drift = start - hunk.start
        return start

    def _gap(self, hunk: Hunk) -> int:
        """For a hunk that only adds."""
        if hunk.at_end or not self._lines:
            return len(self._lines)
        if hunk.anchors:
            line, certain = self._anchor(hunk.anchors)
            if certain:
                return line + 1
        elif hunk.start is not None and hunk.old_left == 0:
            start = hunk.start + self._drift
            if 0 <= start <= len(self._lines):
                return start
        raise Misfit("has no certain place. Add unchanged lines around the new ones.")

    def _match(self, hunk: Hunk, old: list[bytes]) -> int:
        if hunk.at_end:
            last = len(self._lines) - len(old)
            if self._has_at(old, last):
                return last
            raise Misfit("does not match the end of the file. Read the file, and quote it exactly.")
        stated = -1 if hunk.start is None else hunk.start + self._drift
        if self._has_at(old, stated):
            return stated
        begin, certain = self._anchor(hunk.anchors) if hunk.anchors else (self._after, False)
        # Hunks are usually in order, but may share context or come in any order.
        for line in (begin,) if hunk.anchors else (begin, 0):
            # After a certain anchor the nearest match is meant, however exact a later one is.
            found = [] if certain else self._exact.first_two(old, line)
            found = found or self._loose.first_two(old, line)
            if len(found) > 1 and not certain:
                raise Misfit(
                    f"matches in several places, such as lines {found[0] + 1} and {found[1] + 1}. "
                    "Add unchanged lines around it until it is unique."
                )
            if found:
                return found[0]
        raise Misfit(f"does not match: {self._why(old)}. Read the file, and quote it exactly.")

    def _has_at(self, old: list[bytes], line: int) -> bool:
        return line >= 0 and (self._exact.has_at(old, line) or self._loose.has_at(old, line))

    def _anchor(self, anchors: list[bytes]) -> tuple[int, bool]:
        """The line that the anchors lead to, and whether the outermost could mean only one."""
        found = self._lines_like(anchors[0], self._after, 0)
        line = found[0]
        for anchor in anchors[1:]:
            line = self._lines_like(anchor, line + 1)[0]
        return line, len(found) == 1

    def _lines_like(self, anchor: bytes, *starts: int) -> list[int]:
        for prefix in (False, True):
            for start in starts:
                found = self._unindented.first_two([anchor], start, prefix=prefix)
                if found and found[0] < len(self._lines):
                    return found
        raise Misfit(f"follows @@ {quoted(anchor)}, but no such line was found.")

    def _why(self, old: list[bytes]) -> str:
        for line in old[:20]:
            if not self._loose.first_two([line], 0):
                return f"the file has no line {quoted(line)}"
        return f"the lines from {quoted(old[0])} on are not there in that order"
