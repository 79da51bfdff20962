"""Merges two edits of one text, by lines."""

from bisect import bisect_left
from collections import Counter
from itertools import takewhile
from operator import eq
from typing import NamedTuple


class _Hunk(NamedTuple):
    """The base's lines from `start` up to `end` give way to `lines`."""

    start: int
    end: int
    lines: list[str]


def merge(base: str, first: str, second: str) -> str | None:
    """None if they change the same lines differently. Additions at one place are both kept."""
    if first in (base, second):
        return second
    if second == base:
        return first
    old = base.split("\n")
    theirs = _hunks(old, first.split("\n"))
    made = {hunk[:2]: hunk.lines for hunk in theirs}
    ours = [hunk for hunk in _hunks(old, second.split("\n")) if made.get(hunk[:2]) != hunk.lines]
    merged: list[str] = []
    position = 0
    for start, end, lines in sorted([*theirs, *ours], key=lambda hunk: hunk[:2]):
        if start < position:
            return None
        merged += old[position:start] + lines
        position = end
    return "\n".join(merged + old[position:])


def _hunks(old: list[str], new: list[str]) -> list[_Hunk]:
    hunks, i, j = [], 0, 0
    for next_i, next_j in (*_anchors(old, new), (len(old), len(new))):
        was, now = old[i:next_i], new[j:next_j]
        if was != now:
            tail = _shared(was[::-1], now[::-1])
            was, now = was[: len(was) - tail], now[: len(now) - tail]
            head = _shared(was, now)
            hunks.append(_Hunk(i + head, i + len(was), now[head:]))
        i, j = next_i + 1, next_j + 1
    return hunks


def _shared(one: list[str], other: list[str]) -> int:
    return len(list(takewhile(bool, map(eq, one, other))))


def _anchors(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """The most lines that occur once in each and keep their order.

    Unlike difflib this is never quadratic, which matters since it runs in a transaction.
    """
    in_old, in_new = Counter(old), Counter(new)
    places = {line: j for j, line in enumerate(new) if in_new[line] == in_old[line] == 1}
    pairs = [(i, places[line]) for i, line in enumerate(old) if line in places]
    ends: list[int] = []  # the lowest place at which a run of each length ends
    lengths = []
    for _, j in pairs:
        lengths.append(length := bisect_left(ends, j))
        ends[length : length + 1] = [j]
    run: list[tuple[int, int]] = []
    for pair, length in zip(reversed(pairs), reversed(lengths), strict=True):
        if length == len(ends) - len(run) - 1:
            run.append(pair)
    return run[::-1]
