"""The shapes that a transcript is made of."""

from dataclasses import dataclass

from rich.console import COLOR_SYSTEMS, Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.padding import Padding
from rich.segment import Segment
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
    colours, lines = COLOR_SYSTEMS.get(console.color_system or ""), []
    for row in _rows(console, block, console.options):
        while row and not row[-1].text.strip():
            row.pop()
        row[-1:] = [Segment(last.text.rstrip(), last.style) for last in row[-1:]]
        parts = Segment.remove_color(row) if console.no_color else row
        styled = (s.render(text, color_system=colours) if s else text for text, s, _ in parts)
        lines.append("".join(styled))
    return "\n".join(lines).strip("\n").split("\n")


def _rows(console: Console, block: RenderableType, options: ConsoleOptions) -> list[list[Segment]]:
    """Most lines fit as they are, and rich takes far longer to lay one out than to style it."""
    if isinstance(block, _Marked):
        return block.rows(console, options)
    if isinstance(block, Group):
        return [row for part in block.renderables for row in _rows(console, part, options)]
    if isinstance(block, Text) and block.plain.isprintable() and block.cell_len < options.max_width:
        if block.spans:
            return [list(block.render(console))]
        return [[Segment(block.plain, console.get_style(block.style))]]
    return console.render_lines(block, options, pad=False)


@dataclass
class _Marked:
    """A table of two columns would do, at many times the cost."""

    mark: str
    style: str
    body: RenderableType

    def rows(self, console: Console, options: ConsoleOptions) -> list[list[Segment]]:
        inside = options.update(width=options.max_width - 2, justify="left", overflow="fold")
        first, *rest = _rows(console, self.body, inside) or [[]]
        margin = [Segment(self.mark, console.get_style(self.style)), Segment(" ")]
        return [margin + first, *([Segment("  "), *row] for row in rest)]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for row in self.rows(console, options):
            yield from (*row, Segment.line())


def marked(mark: str, style: str, body: RenderableType) -> RenderableType:
    """`body` with a hanging indent, after a mark in the margin."""
    return _Marked(mark, style, body)


def aside(words: str, style: str = "dim", mark: str = " ") -> RenderableType:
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
