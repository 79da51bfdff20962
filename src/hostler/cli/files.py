"""hostler files"""

import os
from collections.abc import Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import typer

from hostler.cli import show
from hostler.cli.bytes import reading, save
from hostler.cli.client import Client, connect
from hostler.cli.lookup import find_session, pick
from hostler.cli.options import DataDirOption, JsonOption, ServerOption, YesOption
from hostler.cli.text import Json, ago, count, note, one_line, short_id
from hostler.core.errors import Invalid

app = show.group("Upload files, and list and download the outputs of sessions.")

FILES = "/v1/files"
FileArgument = Annotated[str, typer.Argument(help="A name, an id, or an id's start.")]
SessionOption = Annotated[
    str | None, typer.Option("--session", "-s", metavar="ID", help="Only this session's outputs.")
]

_COLUMNS: show.Columns = {
    "ID": lambda row: row["id"][:18],  # a turn's outputs are made within a millisecond
    "SIZE": lambda row: f"{count(row['size_bytes'])}B",
    "CREATED": lambda row: ago(row["created_at"]),
    "SESSION": lambda row: row["scope"] and short_id(row["scope"]["id"]),
    "NAME": lambda row: row["filename"],
}


@app.command("list")
def list_all(
    session: SessionOption = None,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, help="How many.")] = 100,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """List uploads and outputs, newest first. This is the default."""
    client = connect(data_dir, server)
    rows = list(islice(client.each(FILES, scope_id=_scope(client, session)), limit))
    empty = f"No files. Upload one: {client.hints.command('files upload FILE')}"
    show.table(rows, _COLUMNS, as_json, "It has no outputs." if session else empty)


@app.command()
def upload(
    paths: Annotated[list[Path], typer.Argument(metavar="FILE...", help="`-` is standard input.")],
    expires_in: Annotated[
        int | None, typer.Option(metavar="SECONDS", help="From an hour to 90 days.")
    ] = None,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Upload files, and print their ids."""
    client = connect(data_dir, server)
    uploaded = []
    for path in paths:
        uploaded.append(upload_file(client, path, expires_in))
        if not as_json:
            print(uploaded[-1]["id"], flush=True)
    if as_json:
        show.as_json(uploaded)


@app.command()
def download(
    file: Annotated[
        str | None, typer.Argument(help="A name, an id, or an id's start. Default: all outputs.")
    ] = None,
    session: Annotated[
        str | None,
        typer.Option("--session", "-s", metavar="ID", help="Default for all: the latest run's."),
    ] = None,
    to: Annotated[
        Path, typer.Option("--to", "-o", metavar="DIR", help="`-` prints one file.")
    ] = Path(),
    force: Annotated[bool, typer.Option("--force", help="Replace files that exist.")] = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Save one output, or all of a session's, in a folder."""
    client = connect(data_dir, server)
    if file is not None:
        rows = [_find(client, file, session)]
    elif str(to) == "-":
        raise Invalid("Name the file to print.")
    elif not (rows := outputs_of(client, find_session(client, session)["id"])):
        raise Invalid("The session has no outputs. Agents leave them in /mnt/session/outputs.")
    if file is None and any(map(_is_gits, rows)):
        rows = [row for row in rows if not _is_gits(row)]
        note("Files in .git folders are left out, since git would run what they say.")
    targets = [to if str(to) == "-" else _place(to, row, force) for row in rows]
    for row, target in zip(rows, targets, strict=True):
        chunks = client.download(f"{FILES}/{quote(row['id'], safe='')}/content")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise Invalid(f"Cannot make the folder {target.parent} ({error.strerror}).") from None
        save(chunks, target)
        if str(to) != "-":
            note(f"Saved {one_line(str(target), 1000)}")


@app.command()
def delete(
    file: FileArgument,
    session: SessionOption = None,
    yes: YesOption = False,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Delete an upload, or take an output off the list."""
    client = connect(data_dir, server)
    found = _find(client, file, session)
    name = one_line(found["filename"])
    show.confirm(f"Delete {name}?", yes)
    show.done(f"Deleted {name}", client.delete(f"{FILES}/{found['id']}"), as_json)


def upload_file(client: Client, path: Path, expires_in: int | None = None) -> Json:
    boundary = os.urandom(16).hex()
    name = os.fsencode("" if str(path) == "-" else path.name).decode(errors="replace")
    name = one_line(name, 255).replace("\\", "_").replace('"', r"\"")
    opening = f"--{boundary}\r\nContent-Disposition: form-data; name="
    head = "" if expires_in is None else f'{opening}"expires_in_seconds"\r\n\r\n{expires_in}\r\n'
    before = f'{head}{opening}"file"; filename="{name}"\r\n\r\n'.encode()
    after = f"\r\n--{boundary}--\r\n".encode()
    with reading(path) as (chunks, size):
        return client.upload(
            FILES,
            chain([before], chunks, [after]),
            len(before) + size + len(after),
            f"multipart/form-data; boundary={boundary}",
        )


def resources_for(client: Client, paths: Sequence[Path], repositories: Sequence[str]) -> list[Json]:
    """For a new session. A repository is URL or URL#BRANCH, and its token is HOSTLER_GIT_TOKEN."""
    token = os.environ.get("HOSTLER_GIT_TOKEN")
    if token and len({url.partition("//")[2].partition("/")[0] for url in repositories}) > 1:
        raise Invalid("HOSTLER_GIT_TOKEN would go to several hosts. Name repositories on one.")
    resources: list[Json] = []
    for path in paths:
        # The session takes its own copy, so the upload need not last.
        file = upload_file(client, path, expires_in=3600)
        resources.append({"type": "file", "file_id": file["id"], "path": file["filename"]})
    for url, _, branch in (each.partition("#") for each in repositories):
        resources.append(
            {"type": "repository", "url": url, "branch": branch or None, "token": token}
        )
    return resources


def outputs_of(client: Client, session_id: str) -> list[Json]:
    return sorted(client.each(FILES, scope_id=session_id), key=lambda row: row["filename"])


def _scope(client: Client, session: str | None) -> str | None:
    return None if session is None else str(find_session(client, session)["id"])


def _find(client: Client, wanted: str, session: str | None) -> Json:
    if wanted.startswith("file_") and len(wanted) == len("file_") + 24:
        return client.get(f"{FILES}/{quote(wanted, safe='')}")
    return pick(client.each(FILES, scope_id=_scope(client, session)), wanted, "file", "filename")


def _is_gits(row: Json) -> bool:
    return ".git" in row["filename"].lower().split("/")


def _place(folder: Path, row: Json, force: bool) -> Path:
    """An agent chose the name, so it may lead through no symlink and into no git folder."""
    name = row["filename"]
    target, parts = folder, name.split("/")
    if "\0" in name or {"", ".", ".."} & set(parts) or _is_gits(row):
        raise Invalid(f"{name!r} is not safe to save in {folder}. Print it with `--to -`.")
    for part in parts:
        if os.path.islink(target := target / part):
            raise Invalid(f"{target} is a symlink, so {name!r} is not saved there. Use --to.")
    if os.path.lexists(target) and not force:
        raise Invalid(f"{target} exists already. Use --force to replace it, or --to.")
    return target
