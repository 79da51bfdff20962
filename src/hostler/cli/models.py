"""hostler models"""

import os
import sys
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import typer

from hostler.cli import lookup, show
from hostler.cli.client import Client, connect
from hostler.cli.lookup import CARDS
from hostler.cli.options import DataDirOption, JsonOption, ServerOption, YesOption
from hostler.cli.text import Json, count
from hostler.core.errors import HostlerError, Invalid

app = show.group("List, add, change and test models.")

ModelArgument = Annotated[str, typer.Argument(help="The name that agents use.")]
ProviderOption = Annotated[
    str | None, typer.Option(help="anthropic, openai, gemini, ollama, openai-compatible, ...")
]
UrlOption = Annotated[str | None, typer.Option(help="As the provider's SDK takes it.")]
NameOption = Annotated[str | None, typer.Option(help="The provider's name for it, if different.")]
KeyOption = Annotated[str | None, typer.Option(help="The key. Others can see it in `ps`.")]
KeyEnvOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="Read the key from this variable.")
]
KeyStdinOption = Annotated[
    bool, typer.Option("--api-key-stdin", help="Read the key from stdin, or ask for it.")
]
ScriptOption = Annotated[
    Path | None, typer.Option(help="A YAML or JSON file of replies, for a scripted model.")
]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="FIELD=VALUE", help="Any field, such as prices.input=3."),
]

_KEYLESS = ("scripted", "ollama", "lmstudio", "vllm", "llamacpp")
_COLUMNS: show.Columns = {
    "NAME": lambda row: row["model_id"] + (" (default)" if row["default"] else ""),
    "PROVIDER": lambda row: row.get("provider"),
    "KEY": lambda row: _key_source(row),
    "WINDOW": lambda row: row.get("context_window") and count(row["context_window"]),
    "ADDRESS": lambda row: row.get("base_url"),
}


@app.command("list")
def list_all(
    as_json: JsonOption = False, data_dir: DataDirOption = None, server: ServerOption = None
) -> None:
    """List the models that agents can use. This is the default."""
    client = connect(data_dir, server)
    show.table(_rows(client), _COLUMNS, as_json, client.hints.no_model(client.background))


@app.command("show")
def show_one(
    name: ModelArgument,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Show a model's card."""
    show.details(_find_card(connect(data_dir, server), name), as_json)


@app.command("update", help="Change a model's card. Running sessions follow at their next call.")
@app.command("create", hidden=True)
@app.command("add", help="Add a model. At a terminal, its key is asked for.")
def save(
    context: typer.Context,
    name: ModelArgument,
    provider: ProviderOption = None,
    base_url: UrlOption = None,
    model: NameOption = None,
    api_key: KeyOption = None,
    api_key_env: KeyEnvOption = None,
    api_key_stdin: KeyStdinOption = False,
    script: ScriptOption = None,
    settings: SetOption = None,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    client = connect(data_dir, server)
    old = _find_card(client, name) if context.info_name == "update" else {}
    fields: Json = {"provider": provider, "base_url": base_url, "model": model}
    if script:
        from hostler.cli.documents import read_script

        fields |= {"provider": provider or "scripted", "script": read_script(script)}
    fields = {field: value for field, value in fields.items() if value is not None}
    for setting in settings or ():
        _set(fields, setting, old)
    if not (old or "provider" in fields):
        raise typer.BadParameter("Say which --provider serves it, or give a --script.")

    if api_key_env and not (api_key := os.environ.get(api_key_env)):
        raise Invalid("The variable that --api-key-env names is not set.")
    needs_key = not (old or api_key or fields["provider"] in _KEYLESS)
    if sys.stdin.isatty() and (needs_key or api_key_stdin):
        question = "API key (Enter for none)"
        api_key = typer.prompt(question, "", hide_input=True, show_default=False, err=True)
    elif api_key_stdin and not (api_key := sys.stdin.read().strip()):
        raise Invalid("Standard input held no key.")
    if api_key:
        fields["api_key"] = api_key

    try:
        if old:
            card = client.post(f"{CARDS}/{old['id']}", fields)
        else:
            card = client.post(CARDS, {"model_id": name} | fields)
    except HostlerError as error:
        if script and error.param == "script":
            raise Invalid(f"{script}: {error.message}") from None
        raise
    keyless = ", with no key" if needs_key and not card["has_api_key"] else ""
    show.done(f"{'Updated' if old else 'Added'} {card['model_id']}{keyless}", card, as_json)


@app.command()
def test(
    name: ModelArgument,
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
def delete(
    name: ModelArgument,
    yes: YesOption = False,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Delete a model's card and its stored key."""
    client = connect(data_dir, server)
    card = _find_card(client, name)
    show.confirm(f"Delete the model {card['model_id']} and its stored key?", yes)
    show.done(f"Deleted {card['model_id']}", client.delete(f"{CARDS}/{card['id']}"), as_json)


def probe(client: Client, name: str) -> Json:
    card = lookup.cards_by_model(client).get(name)
    return client.post(f"{CARDS}/{card['id'] if card else quote(name, safe='')}/test")


def _rows(client: Client) -> list[Json]:
    names, cards = lookup.model_ids(client), lookup.cards_by_model(client)
    default = lookup.default_model(names, cards)
    return [cards.get(name, {"model_id": name}) | {"default": name == default} for name in names]


def _key_source(row: Json) -> str | None:
    if "id" not in row:
        return "environment"
    return f"…{row['api_key_preview'] or ''}" if row["has_api_key"] else None


def _find_card(client: Client, name: str) -> Json:
    return lookup.pick(client.each(CARDS), name, "model card", "model_id")


def _set(fields: Json, setting: str, old: Json) -> None:
    """A value is YAML. `a.b=c` keeps the rest of `a`, but for headers, which cannot be read."""
    from hostler.cli.documents import parse

    path, equals, text = setting.partition("=")
    if not equals:
        raise typer.BadParameter("--set takes FIELD=VALUE, such as context_window=32000.")
    *parents, last = path.split(".")
    if parents == ["headers"]:
        fields.setdefault("headers", {})[last] = text
        return
    for parent in parents:
        old = kept if isinstance(kept := old.get(parent), dict) else {}
        if not isinstance(fields := fields.setdefault(parent, dict(old)), dict):
            raise typer.BadParameter(f"--set gives {parent} both a value and fields.")
    fields[last] = next(iter(parse(os.fsencode(text), f"--set {path}")), None)
