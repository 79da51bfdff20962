"""Changes as a person reads them."""

import sys
from typing import TextIO

import typer

from hostler.cli.text import Json, dotted, reveal

_LETTERS = {"added": "A", "modified": "M", "deleted": "D", "renamed": "R", "mode": "M"}
_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def visible(name: str) -> str:
    return reveal(name).replace("\n", "␊").replace("\t", "␉")


def total_line(totals: Json) -> str:
    lines = f"+{totals['lines_added']:,} -{totals['lines_deleted']:,}"
    return dotted(f"{plural(totals['files'], 'file')} changed", lines)


def file_line(change: Json) -> str:
    old, new, name = change["old"] or {}, change["new"] or {}, change["path"]
    if change["status"] == "renamed":
        name = f"{old['path']} → {name}"
    facts = []
    if "mode" in old and "mode" in new and old["mode"] != new["mode"]:
        facts.append(f"mode {old['mode']} → {new['mode']}")
    if "target" in new:
        facts.append(f"symlink to {new['target']}")
    elif change["lines_added"] is None:
        facts.append("binary" if change["binary"] else "too large to compare")
    elif change["lines_added"] or change["lines_deleted"]:
        facts.append(f"+{change['lines_added']:,} -{change['lines_deleted']:,}")
    return visible(f"  {_LETTERS[change['status']]} {name}  {dotted(*facts)}".rstrip())


def diff_lines(change: Json) -> list[str]:
    """Coloured, with nothing left in them that could act on a terminal."""
    text = change["diff"] or ""
    start = text.find("\n@@") + 1
    lines = text[start:].removesuffix("\n").split("\n") if start else []
    shown = [typer.style(file_line(change).strip(), bold=True)]
    for line in lines:
        shown.append(typer.style(reveal(line.removesuffix("\r")), fg=_COLOURS.get(line[:1])))
    return [*shown, *["… the rest is in the patch"] * change["diff_truncated"], ""]


def show(lines: list[str], file: TextIO | None = None) -> None:
    """Colours are dropped unless it is a terminal."""
    typer.echo("\n".join(lines), file=file or sys.stderr)
