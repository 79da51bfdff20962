"""hostler sessions"""

import heapq
import re
from collections.abc import Iterable
from functools import partial
from itertools import islice
from typing import Annotated

import typer

from hostler.cli import history, show
from hostler.cli.client import connect
from hostler.cli.history import LatestArgument as LatestArgument
from hostler.cli.history import SessionArgument as SessionArgument
from hostler.cli.lookup import SESSIONS, find_agent, find_session
from hostler.cli.options import AllOption, DataDirOption, JsonOption, ServerOption, YesOption
from hostler.cli.overview import SinceOption, moment
from hostler.cli.recorded import to_case, to_script
from hostler.cli.text import (
    PLAN_MARKS,
    Json,
    ago,
    cost,
    count,
    dotted,
    duration,
    short_id,
    spending,
    step_line,
    tokens,
)
from hostler.cli.threads import find_thread, threads
from hostler.cli.traces import timeline, trace
from hostler.cli.watch.follower import outcome_of, title_of
from hostler.core.errors import Invalid

app = show.group("List, inspect, fork, rewind, move and remove sessions.")

ThreadOption = Annotated[
    str | None, typer.Option(help="Only this thread: its id, its agent's name or its step.")
]


def _status(session: Json) -> str:
    if session["archived_at"]:
        return "archived"
    if session.get("queued") and session["status"] == "retrying":
        return "queued"
    return "over budget" if session["over_budget"] else outcome_of(session)


_COLUMNS: show.Columns = {
    "ID": lambda row: short_id(row["id"]),
    "STATUS": _status,
    "UPDATED": lambda row: ago(row["updated_at"]),
    "COST": lambda row: cost(row["usage"]),
    "TOKENS": lambda row: count(tokens(row["usage"])),
    "AGENT": lambda row: row["agent"]["spec"]["name"] or row["agent"]["spec"]["model"]["id"],
    "TITLE": lambda row: row["title"] or row.get("first_message"),
}


@app.command("list")
def list_all(
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, help="How many.")] = 30,
    search: Annotated[
        str | None, typer.Option("--search", "-s", help="Words of the title, first message or id.")
    ] = None,
    status: Annotated[
        list[str] | None, typer.Option(help="idle, running, retrying or waiting. Repeatable.")
    ] = None,
    agent: Annotated[str | None, typer.Option(help="A saved agent's name or id.")] = None,
    model: Annotated[str | None, typer.Option(help="A name from `hostler models`.")] = None,
    since: SinceOption = None,
    failed: Annotated[bool, typer.Option("--failed", help="Their last turn failed.")] = False,
    needs_you: Annotated[bool, typer.Option("--needs-you", help="They wait for a person.")] = False,
    archived: AllOption = False,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """List sessions, newest first. This is the default."""
    client = connect(data_dir, server)
    filters = {"search": search, "statuses": status, "model": model, "failed": failed}
    filters |= {"needs_person": needs_you, "created_at[gte]": since and moment(since)}
    filters["agent_id"] = agent and find_agent(client, agent)["id"]
    only = {name: value for name, value in filters.items() if value}
    rows = list(islice(client.each(SESSIONS, include_archived=archived, **only), limit))
    none = f"No sessions. Start one: {client.hints.command('run')}"
    show.table(rows, _COLUMNS, as_json, "No session matches." if only else none)


@app.command("show")
def show_one(
    session: LatestArgument = None,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Show where a session stands."""
    found = find_session(client := connect(data_dir, server), session)
    outcomes = client.get(f"{SESSIONS}/{found['id']}/outcomes")["data"]
    summary = {
        "id": found["id"],
        "title": found["title"],
        "status": _COLUMNS["STATUS"](found),
        "phase": found["phase"],
        "agent": found["agent"]["spec"]["name"],
        "model": found["agent"]["spec"]["model"]["id"],
        "policy": (policy := found["agent"]["policy"]) and f"{policy['name']}@{policy['version']}",
        "environment": found["environment"] and found["environment"]["name"],
        "forked from": found["forked_from"] and found["forked_from"]["session_id"],
        "created": ago(found["created_at"]),
        "updated": ago(found["updated_at"]),
        "spent": dotted(duration(found["active_seconds"]), *spending(found["usage"])),
        "budget": found["budget_usd"] and f"${found['budget_usd']:g}",
        "outcomes": [f"{each['result']}: {title_of(each['description'])}" for each in outcomes],
        "context": _context(found["context"]),
        "plan": [f"{PLAN_MARKS[each['status']]} {step_line(each)}" for each in found["plan"]],
        "threads": [
            f"{each['name']}: {each['reason'] or each['status']}" for each in found["threads"]
        ],
        "jobs": found["jobs"],
        "allowed commands": found["allowed_commands"],
        "metadata": found["metadata"],
    }
    show.details(found if as_json else summary, as_json)


def _context(figures: Json) -> Json | None:
    if not (figures["window"] or figures["prompt_tokens"]):
        return None
    form = "{tokens:,} tokens" + (", {share:.1%}" if figures["window"] else "")
    windows = {name: figures[name] for name in ("window", "requested_window", "received_window")}
    parts = {"prompt": figures | {"tokens": figures["prompt_tokens"]}} | figures["parts"]
    return {
        **{name.replace("_", " "): f"{size:,} tokens" for name, size in windows.items() if size},
        **{name: form.format_map(each) for name, each in parts.items()},
        "cache hits": f"{figures['cache_hit_rate']:.0%}",
        "compactions": figures["compactions"],
    }


@app.command()
def model(
    session: SessionArgument,
    name: Annotated[str, typer.Argument(help="A name from `hostler models`.")],
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Switch a session's model from its next call on, even in mid-turn."""
    client = connect(data_dir, server)
    changed = client.post(f"{SESSIONS}/{find_session(client, session)['id']}", {"model": name})
    show.done(f"{changed['id']} goes on with {name}", changed, as_json)


@app.command()
def budget(
    session: SessionArgument,
    amount: Annotated[str, typer.Argument(metavar="USD", help="For the whole session, or none.")],
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Change or remove a session's budget. Work that it has paused goes on."""
    if not re.fullmatch(r"none|\$?([0-9]{1,10}(\.[0-9]*)?|\.[0-9]+)", amount := amount.lower()):
        raise typer.BadParameter("Give US dollars, such as 2.50, or none.")
    usd = None if amount == "none" else float(amount.removeprefix("$"))
    client = connect(data_dir, server, runs_turns=True)
    changed = client.post(f"{SESSIONS}/{find_session(client, session)['id']}", {"budget_usd": usd})
    has = f"a budget of ${usd:g}" if usd else "no budget"
    show.done(f"{changed['id']} has {has}", changed, as_json)


@app.command()
def log(
    session: LatestArgument = None,
    thread: ThreadOption = None,
    errors: Annotated[bool, typer.Option("--errors", help="Only what went wrong.")] = False,
    full: Annotated[bool, typer.Option("--full", help="Shorten no call and no result.")] = False,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Print all that has happened in a session."""
    client = connect(data_dir, server)
    found = find_session(client, session)
    only = {"thread": find_thread(client, found, thread)["id"]} if thread else {}
    read = partial(client.each, f"{SESSIONS}/{found['id']}/events", limit=1000, **only)
    records: Iterable[Json] = read(errors="true" if errors else None)
    if as_json:
        show.as_json(list(records))
        return
    if errors:  # a failed result is drawn with its call
        records = heapq.merge(read(type="tool_call"), records, key=lambda record: record["seq"])
    from hostler.cli.watch.blocks import draw, new_console
    from hostler.cli.watch.follower import Follower
    from hostler.cli.watch.render import render

    console, follower = new_console(stderr=False), Follower(client, found, replay=True)
    for record in filter(None, map(follower.take, records)):
        if block := render(record, alone=bool(only), full=full):
            print("\n".join(draw(console, block)), end="\n\n")


@app.command()
def interrupt(
    session: SessionArgument,
    thread: ThreadOption = None,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Stop a session's turn. A message can start it again."""
    client = connect(data_dir, server)
    found = find_session(client, session)
    target = find_thread(client, found, thread) if thread else found
    event = {"type": "interrupt"} | ({"thread": target["id"]} if thread else {})
    sent = client.post(f"{SESSIONS}/{found['id']}/events", {"events": [event]})
    if not sent["data"]:
        raise Invalid("The session is paused at its budget. To give up that work, rewind it.")
    word = "Already idle:" if target["status"] == "idle" else "Interrupted"
    show.done(f"{word} {target['id']}", sent, as_json)


@app.command()
def archive(
    session: SessionArgument,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Make a session read-only, for good, and hide it from the list."""
    client = connect(data_dir, server)
    archived = client.post(f"{SESSIONS}/{find_session(client, session)['id']}/archive")
    show.done(f"Archived {archived['id']}", archived, as_json)


@app.command()
def delete(
    session: SessionArgument,
    yes: YesOption = False,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Delete a session with its log and its files."""
    client = connect(data_dir, server)
    found = find_session(client, session)["id"]
    show.confirm(f"Delete {found} with its log and its files?", yes)
    show.done(f"Deleted {found}", client.delete(f"{SESSIONS}/{found}"), as_json)


app.command()(threads)
app.command()(timeline)
app.command()(trace)
app.command()(to_case)
app.command()(to_script)
for command in ("turns", "fork", "rewind", "export", "import_", "erase"):
    app.command(command.rstrip("_"))(getattr(history, command))
