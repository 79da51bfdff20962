"""How each type of record looks. A type that is not in RENDERERS is not shown."""

import json
from collections.abc import Callable

from rich.console import Console, Group, RenderableType
from rich.padding import Padding
from rich.segment import Segment, Segments
from rich.table import Table
from rich.text import Text
from rich.theme import Theme

from hostler.cli.text import Json, clean, dotted, duration, one_line, reveal, spending
from hostler.cli.watch.follower import text_of

RESULT_LINES = 5
MESSAGE_LINES = 8
# The argument that says most about a call. Any other tool shows them all.
_SUBJECTS = ("command", "pattern", "file_path")
_ENDINGS = {"completed": ("Done", "dim"), "interrupted": ("Interrupted", "yellow")}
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


def subject(call: Json) -> str:
    given = call["input"]
    if name := next((name for name in _SUBJECTS if name in given), None):
        first, _, rest = str(given[name]).strip().partition("\n")
        return one_line(first) + (" …" if rest else "")
    return one_line(json.dumps(given, ensure_ascii=False)) if given else ""


def call_line(call: Json) -> Text:
    line = Text.assemble((one_line(call["name"]), "bold"), " ", subject(call))
    line.no_wrap, line.overflow = True, "ellipsis"
    return line


def whole_call(call: Json) -> RenderableType:
    """Every character of every argument: nobody should approve what they cannot see."""
    parts = [Text(one_line(call["name"]), "bold")]
    for name, value in call["input"].items():
        shown = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        label = f"{one_line(name)}:" + ("\n" if "\n" in shown.strip() else " ")
        parts.append(Text.assemble((label, "dim"), reveal(shown).rstrip("\n"), overflow="fold"))
    return marked("?", "bold yellow", Group(*parts))


def _user_message(record: Json) -> RenderableType:
    text = text_of(record)
    long = text.count("\n") > MESSAGE_LINES or len(text) > 2000
    body = excerpt(text, MESSAGE_LINES, "bold") if long else Text(clean(text), "bold")
    return marked("›", "bold cyan", body)


def _tool_result(record: Json) -> RenderableType:
    """A call is drawn with its result, so that calls made together stay apart."""
    call, failed = record.get("call") or {"name": "tool", "input": {}}, record["is_error"]
    output = excerpt(text_of(record) or "(no output)", RESULT_LINES, "dim")
    if call["name"] == "edit" and not failed:
        old, new = (str(call["input"].get(name, "")) for name in ("old_string", "new_string"))
        output = Group(_signed("-", old, "red"), _signed("+", new, "green"))
    body = Group(call_line(call), marked("└", "dim", output))
    return marked("✗", "red", body) if failed else marked("●", "green", body)


def _signed(sign: str, text: str, style: str) -> Group:
    return excerpt("\n".join(f"{sign} {line}" for line in text.splitlines()), RESULT_LINES, style)


def _thinking(record: Json) -> RenderableType | None:
    return aside(one_line(record["text"], 160), "dim italic") if record["text"].strip() else None


def _error(record: Json) -> RenderableType:
    if record["will_retry"]:
        return aside(f"{record['failure']['message']} Trying again.", "yellow", "!")
    return aside(record["failure"]["message"], "red", "✗")


def _turn_ended(record: Json) -> RenderableType:
    word, style = _ENDINGS.get(record["reason"], (record["reason"].capitalize(), "red"))
    took = duration(record["seconds"]) if record.get("seconds", 0) >= 1 else ""
    return aside(dotted(word, took, *spending(record["usage"])), style)


RENDERERS: dict[str, Callable[[Json], RenderableType | None]] = {
    "user_message": _user_message,
    "agent_message": lambda record: prose(record["text"]),
    "thinking": _thinking,
    "tool_result": _tool_result,
    "error": _error,
    "notice": lambda record: aside(record["message"], "yellow", "!"),
    "turn_ended": _turn_ended,
}


def render(record: Json) -> RenderableType | None:
    renderer = RENDERERS.get(record["type"])
    return renderer(record) if renderer else None
