"""Text that is printed as it arrives has to add up to the message, once."""

import pytest
from rich.segment import Segment, Segments
from rich.table import Table
from rich.text import Text

from hostler.cli.watch import blocks
from hostler.cli.watch.blocks import draw, new_console
from hostler.cli.watch.calls import whole_call
from hostler.cli.watch.render import render
from hostler.cli.watch.transcript import Transcript

TEXT = "# Plan\n\nFirst line\nsecond line\n\n1. a\n\n2. b\n\n```py\nx = 1\n\ny = 2\n```\n\nEnd."


def lines(shown):
    console = new_console(stderr=True)
    return [line for block in shown for line in draw(console, block) if line]


@pytest.mark.parametrize("size", [1, 7, 1000])
@pytest.mark.parametrize("delivered", [0, 40, len(TEXT)])
def test_any_prefix_of_deltas_gives_the_same_lines(size, delivered):
    message = {"type": "agent_message", "id": "m", "text": TEXT}
    delta = {"type": "delta", "kind": "text", "record_id": "m", "thread": "main"}
    pieces = [TEXT[:delivered][at : at + size] for at in range(0, delivered, size)]
    items = [*(delta | {"text": piece} for piece in pieces), message]
    items.append({"type": "model_ended", "thread": "main"})
    transcript = Transcript()
    assert lines(b for item in items for b in transcript.take(item)) == lines([render(message)])


@pytest.mark.parametrize(
    ("record", "words"),
    [
        ({"type": "compacted", "by_model": True, "tokens_before": 90_000}, "Compacted at 90k"),
        ({"type": "reminder", "kind": "stuck", "text": "For the model."}, "repeating itself"),
        ({"type": "notice", "message": "Clamped."}, "! Clamped."),
        ({"type": "job_ended", "lost": True, "text": "The job j was lost."}, "job j was lost"),
    ],
)
def test_what_the_harness_does_is_shown(record, words):
    assert words in "".join(lines([render(record)]))


def test_an_unknown_record_is_not_shown():
    assert Transcript().take({"type": "from_the_future"}) == []


def test_a_call_to_approve_is_shown_whole_with_nothing_hidden():
    command = "echo " + "x" * 500 + "\r\x1b[8m; rm -rf \u202e~"
    shown = "".join(lines([whole_call({"name": "bash", "input": {"command": command}})]))
    assert shown.count("x") == 500
    assert "␍␛[8m;rm-rf\ufffd~" in shown.replace(" ", "")


def result_of(name, given, text=""):
    return {
        "type": "tool_result",
        "call": {"name": name, "input": given},
        "content": [{"type": "text", "text": text}],
        "is_error": False,
        "by": "server",
    }


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ("a\nb\nc\nd\nz", "a\nB\nC\nd\nz", ["- b", "- c", "+ B", "+ C"]),
        ("a\nz", "a\nnew\nz", ["+ new"]),
        ("a\na", "a", ["- a"]),
    ],
)
def test_an_edit_shows_only_the_lines_that_change(old, new, shown):
    drawn = lines([render(result_of("edit", {"old_string": old, "new_string": new}))])
    assert [line.strip(" └") for line in drawn[1:]] == shown


def test_in_full_a_call_and_its_result_lose_nothing():
    code, output = ("\n".join(f"{word}{n}" for n in range(30)) for word in ("in", "out"))
    record = result_of("python", {"code": code}, f"{output}\n{'x' * 3000}\x1b[2J")
    assert "out15" not in "".join(lines([render(record)]))
    drawn = "".join(lines([render(record, full=True)]))
    assert "in15" in drawn and "out15" in drawn and drawn.count("x") == 3000
    assert "\x1b[2J" not in drawn


def as_a_table(mark, style, body):
    grid = Table.grid(padding=(0, 1, 0, 0), expand=True)
    grid.add_column(width=1)
    grid.add_column(overflow="fold", ratio=1)
    grid.add_row(Text(mark, style), body)
    return grid


def by_rich_alone(console, block):
    segments = []
    for row in console.render_lines(block, pad=False):
        while row and not row[-1].text.strip():
            row.pop()
        row[-1:] = [Segment(last.text.rstrip(), last.style) for last in row[-1:]]
        segments += [*row, Segment.line()]
    with console.capture() as capture:
        console.print(Segments(segments), end="")
    return capture.get().strip("\n").split("\n")


def samples():
    odd = ["", " ", "a\tb", "  in  ", "馬" * 9, "馬" * 10, "e\u0301 👩‍🌾", "a b " * 30, "a\n\nb\n"]
    for text in (*odd, *("x" * length for length in range(13, 26)), TEXT):
        said = {"content": [{"type": "text", "text": text}]}
        for record in (
            result_of("bash", {"command": text}, text),
            result_of("python", {"code": f"{text}\nb"}, text) | {"is_error": True, "who": "kid"},
            result_of("edit", {"old_string": "a", "new_string": text}),
            {"type": "user_message", **said},
            {"type": "notice", "message": text},
            {"type": "agent_message", "text": f"A {text}"},
            {"type": "plan", "steps": [{"step": text, "status": "pending"}]},
        ):
            yield render(record)
        yield render(result_of("bash", {"command": text}, text), full=True)
        yield whole_call({"name": "bash", "input": {"command": text}})


@pytest.mark.parametrize(("width", "look"), [(23, "colour"), (80, "bold"), (24, "pipe")])
def test_blocks_look_as_they_would_if_rich_laid_out_all_of_them(monkeypatch, width, look):
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.setenv("TTY_COMPATIBLE", "0" if look == "pipe" else "1")
    monkeypatch.setenv("NO_COLOR", "1" if look == "bold" else "")
    (console := new_console(stderr=True)).width = width
    drawn = [draw(console, block) for block in samples()]

    monkeypatch.setattr(blocks, "_Marked", as_a_table)
    assert drawn == [by_rich_alone(console, block) for block in samples()]
    assert ("\x1b[1m" in drawn[0][0]) == (look != "pipe")


def test_lines_that_fit_are_not_laid_out(monkeypatch):
    monkeypatch.delattr(Text, "wrap")
    assert lines([render(result_of("bash", {"command": "seq 2"}, "1\n2"))])[1:] == [
        "  └ 1",
        "    2",
    ]
