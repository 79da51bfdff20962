"""hostler memory dream, and hostler memory dreams"""

import time
from itertools import islice
from typing import Annotated

import typer

from hostler.cli import lookup, show
from hostler.cli.client import Client, connect
from hostler.cli.options import AllOption, DataDirOption, JsonOption, ServerOption
from hostler.cli.text import Json, ago, note, short_id
from hostler.core.errors import HostlerError, Invalid

DREAMS = "/v1/dreams"
LATEST = 20
POLL_SECONDS = 0.25

_COLUMNS: show.Columns = {
    "ID": lambda row: short_id(row["id"]),
    "STATUS": lambda row: row["status"],
    "STARTED": lambda row: ago(row["created_at"]),
    "OUTPUT": lambda row: row["outputs"] and row["outputs"][0]["memory_store_id"],
    "ERROR": lambda row: row["error"] and row["error"]["message"],
}


def dream(
    store: Annotated[str, typer.Argument(help="A store's name or id.")],
    sessions: Annotated[
        list[str] | None, typer.Argument(help=f"Default: the last {LATEST} that had the store.")
    ] = None,
    model: Annotated[
        str | None, typer.Option("--model", "-m", help="Default: the first in `hostler models`.")
    ] = None,
    instructions: Annotated[str | None, typer.Option(help="What to look for or keep.")] = None,
    in_place: Annotated[
        bool, typer.Option("--in-place", help="Change the store itself, and make no new one.")
    ] = False,
    wait: Annotated[bool, typer.Option(help="Until it ends. Ctrl-C then cancels it.")] = True,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Rewrite a store from past sessions, into a new store."""
    from hostler.cli.memory import find_store

    client = connect(data_dir, server, runs_turns=True)
    store_id = find_store(client, store)
    named = [lookup.find_session(client, one)["id"] for one in sessions or ()]
    session_ids = sorted(set(named)) or _latest(client, store_id)
    model = model or lookup.default_model(lookup.model_ids(client), lookup.cards_by_model(client))
    if model is None:
        raise Invalid(f"There is no model to dream with. See: {client.hints.command('models')}")
    source = {"memory_store_id": store_id}
    inputs = [{"type": "memory_store", **source}, {"type": "sessions", "session_ids": session_ids}]
    target = {"type": "update_existing", **source} if in_place else None
    body = {"inputs": inputs, "model": model, "instructions": instructions}
    job = client.post(DREAMS, body | {"output_behavior": target})
    if not wait:
        return show.done(f"Started {job['id']}", job, as_json)
    if (job := _wait(client, job))["status"] != "completed":
        if as_json:
            show.as_json(job)
        why = f"failed: {job['error']['message']}" if job["error"] else "was canceled."
        raise HostlerError(f"The dream {why}")
    return show.done(f"The result is in {job['outputs'][0]['memory_store_id']}", job, as_json)


def dreams(
    cancel: Annotated[str | None, typer.Option(metavar="ID", help="Stop this one.")] = None,
    archive: Annotated[str | None, typer.Option(metavar="ID", help="Hide this one.")] = None,
    archived: AllOption = False,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """List dreams, or cancel or archive one."""
    client = connect(data_dir, server)
    for verb, past, wanted in (("cancel", "Canceled", cancel), ("archive", "Archived", archive)):
        if wanted:
            found = lookup.pick(client.each(DREAMS, include_archived=True), wanted, "dream")["id"]
            show.done(f"{past} {found}", client.post(f"{DREAMS}/{found}/{verb}"), as_json)
    if not (cancel or archive):
        rows = list(client.each(DREAMS, include_archived=archived))
        show.table(rows, _COLUMNS, as_json, "No dreams.")


def _latest(client: Client, store_id: str) -> list[str]:
    had_it = client.each(lookup.SESSIONS, memory_store_id=store_id, include_archived=True)
    others = (one["id"] for one in had_it if "dream_id" not in one["metadata"])
    if not (found := list(islice(others, LATEST))):
        raise Invalid("No session has had this store. Name the sessions to read.")
    return found


def _wait(client: Client, job: Json) -> Json:
    address, told = f"{DREAMS}/{job['id']}", False
    try:
        while not job["ended_at"]:
            time.sleep(POLL_SECONDS)
            if (job := client.get(address))["session_id"] and not told:
                told = True
                note(f"Dreaming in the session {job['session_id']}")
    except KeyboardInterrupt:
        client.post(f"{address}/cancel")
        raise
    return job
