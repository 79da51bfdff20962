"""hostler run, and hostler attach"""

from typing import Annotated

import typer

from hostler.cli import lookup
from hostler.cli.client import Client, connect
from hostler.cli.keyboard import keyboard, piped_text
from hostler.cli.options import DataDirOption, JsonOption, ServerOption
from hostler.cli.text import Json, note
from hostler.cli.watch.follower import Follower, message, title_of
from hostler.cli.watch.visit import Output, print_result, visit, way_back
from hostler.core.errors import Invalid, NotFound

STARTED_HERE = {"client": "hostler run"}
SYSTEM_PROMPT = (
    "You are a capable agent with a Linux sandbox of your own. Work in /workspace. Do the task "
    "with your tools, check the result, then answer briefly. Your last message is the answer: "
    "it is shown in a terminal or read by a script."
)
_READ_ONLY = ("read", "glob", "grep")

EventsOption = Annotated[
    bool, typer.Option("--events", help="Print each record as a line of JSON, then the result.")
]


def run(
    task: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TASK]", help="Piped input is added. With neither, converse."),
    ] = None,
    model: Annotated[
        str | None, typer.Option("--model", "-m", help="Default: the first in `hostler models`.")
    ] = None,
    agent: Annotated[str | None, typer.Option(help="A saved agent's name or id.")] = None,
    environment: Annotated[str | None, typer.Option(help="An environment's name or id.")] = None,
    ask: Annotated[bool, typer.Option("--ask", help="Ask before commands and edits.")] = False,
    resume: Annotated[
        bool, typer.Option("--continue", "-c", help="Go on with the latest run's session.")
    ] = False,
    session: Annotated[str | None, typer.Option(metavar="ID", help="Go on with this one.")] = None,
    detach: Annotated[
        bool, typer.Option("--detach", "-d", help="Print the session's id and leave it running.")
    ] = False,
    as_json: JsonOption = False,
    events: EventsOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Give an agent a task, or talk with one."""
    going_on = resume or session is not None
    if going_on and (agent or environment or ask):
        raise typer.BadParameter("A session keeps its --agent, --environment and --ask.")
    if agent and ask:
        raise typer.BadParameter("A saved agent has its own permission policy. Drop --ask.")
    words = " ".join(word for word in task or () if word != "-").strip()
    piped = piped_text(wait="-" in (task or ()) or not (words or going_on))
    text = "\n\n".join(filter(None, [words, piped]))
    output = Output(keyboard(bool(piped)), as_json, events)
    if not text and (detach or not (output.interactive or going_on)):
        raise typer.BadParameter("Give a task, as an argument or on standard input.")

    client = connect(data_dir, server, resume=True)
    if going_on:
        found = _latest(client) if session is None else lookup.find_session(client, session)
        if model:
            found = client.post(f"{lookup.SESSIONS}/{found['id']}", {"model": model})
    else:
        if not (agent or model):
            model = _default_model(client, offer_tour=output.interactive and not detach)
        found = _create(client, text, model, agent, environment, ask)
    follower = Follower(client, found, replay=going_on and not text)
    status = _detach(follower, output, text) if detach else visit(follower, output, text)
    if not going_on and follower.outcome == "idle":
        client.delete(follower.path)  # nothing was said, so --continue should not find it
    raise typer.Exit(status)


def attach(
    session: Annotated[
        str | None, typer.Argument(help="An id or its start. Default: the latest run's.")
    ] = None,
    as_json: JsonOption = False,
    events: EventsOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Come back to a session. In a script, wait for its answer."""
    client = connect(data_dir, server, resume=True)
    found = _latest(client) if session is None else lookup.find_session(client, session)
    output = Output(keyboard(piped=False), as_json, events)
    follower = Follower(client, found, replay=True)
    raise typer.Exit(visit(follower, output))


def plain_agent(model: str, *, ask: bool) -> Json:
    rules = [{"name": name} for name in _READ_ONLY if ask]
    return {
        "model": {"id": model},
        "system": SYSTEM_PROMPT,
        "tools": [{"type": "builtin", "policy": "ask" if ask else "allow", "rules": rules}],
    }


def _create(
    client: Client,
    text: str,
    model: str | None,
    agent: str | None,
    environment: str | None,
    ask: bool,
) -> Json:
    body: Json = {"title": title_of(text) or None, "metadata": STARTED_HERE}
    if agent:
        body |= {"agent": lookup.find_agent(client, agent)["id"], "model": model}
    else:
        body["agent"] = plain_agent(model or "", ask=ask)
    if environment:
        saved = lookup.pick(client.each(lookup.ENVIRONMENTS), environment, "environment")
        body["environment_id"] = saved["id"]
    return client.post(lookup.SESSIONS, body)


def _detach(follower: Follower, output: Output, text: str) -> int:
    follower.send(message(text))
    if output.as_json or output.events:
        print_result(follower)
    else:
        print(follower.session["id"], flush=True)
        note(way_back(follower.client, follower.session["id"]))
    return 0


def _latest(client: Client) -> Json:
    """Sessions that programs made on the same server are not ours to continue."""
    for session in client.each(lookup.SESSIONS):
        if STARTED_HERE.items() <= session["metadata"].items():
            return session
    raise NotFound(f"No session was started by `run`. See: {client.hints.command('sessions')}")


def _default_model(client: Client, *, offer_tour: bool) -> str:
    if model := lookup.default_model(lookup.model_ids(client), lookup.cards_by_model(client)):
        return model
    advice = client.hints.no_model(client.background)
    if not offer_tour:
        raise Invalid(advice)
    note(advice + "\n")
    if typer.confirm("Take the tour now, in place of your task?", default=True, err=True):
        from hostler.cli.tour import take_tour

        take_tour(client)
    raise typer.Exit(1)  # whatever the tour did, the task was not done
