"""hostler sessions trace"""

import json

import typer

from hostler.cli.client import connect
from hostler.cli.history import LatestArgument
from hostler.cli.lookup import SESSIONS, find_session
from hostler.cli.options import DataDirOption, ServerOption
from hostler.cli.text import note


def trace(
    session: LatestArgument = None, data_dir: DataDirOption = None, server: ServerOption = None
) -> None:
    """Print each turn that has ended as an OpenTelemetry trace, in a line of OTLP JSON."""
    client = connect(data_dir, server)
    seen = left_out = False
    for turn in client.each(f"{SESSIONS}/{find_session(client, session)['id']}/traces"):
        seen = True
        if turn["otlp"]:
            print(json.dumps(turn["otlp"], separators=(",", ":")))
        else:
            left_out = True
            note(f"The trace of the turn {turn['turn']} is too large, and is left out.")
    if not seen:
        note("No turn of the session has ended.")
    if left_out:
        raise typer.Exit(1)
