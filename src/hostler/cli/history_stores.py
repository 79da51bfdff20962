"""hostler history-stores"""

from typing import Annotated

import typer

from hostler.cli import show
from hostler.cli.client import connect
from hostler.cli.lookup import pick
from hostler.cli.options import DataDirOption, JsonOption, ServerOption, YesOption
from hostler.cli.text import ago, clean, note, one_line, short_id

STORES = "/v1/oma/history_stores"

app = show.group("Search what the sessions in a history store said.")

StoreArgument = Annotated[str, typer.Argument(help="A name, an id, or an id's start.")]
_COLUMNS: show.Columns = {
    "ID": lambda row: short_id(row["id"]),
    "CREATED": lambda row: ago(row["created_at"]),
    "NAME": lambda row: row["name"] or "",
}


@app.command("list")
def list_all(
    as_json: JsonOption = False, data_dir: DataDirOption = None, server: ServerOption = None
) -> None:
    """List history stores. This is the default."""
    client = connect(data_dir, server)
    empty = f"No history stores. Make one: {client.hints.command('history-stores create NAME')}"
    show.table(list(client.each(STORES)), _COLUMNS, as_json, empty)


@app.command()
def create(
    name: str,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Make a store, and print its id for an agent's `history` tool."""
    store = connect(data_dir, server).post(STORES, {"name": name})
    show.done(store["id"], store, as_json)


@app.command()
def search(
    store: StoreArgument,
    query: Annotated[list[str], typer.Argument(help="Key words.")],
    limit: Annotated[int, typer.Option("--limit", "-n")] = 5,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Find the messages that best match a query."""
    client = connect(data_dir, server)
    store_id = pick(client.each(STORES), store, "history store")["id"]
    found = client.get(f"{STORES}/{store_id}/search", query=" ".join(query), limit=limit)
    if as_json:
        return show.as_json(found)
    for hit in found["data"]:
        about = f"{hit['session_id']}  {hit['role']}, {ago(hit['at'])}"
        print(clean(f"{about}\n  {one_line(hit['text'], 1000)}"))
    for warning in found["warnings"] + ([] if found["data"] else ["No message matches."]):
        note(warning)
    return None


@app.command()
def delete(
    store: StoreArgument,
    yes: YesOption = False,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Delete a store. Its sessions stay."""
    client = connect(data_dir, server)
    found = pick(client.each(STORES), store, "history store")
    name = found["name"] or found["id"]
    show.confirm(f"Delete the history store {name}?", yes)
    show.done(f"Deleted {name}", client.delete(f"{STORES}/{found['id']}"), as_json)
