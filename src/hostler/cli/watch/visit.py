"""One visit to a session: choose how to follow it, and report how it went."""

import contextlib
import json
import sys
from dataclasses import dataclass
from typing import TextIO

from hostler.cli import lookup
from hostler.cli.client import Client
from hostler.cli.text import Json, clean, note, one_line, short_id
from hostler.cli.watch.follower import Follower
from hostler.cli.watch.results import Results
from hostler.core.errors import NotFound


@dataclass(frozen=True)
class Output:
    keyboard: TextIO | None
    as_json: bool = False
    events: bool = False
    wait: bool = False  # for background jobs, as a person at a terminal always does

    @property
    def interactive(self) -> bool:
        return self.keyboard is not None and not (self.as_json or self.events)


def visit(
    follower: Follower,
    output: Output,
    text: str = "",
    *,
    results: Results | None = None,
    can_return: bool = True,
) -> int:
    """Send `text`, once Ctrl-C can stop it, or else converse. Returns the exit status."""
    stay = not (text or follower.session["archived_at"])
    if output.keyboard and output.interactive:
        from hostler.cli.watch.interactive import Interactive

        Interactive(follower, output.keyboard, stay=stay).run(text)
    else:
        from hostler.cli.watch.plain import Plain

        Plain(follower, events=output.events, wait=output.wait).run(text)

    finished = follower.outcome not in ("running", "waiting")
    as_json, on_screen = output.as_json or output.events, output.interactive and sys.stdout.isatty()
    if finished and follower.answer and not (as_json or on_screen):
        answer = clean(follower.answer) if sys.stdout.isatty() else follower.answer
        print(answer.removesuffix("\n"), flush=True)
    keyboard = output.keyboard if output.interactive and finished else None
    facts = results.report(follower, keyboard, quiet=as_json) if results else None
    if as_json:
        print_result(follower, facts)
    if follower.resting and follower.session["over_budget"] and not follower.question:
        note(_over_budget(follower.client, follower.session))
    elif not finished and can_return:
        state = "waits for an answer" if follower.resting else "is still running"
        note(f"The session {state}. {way_back(follower.client, follower.session['id'])}")
    elif follower.jobs:
        jobs = "".join(f"  {one_line(command)}\n" for command in follower.jobs.values())
        back = way_back(follower.client, follower.session["id"], wait=not output.interactive)
        note(f"These jobs still run, and the agent goes on when one ends:\n{jobs}{back}")
    elif stay and output.interactive and follower.cursor:
        note(way_back(follower.client, follower.session["id"]))
    if follower.outcome == "failed" and can_return and not follower.session["archived_at"]:
        note(_way_on(follower.client, follower.session["id"]))
    return follower.exit_status or int(bool(results and results.failed))


def way_back(client: Client, session_id: str, *, wait: bool = False) -> str:
    words = f"attach {short_id(session_id)}" + (" --wait" if wait else "")
    return f"To come back:\n  {client.hints.command(words)}"


def _over_budget(client: Client, session: Json) -> str:
    command = client.hints.command(f"sessions budget {short_id(session['id'])} USD")
    return (
        f"The session has paused at its budget of ${session['budget_usd']:g}. To raise it:\n"
        f"  {command}\n{way_back(client, session['id'])}"
    )


def _way_on(client: Client, session_id: str) -> str:
    flag = f"--session {short_id(session_id)}"
    with contextlib.suppress(NotFound):
        flag = "--continue" if lookup.find_session(client, None)["id"] == session_id else flag
    command = client.hints.command(f'run {flag} "Go on"')
    return f"The session keeps its history and files. Once the cause is fixed:\n  {command}"


def print_result(follower: Follower, more: Json | None = None) -> None:
    result = {
        "type": "result",
        "session_id": follower.session["id"],
        "status": follower.outcome,
        "answer": follower.answer,
        "failure": follower.failure,
        "evaluation": follower.evaluation,
        "over_budget": follower.session["over_budget"],
        "waiting_on": follower.question,
        "jobs": [{"id": id, "command": command} for id, command in follower.jobs.items()],
        "usage": follower.usage,
    }
    print(json.dumps(result | (more or {})))
