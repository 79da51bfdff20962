"""hostler tour"""

import os
from pathlib import Path

import typer

from hostler.cli import lookup
from hostler.cli.client import Client, connect
from hostler.cli.keyboard import keyboard
from hostler.cli.options import DataDirOption, ServerOption
from hostler.cli.own_agent import own_agent
from hostler.cli.text import note
from hostler.cli.watch.follower import Follower
from hostler.cli.watch.visit import Output, visit
from hostler.core.presets import GENERAL

TASK = "The tests in the stable project fail. Find out why and fix it."
LABEL = (
    "This tour is scripted: no model is called, and it costs nothing.\n"
    "The sandbox, the commands and their results are real.\n"
)


def tour(data_dir: DataDirOption = None, server: ServerOption = None) -> None:
    """Watch a scripted agent fix a bug in a real sandbox. It needs no key."""
    client = connect(data_dir, server)
    status = take_tour(client)
    if not lookup.default_model(lookup.model_ids(client), lookup.cards_by_model(client)):
        note("\n" + client.hints.no_model(client.background, tour=False))
    raise typer.Exit(status)


def take_tour(client: Client) -> int:
    from hostler.cli.documents import read_script

    output = Output(keyboard(piped=False))
    script = read_script(Path(__file__).with_name("tour.yaml"))
    if not output.interactive:
        script["pace"] = 0
    # A card of its own, for as long as the tour lasts: nothing else can come to rely on it.
    name = f"scripted-tour-{os.urandom(2).hex()}"
    card = client.post(lookup.CARDS, {"model_id": name, "provider": "scripted", "script": script})
    try:
        agent = own_agent(name, GENERAL._replace(tools=()), ask=False)
        if output.interactive:
            agent["tools"][0]["rules"] = [{"name": "edit", "policy": "ask"}]
        session = client.post(lookup.SESSIONS, {"agent": agent, "title": "Scripted tour"})
        note(LABEL)
        follower = Follower(client, session, replay=False)
        try:
            status = visit(follower, output, TASK, can_return=False)
        finally:
            if follower.outcome in ("running", "waiting"):
                follower.send({"type": "interrupt"})
    finally:
        client.delete(f"{lookup.CARDS}/{card['id']}")
    return status
