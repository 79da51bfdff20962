"""hostler changes"""

import json
import sys
from pathlib import Path
from typing import Annotated

import typer

from hostler.cli import lookup
from hostler.cli.client import connect
from hostler.cli.options import DataDirOption, JsonOption, ServerOption
from hostler.cli.text import clean, note
from hostler.cli.workspace import report
from hostler.cli.workspace.folder import Folder, existing
from hostler.settings import load_settings


def changes(
    session: Annotated[
        str | None, typer.Argument(help="An id or its start. Default: the latest run's.")
    ] = None,
    diff: Annotated[bool, typer.Option("--diff", help="Show the changed lines.")] = False,
    patch: Annotated[bool, typer.Option("--patch", help="Print a patch for `git apply`.")] = False,
    apply: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Make the same changes in this folder.")
    ] = None,
    turn: Annotated[str | None, typer.Option(metavar="ID", help="Only this turn's.")] = None,
    path: Annotated[str | None, typer.Option(help="Only this folder's or file's.")] = None,
    ignored: Annotated[
        bool, typer.Option("--ignored", help="Include ignored files, caches and .git.")
    ] = False,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Show what a session changed in its workspace, or apply that to a folder."""
    if apply and (diff or patch or turn or path or ignored or as_json):
        raise typer.BadParameter("--apply takes all the changes. For a part, use --patch.")
    if patch and (diff or as_json):
        raise typer.BadParameter("--patch goes with neither --diff nor --json.")
    target = apply and existing(apply)
    client = connect(data_dir, server)
    session_id = lookup.find_session(client, session)["id"]
    if target:
        folder = Folder(client, session_id, target, load_settings(data_dir=data_dir).data_dir)
        folder.apply(*folder.pending(diffs=False, limit=1))
        return
    address = f"{lookup.SESSIONS}/{session_id}/changes"
    scope = {"turn": turn, "under": path, "ignored": ignored}
    if patch:
        chunks = client.download(f"{address}/patch", **scope)
        if sys.stdout.isatty():
            print(clean(b"".join(chunks).decode(errors="replace")), end="")
        else:
            sys.stdout.buffer.writelines(chunks)
        return
    rows, cursor = [], None
    while True:
        page = client.get(address, diffs=diff, limit=1000, page=cursor, **scope)
        if as_json:
            rows += page["data"]
        elif page["data"]:
            each = report.diff_lines if diff else lambda change: [report.file_line(change)]
            report.show([line for change in page["data"] for line in each(change)], sys.stdout)
        if not (cursor := page["next_page"]):
            break
    if as_json:
        print(json.dumps({"totals": page["totals"], "data": rows}))
    else:
        note(report.total_line(page["totals"]) if page["totals"]["files"] else "Nothing changed.")
