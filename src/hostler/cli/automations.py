"""hostler automations"""

from collections.abc import Iterator
from datetime import datetime
from typing import Annotated

import typer

from hostler.cli import show
from hostler.cli.client import Client, connect
from hostler.cli.lookup import find_session, pick
from hostler.cli.options import DataDirOption, JsonOption, ServerOption, YesOption
from hostler.cli.text import Json, note
from hostler.core.errors import Invalid

AUTOMATIONS = "/openai/v1/agents/automations"

app = show.group("See and manage the schedules of OpenAI's API, and agents' own wakeups.")

Which = Annotated[str, typer.Argument(help="A name, an id, or an id's start.")]

_COLUMNS: show.Columns = {
    "ID": lambda row: row["id"],
    "STATUS": lambda row: row["status"] + (" (failed)" if row["pause_reason"] else ""),
    "SCHEDULE": lambda row: (
        _local(row["run_at"]) if row["type"] == "once" else f"{row['expression']} {row['timezone']}"
    ),
    "SESSION": lambda row: row["target"].get("session_id", "new"),
    "NAME": lambda row: row["name"],
}
_INVOCATION_COLUMNS: show.Columns = {
    "ID": lambda row: row["id"],
    "STATUS": lambda row: row["status"],
    "DUE": lambda row: _local(row["scheduled_at"]) if row["scheduled_at"] else "by hand",
    "SESSION OR ERROR": lambda row: row["error"]["message"] if row["error"] else row["session_id"],
}


@app.command("list")
def list_all(
    as_json: JsonOption = False, data_dir: DataDirOption = None, server: ServerOption = None
) -> None:
    """List automations. This is the default."""
    show.table(list(_each(connect(data_dir, server))), _COLUMNS, as_json, "No automations.")


@app.command("add", hidden=True)
@app.command()
def create(
    name: str,
    session: Annotated[str, typer.Option(help="A session's id, or its start.")],
    message: Annotated[str, typer.Option("--message", "-m", help="What the agent is told.")],
    cron: Annotated[str | None, typer.Option(help="Such as '0 9 * * 1-5'.")] = None,
    timezone: Annotated[str, typer.Option(help="The IANA time zone of --cron.")] = "UTC",
    at: Annotated[str | None, typer.Option(help="Once, such as '2030-01-31 09:00'.")] = None,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Schedule a message to a session. To start new sessions, use `deployments`."""
    if (cron is None) == (at is None):
        raise Invalid("Give either --cron or --at.")
    timing: Json = {"type": "periodic", "expression": cron, "timezone": timezone}
    if at is not None:
        try:
            timing = {"type": "once", "run_at": int(datetime.fromisoformat(at).timestamp())}
        except (ValueError, OverflowError):
            raise Invalid("--at takes a time such as '2030-01-31 09:00'.") from None
    client = connect(data_dir, server)
    target = {"session_id": find_session(client, session)["id"], "instructions": message}
    body = {"name": name, "target": {"type": "existing_session", **target}, **timing}
    show.done(f"Created {name}", client.post(AUTOMATIONS, body), as_json)
    if client.background:
        note(f"Schedules fire only while a server runs: {client.hints.command('serve')}")


@app.command("show")
def show_one(
    automation: Which,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Show an automation."""
    show.details(_find(connect(data_dir, server), automation), as_json)


@app.command()
def run(
    automation: Which,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Invoke it now, even if it is paused, and print its session's id."""
    client = connect(data_dir, server, runs_turns=True)
    made = client.post(f"{AUTOMATIONS}/{_find(client, automation)['id']}/invocations")
    if made["error"]:
        raise Invalid(made["error"]["message"])
    show.done(made["session_id"], made, as_json)


@app.command()
def invocations(
    automation: Which,
    limit: Annotated[int, typer.Option(min=1, max=100)] = 20,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """List its latest invocations."""
    client = connect(data_dir, server)
    found = client.get(f"{AUTOMATIONS}/{_find(client, automation)['id']}/invocations", limit=limit)
    show.table(found["data"], _INVOCATION_COLUMNS, as_json, "No invocations.")


def _add_action(action: str, purpose: str) -> None:
    @app.command(action, help=purpose)
    def act(
        automation: Which,
        as_json: JsonOption = False,
        data_dir: DataDirOption = None,
        server: ServerOption = None,
    ) -> None:
        client = connect(data_dir, server)
        changed = client.post(f"{AUTOMATIONS}/{_find(client, automation)['id']}/{action}")
        show.done(f"{action.capitalize()}d {changed['name']}", changed, as_json)


_add_action("pause", "Stop its schedule. Missed times are not made up.")
_add_action("resume", "Go on with its schedule.")


@app.command()
def delete(
    automation: Which,
    yes: YesOption = False,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Delete an automation and its invocations. Their sessions stay."""
    client = connect(data_dir, server)
    found = _find(client, automation)
    show.confirm(f"Delete the automation {found['name']}?", yes)
    show.done(f"Deleted {found['name']}", client.delete(f"{AUTOMATIONS}/{found['id']}"), as_json)


def _each(client: Client) -> Iterator[Json]:
    answer: Json = {"has_more": True, "last_id": None}
    while answer["has_more"]:
        yield from (answer := client.get(AUTOMATIONS, limit=100, after=answer["last_id"]))["data"]


def _find(client: Client, wanted: str) -> Json:
    return pick(_each(client), wanted, "automation")


def _local(seconds: int) -> str:
    return f"{datetime.fromtimestamp(seconds).astimezone():%F %R %Z}"
