"""hostler sessions threads"""

from hostler.cli import show
from hostler.cli.client import Client, connect
from hostler.cli.history import LatestArgument
from hostler.cli.lookup import SESSIONS, find_session, pick
from hostler.cli.options import DataDirOption, JsonOption, ServerOption
from hostler.cli.text import Json, cost, count, duration, tokens

_COLUMNS: show.Columns = {
    "ID": lambda row: row["id"],  # threads that start together differ only in the end of theirs
    "STATUS": lambda row: (row["status"] == "idle" and row["reason"]) or row["status"],
    "TIME": lambda row: duration(row["active_seconds"]),
    "COST": lambda row: cost(row["usage"]),
    "TOKENS": lambda row: count(tokens(row["usage"])),
    "STEP": lambda row: row["step"],
    "AGENT": lambda row: row["name"],
}


def threads(
    session: LatestArgument = None,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """List a session's threads, oldest first."""
    client = connect(data_dir, server)
    show.table(_threads(client, find_session(client, session)), _COLUMNS, as_json, "")


def find_thread(client: Client, session: Json, wanted: str) -> Json:
    """By its step, its agent's name, or its id or the start of that."""
    rows = _threads(client, session)
    steps = [row for row in rows if row["step"] == wanted]
    return steps[0] if steps else pick(rows, wanted.removeprefix("sthr_"), "thread")


def _threads(client: Client, session: Json) -> list[Json]:
    return list(client.each(f"{SESSIONS}/{session['id']}/threads"))
