"""The commands of `hostler models` that ask a provider, and not only its card."""

from typing import Annotated

import typer

from hostler.cli import show
from hostler.cli.card_options import (
    KEYLESS,
    KeyEnvOption,
    KeyOption,
    KeyStdinOption,
    ModelArgument,
    ProviderOption,
    UrlOption,
    read_key,
)
from hostler.cli.client import Client, connect
from hostler.cli.lookup import DISCOVER, card_path
from hostler.cli.options import DataDirOption, JsonOption, ServerOption
from hostler.cli.text import Json, count, dotted, found_locally
from hostler.core.errors import Invalid

app = typer.Typer()

_COLUMNS: show.Columns = {
    "MODEL": lambda row: row["id"],
    "WINDOW": lambda row: row["context_window"] and count(row["context_window"]),
    "LOADED": lambda row: ", ".join(count(each["window"] or 0) for each in row["instances"]),
    "NAME": lambda row: row["name"],
}
_NOTHING_NEW = (
    "Found no new model. Ollama and LM Studio are looked for at HOSTLER_OLLAMA_URL and "
    "HOSTLER_LMSTUDIO_URL, by default their usual ports, unless HOSTLER_FIND_LOCAL_MODELS is false."
)


@app.command()
def test(
    name: ModelArgument = "default",
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Ask a model for a few tokens, to see that it answers."""
    result = probe(connect(data_dir, server), name)
    if not (result["ok"] or as_json):
        raise Invalid(f"{name} failed: {result['message']}")
    show.done(f"{name} answered in {result['seconds']:.1f} s", result, as_json)
    raise typer.Exit(0 if result["ok"] else 1)


@app.command()
def facts(
    name: ModelArgument = "default",
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Show the window, output limit and prices that are in effect."""
    found = connect(data_dir, server).get(f"{card_path(name)}/facts")
    prices = (f"{kind} ${n:g}" for kind, n in (found["prices"] or {}).items() if n is not None)
    summary = found | {
        "context_window": found["context_window"] or "unknown",
        "prices": f"{dotted(*prices)}, per million tokens" if found["prices"] else "unknown",
    }
    show.details(found if as_json else summary, as_json)


@app.command()
def available(
    name: Annotated[str | None, typer.Argument(help="A model whose provider to ask.")] = None,
    provider: ProviderOption = None,
    base_url: UrlOption = None,
    api_key: KeyOption = None,
    api_key_env: KeyEnvOption = None,
    api_key_stdin: KeyStdinOption = False,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """List all that a provider offers. With --provider, before any card is saved."""
    if name if provider else (base_url or api_key or api_key_env or api_key_stdin):
        raise typer.BadParameter("Name a model, or give --provider with its address and key.")
    client = connect(data_dir, server)
    if provider:
        key = read_key(api_key, api_key_env, api_key_stdin, needed=provider not in KEYLESS)
        fields = {"provider": provider, "base_url": base_url, "api_key": key}
        found = client.post("/v1/oma/models/list", fields)
    else:
        found = client.get(f"{card_path(name or 'default')}/models")
    show.table(found["data"], _COLUMNS, as_json, "The provider lists no models.")


@app.command()
def load(
    name: ModelArgument,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Have LM Studio load a model with its card's window."""
    instance = connect(data_dir, server).post(f"{card_path(name)}/load")
    window = f", with a window of {instance['window']:,} tokens" if instance["window"] else ""
    show.done(f"{instance['id']} is loaded{window}", instance, as_json)


@app.command()
def unload(
    name: ModelArgument,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Have LM Studio free a model's memory."""
    result = connect(data_dir, server).post(f"{card_path(name)}/unload")
    gone = ", ".join(result["unloaded"])
    show.done(f"Unloaded {gone}" if gone else f"{name} was not loaded", result, as_json)


@app.command()
def discover(
    as_json: JsonOption = False, data_dir: DataDirOption = None, server: ServerOption = None
) -> None:
    """Add a card for each model of a local Ollama or LM Studio."""
    cards = connect(data_dir, server).post(DISCOVER)["data"]
    found = found_locally([(card["provider"], card["model_id"]) for card in cards])
    show.done(found or _NOTHING_NEW, cards, as_json)


def probe(client: Client, name: str) -> Json:
    return client.post(f"{card_path(name)}/test")
