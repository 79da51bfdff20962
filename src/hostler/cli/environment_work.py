"""hostler environments keys, and hostler environments work"""

from typing import Annotated

import typer

from hostler.cli import lookup, show
from hostler.cli.client import Client, connect
from hostler.cli.lookup import ENVIRONMENTS
from hostler.cli.options import DataDirOption, JsonOption, ServerOption, YesOption
from hostler.cli.text import ago, note, short_id

keys = typer.Typer(help="List, create and revoke the keys of workers.", no_args_is_help=True)
EnvironmentArgument = Annotated[str, typer.Argument(help="A name, an id, or an id's start.")]

_KEY_COLUMNS: show.Columns = {
    "ID": lambda row: short_id(row["id"]),
    "KEY": lambda row: f"…{row['key_preview']}",
    "CREATED": lambda row: ago(row["created_at"]),
    "NAME": lambda row: row["name"],
}
_WORK_COLUMNS: show.Columns = {
    "SESSION": lambda row: short_id(row["id"]),
    "STATE": lambda row: row["state"],
    "HEARTBEAT": lambda row: ago(at) if (at := row["latest_heartbeat_at"]) else "",
}


@keys.command("list")
def list_keys(
    environment: EnvironmentArgument,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """List a self-hosted environment's keys."""
    client = connect(data_dir, server)
    show.table(list(client.each(_keys_of(client, environment))), _KEY_COLUMNS, as_json, "No keys.")


@keys.command()
def create(
    environment: EnvironmentArgument,
    name: str = "worker",
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Make a key for its workers and print it, this once."""
    client = connect(data_dir, server)
    key = client.post(_keys_of(client, environment), {"name": name})
    show.done(key["key"], key, as_json)
    note("Keep it now: it is not shown again. Give it to a worker as HOSTLER_ENVIRONMENT_KEY.")


@keys.command("delete", hidden=True)
@keys.command()
def revoke(
    environment: EnvironmentArgument,
    key: Annotated[str, typer.Argument(help="A name, an id, or an id's start.")],
    yes: YesOption = False,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Revoke a key, and the tokens of the work that was taken with it."""
    client = connect(data_dir, server)
    found = lookup.pick(client.each(path := _keys_of(client, environment)), key, "key")
    show.confirm(f"Revoke the key {found['name']}?", yes)
    show.done(f"Revoked {found['name']}", client.delete(f"{path}/{found['id']}"), as_json)


def work(
    environment: EnvironmentArgument,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Show which sessions of a self-hosted environment have a worker, or wait for one."""
    client = connect(data_dir, server)
    path = f"{ENVIRONMENTS}/{_id_of(client, environment)}/work"
    rows = [row for row in client.each(path) if row["state"] != "stopped"]
    show.table(rows, _WORK_COLUMNS, as_json, "No session needs a worker.")
    note(f"Workers heard from in the last 30 s: {client.get(f'{path}/stats')['workers_polling']}")


def _id_of(client: Client, wanted: str) -> str:
    found = lookup.pick(client.each(ENVIRONMENTS, include_archived=True), wanted, "environment")
    return str(found["id"])


def _keys_of(client: Client, wanted: str) -> str:
    return f"/v1/oma/environments/{_id_of(client, wanted)}/keys"
