"""hostler keys"""

from typing import Annotated, Literal

import typer

from hostler.cli import show
from hostler.cli.client import connect
from hostler.cli.lookup import KEYS, pick
from hostler.cli.options import DataDirOption, JsonOption, ServerOption, YesOption
from hostler.cli.text import ago, note, short_id

app = show.group("List, create and delete Hostler's API keys. For a provider's key, see `models`.")

_COLUMNS: show.Columns = {
    "ID": lambda row: short_id(row["id"]),
    "ROLE": lambda row: row["role"],
    "KEY": lambda row: f"…{row['key_preview']}",
    "CREATED": lambda row: ago(row["created_at"]),
    "NAME": lambda row: row["name"],
}


@app.command("list")
def list_all(
    as_json: JsonOption = False, data_dir: DataDirOption = None, server: ServerOption = None
) -> None:
    """List keys, apart from the server's own admin key. This is the default."""
    client = connect(data_dir, server)
    empty = f"No keys but the admin key. Make one: {client.hints.command('keys create NAME')}"
    show.table(list(client.each(KEYS)), _COLUMNS, as_json, empty)


@app.command("add", hidden=True)
@app.command()
def create(
    name: str,
    role: Literal["viewer", "member", "admin"] = "member",
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Make a key and print it, this once."""
    key = connect(data_dir, server).post(KEYS, {"name": name, "role": role})
    show.done(key["key"], key, as_json)
    note(f"Created the {role} key {name}. Keep it now: it is not shown again.")


@app.command()
def delete(
    key: Annotated[str, typer.Argument(help="A name, an id, or an id's start.")],
    yes: YesOption = False,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Revoke a key."""
    client = connect(data_dir, server)
    found = pick(client.each(KEYS), key, "key")
    show.confirm(f"Revoke the key {found['name']}?", yes)
    show.done(f"Revoked {found['name']}", client.delete(f"{KEYS}/{found['id']}"), as_json)
