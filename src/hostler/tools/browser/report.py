"""What the driver answers, and what a model is shown of it. Any of it may be forged."""

import re
from collections import Counter
from collections.abc import Iterable

from msgspec import Struct

MOST_CHARS = 2_100_000  # the driver cuts a snapshot before this
_MOST_LINE = 1000
_MOST_GONE = 5
_WRAPPER = re.compile(r"- generic( \[active\])? \[ref=\w+\]:?")
_CLICKABLE = ("- link", "- button", "- checkbox", "- radio")


class Tab(Struct):
    id: int
    url: str
    current: bool


class Report(Struct):
    """`document` differs whenever the tab or its page does."""

    id: int
    error: str | None = None
    notes: list[str] = []
    tabs: list[Tab] = []
    title: str = ""
    status: int | None = None
    dialog: str | None = None
    document: str = ""
    snapshot: str | None = None
    cut: bool = False
    image: bytes | None = None


def heading(report: Report) -> list[str]:
    lines = [report.error[:2000]] if report.error else []
    lines += [_short(note, 500) for note in report.notes[:20]]
    tabs = report.tabs[:20]
    if current := next((tab for tab in tabs if tab.current), None):
        status = f" (HTTP {report.status})" if (report.status or 0) >= 400 else ""
        lines.append(
            f"Page: {_short(current.url, 500)}{status} {_short(report.title, 200)}".strip()
        )
    if len(tabs) > 1:
        each = (f"{t.id} {'(current)' if t.current else _short(t.url, 80)}" for t in tabs)
        lines.append(f"Tabs: {', '.join(each)}")
    if report.dialog is not None:
        lines.append(f"A dialog is open. Use accept or dismiss. {_short(report.dialog, 500)}")
    if report.cut:
        lines.append("The page is too large, so its end is left out.")
    return lines


def outline(snapshot: str) -> list[str]:
    """Playwright's tree without its empty wrappers, in lines of a bounded length."""
    lines: list[str] = []
    parents: list[int] = []  # the indents of those that were kept
    for line in snapshot.split("\n"):
        indent = len(line) - len(text := line.lstrip(" "))
        while parents and parents[-1] >= indent:
            parents.pop()
        if _WRAPPER.fullmatch(text):
            continue
        if text.startswith(_CLICKABLE):
            text = text.replace(" [cursor=pointer]", "")
        text, margin = text.removeprefix("- "), " " * min(len(parents), 12)
        lines += (margin + text[at : at + _MOST_LINE] for at in range(0, len(text), _MOST_LINE))
        parents.append(indent)
    return lines


def part(lines: list[str], offset: int, chars: int) -> str:
    """From the line numbered `offset`, counting from 1."""
    if not (shown := _fitting(lines[offset - 1 :], chars)):
        return f"The snapshot has only {len(lines)} lines." if lines else "The page is empty."
    if (end := offset - 1 + len(shown)) < len(lines):
        more = f"Use browser_snapshot with offset {end + 1}, or with search."
        shown.append(f"[Lines {offset}-{end} of {len(lines)}. {more}]")
    return "\n".join(shown)


def matches(lines: list[str], words: str, offset: int, chars: int) -> str:
    """Each with the lines beside it, since a label and its field or a link and its URL are two."""
    wanted = words.casefold()
    hits = [at for at in range(offset - 1, len(lines)) if wanted in lines[at].casefold()]
    near = sorted({at + by for at in hits for by in (-1, 0, 1) if 0 <= at + by < len(lines)})
    shown = _fitting((f"{at + 1}: {lines[at].lstrip()}" for at in near), chars)
    if len(shown) < len(near):
        shown.append(f"[{len(hits)} lines match. For more, use offset {near[len(shown)] + 1}.]")
    return "\n".join(shown) or f"None of the snapshot's {len(lines)} lines has that text."


def changes(before: list[str], lines: list[str], chars: int) -> str:
    old, new = (Counter(map(_unfocused, each)) for each in (before, lines))
    added: list[int] = []
    for at, line in enumerate(map(_unfocused, lines)):
        old[line] -= 1
        if old[line] < 0:
            added.append(at)
    gone = list(old.elements())
    if not (added or gone):
        return "Nothing in the snapshot changed."
    if len(gone) > _MOST_GONE and len(gone) + len(added) > new.total() / 2:
        return part(lines, 1, chars)
    shown = _fitting((f"+{lines[at]}" for at in added), chars)
    if len(shown) < len(added):
        shown.append(f"[And more. Use browser_snapshot with offset {added[len(shown)] + 1}.]")
    removed = [f"- {_short(line, 120)}" for line in gone[:_MOST_GONE]]
    if len(gone) > _MOST_GONE:
        removed.append(f"- and {len(gone) - _MOST_GONE} more lines")
    return "\n".join(["Changes to the snapshot:", *removed, *shown])


def _unfocused(line: str) -> str:
    return line.replace(" [active]", "").lstrip()


def _fitting(lines: Iterable[str], chars: int) -> list[str]:
    taken: list[str] = []
    for line in lines:
        if (chars := chars - len(line) - 1) < 0 and taken:
            break
        taken.append(line)
    return taken


def _short(text: str, chars: int) -> str:
    return " ".join(text[:chars].split()) + "…" * (len(text) > chars)
