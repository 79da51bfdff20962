"""The shapes that a transcript is made of."""

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.segment import Segment, Segments
from rich.table import Table
from rich.text import Text
from rich.theme import Theme

from hostler.cli.text import clean

RESULT_LINES = 5
_THEME = Theme(
    {"markdown.code": "cyan", "markdown.item.bullet": "dim", "markdown.item.number": "dim"}
    | {f"markdown.h{level}": "bold" for level in range(1, 7)}
)


def new_console(*, stderr: bool) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, theme=_THEME)


def draw(console: Console, block: RenderableType) -> list[str]:
    """Lines ready for the terminal, without the padding that would spoil copying and resizing."""
    rows = console.render_lines(block, pad=False)
    segments = []
    for row in rows:
        while row and not row[-1].text.strip():
            row.pop()
        row[-1:] = [Segment(last.text.rstrip(), last.style) for last in row[-1:]]
        segments += [*row, Segment.line()]
    with console.capture() as capture:
        console.print(Segments(segments), end="")
    return capture.get().strip("\n").split("\n")


def marked(mark: str, style: str, body: RenderableType) -> Table:
    """`body` with a hanging indent, after a mark in the margin."""
    grid = Table.grid(padding=(0, 1, 0, 0), expand=True)
    grid.add_column(width=1)
    grid.add_column(overflow="fold", ratio=1)
    grid.add_row(Text(mark, style), body)
    return grid


def aside(words: str, style: str = "dim", mark: str = " ") -> Table:
    return marked(mark, style, Text(clean(words), style))


def prose(text: str) -> RenderableType | None:
    from hostler.cli.watch.markdown import Prose  # slow to load, and a script never needs it

    return Padding(Prose(text), (0, 0, 0, 2)) if text.strip() else None


def excerpt(text: str, most: int, style: str) -> Group:
    """The first lines and the last, where errors and totals tend to be."""
    lines = text.strip("\n").split("\n")
    if len(lines) > most + 1:
        lines[most - 2 : -2] = [f"… {len(lines) - most} more lines"]
    cut = (clean(line.removesuffix("\r")[:1000]) for line in lines)
    return Group(*(Text(line, style, no_wrap=True, overflow="ellipsis") for line in cut))


def signed(who: str | None, block: RenderableType) -> RenderableType:
    """A child thread's block, set in under its name."""
    return marked(" ", "", Group(Text(who, "magenta"), block)) if who else block
