"""hostler notes"""

import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from hostler.cli import show
from hostler.cli.client import Client, connect
from hostler.cli.lookup import SESSIONS, find_session
from hostler.cli.notes import syncing
from hostler.cli.notes.merge import Missing
from hostler.cli.options import DataDirOption, JsonOption, ServerOption
from hostler.cli.text import Json, note
from hostler.core.errors import Conflict, Invalid, Unavailable

app = typer.Typer(
    help="Follow the links between notes, and keep a folder of them in step with a memory store.",
    no_args_is_help=True,
)

Source = Annotated[
    str, typer.Argument(help="A memory store's name or id, or a session's id (sesn_...).")
]
_NOTE_HELP = "A path, a name or an alias."
_LINKS: show.Columns = {
    "FROM": lambda row: f"{row['source']}:{row['line']}",
    "LINK": lambda row: row["name"] + (f"#{row['anchor']}" if row["anchor"] else ""),
    "STATUS": lambda row: row["status"].replace("_", " "),
    "TO": lambda row: " or ".join(dict.fromkeys([row["target"] or "", *row["candidates"]])),
}
_NOTES: show.Columns = {
    "PATH": lambda row: row["path"],
    "TITLE": lambda row: row["title"],
    "LINKS TO": lambda row: ", ".join(row["links_to"]),
}


@app.command()
def sync(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A vault, or any folder.")],
    store: Annotated[
        str | None,
        typer.Option(help="A name or id. By default the last one used, or one named as DIR is."),
    ] = None,
    watch: Annotated[bool, typer.Option("--watch", help="Go on until Ctrl-C.")] = False,
    interval: Annotated[
        float, typer.Option(min=0.1, max=86400, help="Seconds between syncs, with --watch.")
    ] = 2,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what it would do.")] = False,
    missing: Annotated[
        Missing | None,
        typer.Option(help="What to do with notes that are gone from DIR, however many."),
    ] = None,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Keep a folder of notes and a memory store in step, both ways."""
    if watch and dry_run:
        raise Invalid("Give --watch or --dry-run, not both.")
    client = connect(data_dir, server)
    report = syncing.sync(client, folder, store, dry=dry_run, missing=missing)
    _tell(report, as_json, [])
    if watch:
        _watch(partial(syncing.sync, client, folder, None, again=True), report, interval, as_json)
    raise typer.Exit(1 if report.problems() else 0)


@app.command()
def graph(
    source: Source,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """List the notes, each with those that it links to."""
    rows = _rows(connect(data_dir, server), source, "")
    show.table(rows, _NOTES, as_json, "No notes.")
    for row in rows:
        if row["problem"]:
            note(f"{row['path']}: {row['problem']}")


@app.command()
def links(
    source: Source,
    name: Annotated[str | None, typer.Argument(metavar="[NOTE]", help=_NOTE_HELP)] = None,
    problems: Annotated[
        bool, typer.Option("--problems", help="Only those that are ambiguous or lead nowhere.")
    ] = False,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """List the links in a note, or in all of them."""
    rows = _rows(connect(data_dir, server), source, "/links", note=name, problems=problems)
    show.table(rows, _LINKS, as_json, "No problems." if problems else "No links.")


@app.command()
def backlinks(
    source: Source,
    name: Annotated[str, typer.Argument(metavar="NOTE", help=_NOTE_HELP)],
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """List the links to a note."""
    rows = _rows(connect(data_dir, server), source, "/backlinks", note=name)
    show.table(rows, _LINKS, as_json, "Nothing links to it.")


def _rows(client: Client, source: str, route: str, **query: object) -> list[Json]:
    from hostler.cli.memory import find_store

    if source.startswith("sesn_"):
        place = f"{SESSIONS}/{find_session(client, source)['id']}"
    else:
        place = f"/v1/oma/memory_stores/{find_store(client, source)}"
    return list(client.each(f"{place}/notes{route}", **query))


def _tell(report: syncing.Report, as_json: bool, told: list[str]) -> None:
    if as_json:
        print(json.dumps(msgspec.to_builtins(report)), flush=True)
    else:
        report.show()
    for line in sorted({*report.problems()} - {*told}):
        note(line)


def _watch(
    again: Callable[[], syncing.Report], last: syncing.Report, seconds: float, as_json: bool
) -> None:
    while True:
        time.sleep(seconds)
        try:
            report = again()
        except (Unavailable, Conflict) as error:
            note(f"{error.message} Trying again.")
            continue
        if report.steps or report.problems() != last.problems():
            _tell(report, as_json, last.problems())
        last = report
