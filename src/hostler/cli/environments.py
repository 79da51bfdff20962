"""hostler environments"""

import sys
import time
from typing import Annotated

import typer

from hostler.cli import environment_work, lookup, show
from hostler.cli.client import Client, connect
from hostler.cli.environment_work import EnvironmentArgument
from hostler.cli.lookup import ENVIRONMENTS
from hostler.cli.options import AllOption, DataDirOption, JsonOption, ServerOption
from hostler.cli.text import Json, ago, clean, note, short_id
from hostler.core.errors import Conflict, Invalid
from hostler.core.specs import MANAGERS

app = show.group("List, create, change and build environments.")
app.add_typer(environment_work.keys, name="keys")
app.command()(environment_work.work)

Packages = Annotated[
    list[str] | None,
    typer.Option("--package", "-p", help="MANAGER:NAME, such as pip:pandas==2.2.0."),
]
Setup = Annotated[list[str] | None, typer.Option(help="A command for the build.")]
Variables = Annotated[
    list[str] | None, typer.Option("--variable", "-e", help="NAME=VALUE, and no secret.")
]
Image = Annotated[str | None, typer.Option(help="host/name:tag, or an uploaded file's id.")]
Backend = Annotated[str | None, typer.Option(help="Its back end, from `hostler sandbox backends`.")]
Hosts = Annotated[
    list[str] | None, typer.Option("--allow-host", help="Reach only these, and package registries.")
]

_POLL_SECONDS = 0.2
_COLUMNS: show.Columns = {
    "NAME": lambda row: row["name"] + (" (archived)" if row["archived_at"] else ""),
    "ID": lambda row: short_id(row["id"]),
    "NETWORK": lambda row: row["config"].get("networking", row["config"])["type"],
    "UPDATED": lambda row: ago(row["updated_at"]),
    "CONTENTS": lambda row: _contents(row),
}


@app.command("list")
def list_all(
    archived: AllOption = False,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """List environments. This is the default."""
    client = connect(data_dir, server)
    rows = list(client.each(ENVIRONMENTS, include_archived=archived))
    empty = f"No environments. Make one: {client.hints.command('environments create NAME')}"
    show.table(rows, _COLUMNS, as_json, empty)


@app.command("show")
def show_one(
    environment: EnvironmentArgument,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Show an environment, and how its build stands."""
    found = _find(client := connect(data_dir, server), environment)
    state = client.get(_build_path(found))
    show.details(found | {"build": state["status"], "build_error": state["error"]}, as_json)


@app.command("add", hidden=True)
@app.command()
def create(
    name: str,
    packages: Packages = None,
    setup: Setup = None,
    variables: Variables = None,
    image: Image = None,
    sandbox: Backend = None,
    hosts: Hosts = None,
    description: str | None = None,
    self_hosted: Annotated[
        bool, typer.Option("--self-hosted", help="Its tools run where `hostler worker` does.")
    ] = False,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Save an environment, and wait for its build. Options can be repeated."""
    config = _config({"type": "self_hosted" if self_hosted else "cloud"}, packages, hosts)
    oma = _extension(setup, variables, image, sandbox)
    _require_free(client := connect(data_dir, server), name)
    fields = {"name": name, "description": description, "config": config, "_oma": oma}
    _report(client, "Created", client.post(ENVIRONMENTS, fields), as_json)


@app.command()
def update(
    environment: EnvironmentArgument,
    name: str | None = None,
    packages: Packages = None,
    setup: Setup = None,
    variables: Variables = None,
    image: Image = None,
    sandbox: Backend = None,
    hosts: Hosts = None,
    any_host: Annotated[bool, typer.Option("--any-host", help="Undo --allow-host.")] = False,
    description: str | None = None,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Change what is given, and wait for the build. A list is replaced whole, and '' empties it."""
    if any_host and hosts:
        raise Invalid("Give --allow-host or --any-host, not both.")
    found = _find(client := connect(data_dir, server), environment)
    given = {"name": name, "description": description}
    body: Json = {field: value for field, value in given.items() if value is not None}
    if packages or hosts or any_host:
        body["config"] = _config(found["config"], packages, hosts)
    if any_host:
        body["config"]["networking"] = {"type": "unrestricted"}
    if oma := _extension(setup, variables, image, sandbox):
        body["_oma"] = found.get("_oma", {}) | oma  # the server replaces it whole
    if not body:
        raise Invalid("Give something to change, such as --package or --setup.")
    if name is not None and name != found["name"]:
        _require_free(client, name)
    _report(client, "Updated", client.post(f"{ENVIRONMENTS}/{found['id']}", body), as_json)


@app.command()
def build(
    environment: EnvironmentArgument,
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="Even if it is built, to get newer versions.")
    ] = False,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Wait for an environment's build, and try again if it had failed."""
    found = _find(client := connect(data_dir, server), environment)
    client.post(_build_path(found), {"rebuild": rebuild})
    state = _follow(client, found)
    if as_json or not state["error"]:
        show.done(f"{found['name']} is ready", state, as_json)
    _require_success(client, found, state)


@app.command()
def log(
    environment: EnvironmentArgument, data_dir: DataDirOption = None, server: ServerOption = None
) -> None:
    """Print the log of an environment's latest build."""
    client = connect(data_dir, server)
    state = client.get(_build_path(_find(client, environment)))
    print(clean(state["log"]), end="")
    note(state["error"] or f"It is {state['status']}.")


@app.command()
def archive(
    environment: EnvironmentArgument,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Retire an environment, for good. Its sessions go on."""
    client = connect(data_dir, server)
    archived = client.post(f"{ENVIRONMENTS}/{_find(client, environment)['id']}/archive")
    show.done(f"Archived {archived['name']} ({archived['id']})", archived, as_json)


def _find(client: Client, wanted: str) -> Json:
    return lookup.pick(client.each(ENVIRONMENTS, include_archived=True), wanted, "environment")


def _build_path(environment: Json) -> str:
    return f"/v1/oma/environments/{environment['id']}/build"


def _contents(environment: Json) -> str:
    oma, packages = environment.get("_oma", {}), environment["config"].get("packages", {})
    names = [
        oma.get("sandbox"),
        oma.get("image"),
        *(name for manager in MANAGERS for name in packages.get(manager, ())),
    ]
    return ", ".join(filter(None, [*names, oma.get("setup_commands") and "setup commands"]))


def _config(old: Json, packages: list[str] | None, hosts: list[str] | None) -> Json:
    """Only what is given: the server keeps the rest."""
    config: Json = {"type": old["type"]}
    if packages:
        config["packages"] = {}
        for manager, package in _pairs(packages, ":", "MANAGER:NAME"):
            if manager not in MANAGERS:
                raise Invalid(f"{manager!r} is not a package manager. Use {', '.join(MANAGERS)}.")
            config["packages"].setdefault(manager, []).append(package)
    if hosts:
        config["networking"] = {
            "type": "limited",
            "allowed_hosts": _filled(hosts),
            "allow_package_managers": old.get("networking", {}).get("allow_package_managers", True),
        }
    return config


def _extension(
    setup: list[str] | None, variables: list[str] | None, image: str | None, sandbox: str | None
) -> Json:
    given = {"image": image, "sandbox": sandbox}
    oma: Json = {field: value or None for field, value in given.items() if value is not None}
    if setup:
        oma["setup_commands"] = _filled(setup)
    if variables:
        oma["variables"] = dict(_pairs(variables, "=", "NAME=VALUE"))
    return oma


def _filled(words: list[str]) -> list[str]:
    return [word for word in words if word]


def _pairs(words: list[str], separator: str, form: str) -> list[tuple[str, str]]:
    for word in (words := _filled(words)):
        if separator not in word:
            raise Invalid(f"Write {word!r} as {form}.")
    return [word.partition(separator)[::2] for word in words]


def _require_free(client: Client, name: str) -> None:
    for row in client.each(ENVIRONMENTS):
        if row["name"] == name:
            change = client.hints.command(f"environments update {short_id(row['id'])}")
            raise Conflict(f"An environment is already named {name!r}. To change it: {change}")


def _report(client: Client, verb: str, environment: Json, as_json: bool) -> None:
    show.done(f"{verb} {environment['name']} ({environment['id']})", environment, as_json)
    _require_success(client, environment, _follow(client, environment))


def _follow(client: Client, environment: Json) -> Json:
    """Print the log as it grows. One so long that its middle is dropped resumes at its end."""
    shown = ""
    while True:
        state = client.get(_build_path(environment))
        text, ended = state["log"], state["status"] != "building"
        if text.startswith(shown) or ended:
            new = text[len(shown) :] if text.startswith(shown) else f"\n...\n{text[-10_000:]}"
            print(clean(new), end="", file=sys.stderr, flush=True)
            shown = text
        if ended:
            return state
        time.sleep(_POLL_SECONDS)


def _require_success(client: Client, environment: Json, state: Json) -> None:
    if state["error"]:
        again = client.hints.command(f"environments build {short_id(environment['id'])}")
        raise Invalid(f"The build failed. {state['error']} To try again: {again}")
