"""hostler vaults"""

import json
from typing import Annotated

import typer

from hostler.cli import credential_options as given
from hostler.cli import show
from hostler.cli.client import Client, connect
from hostler.cli.lookup import pick
from hostler.cli.options import AllOption, DataDirOption, JsonOption, ServerOption, YesOption
from hostler.cli.text import Json, ago, clean, note, short_id
from hostler.core.errors import Invalid, NotFound
from hostler.core.vaults import server_of

app = show.group("Keep secrets that agents can use and cannot read.")

VAULTS = "/v1/vaults"
VaultArgument = Annotated[str, typer.Argument(help="A name, an id, or an id's start.")]
TargetArgument = Annotated[
    str, typer.Argument(metavar="NAME|URL", help="A variable's name, or an MCP server's URL.")
]

_VAULT_COLUMNS: show.Columns = {
    "ID": lambda row: short_id(row["id"]),
    "CREATED": lambda row: ago(row["created_at"]),
    "NAME": lambda row: row["display_name"] + _archived(row),
}
_CREDENTIAL_COLUMNS: show.Columns = {
    "ID": lambda row: short_id(row["id"]),
    "FOR": lambda row: _target(row) + _archived(row),
    "TYPE": lambda row: row["auth"]["type"],
    "UPDATED": lambda row: ago(row["updated_at"]),
    "HOSTS": lambda row: _hosts(row["auth"].get("networking")),
}


@app.command("list")
def list_all(
    archived: AllOption = False,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """List vaults. This is the default."""
    client = connect(data_dir, server)
    empty = f"No vaults. Make one: {client.hints.command('vaults create NAME')}"
    show.table(list(client.each(VAULTS, include_archived=archived)), _VAULT_COLUMNS, as_json, empty)


@app.command()
def create(
    name: str,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Make an empty vault."""
    client = connect(data_dir, server)
    if any(vault["display_name"] == name for vault in client.each(VAULTS)):
        raise Invalid(f"There is already a vault {name!r}.")
    vault = client.post(VAULTS, {"display_name": name})
    show.done(f"Created the vault {name} ({vault['id']})", vault, as_json)


@app.command("show")
def show_one(
    vault: VaultArgument,
    archived: AllOption = False,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """List a vault's credentials, without their secrets."""
    client = connect(data_dir, server)
    rows = list(client.each(_credentials_of(client, vault), include_archived=archived))
    add = client.hints.command("vaults set VAULT NAME --host HOST")
    show.table(rows, _CREDENTIAL_COLUMNS, as_json, f"No credentials. Add one: {add}")


@app.command("set")
def set_secret(
    vault: VaultArgument,
    target: TargetArgument,
    hosts: given.HostOption = None,
    any_host: given.AnyHostOption = False,
    place: given.PlaceOption = None,
    oauth: given.OAuthOption = False,
    from_env: given.FromEnvOption = None,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Add a credential, or replace its secret. The secret is asked for, or read from stdin."""
    is_url, auth = "://" in target, given.reach(hosts, any_host, place)
    if "=" in target.partition("://")[0]:
        raise Invalid("Give the name alone. The secret is asked for, or read from stdin.")
    if auth if is_url else oauth:
        raise Invalid("--host, --any-host and --in go with a variable, and --oauth with a URL.")
    client = connect(data_dir, server)
    old = _with_target(client, path := _credentials_of(client, vault), target)
    if not (old or is_url or "networking" in auth):
        raise Invalid("Say which hosts may get this secret, with --host or --any-host.")
    secret = given.read_secret(from_env, clean(f"Secret for {target}"))
    if not is_url:
        auth |= {"type": "environment_variable", "secret_value": secret}
        if not old:
            auth.setdefault("injection_location", {"header": True})
    elif oauth:
        auth = _json_object(secret) | {"type": "mcp_oauth"}
    elif old and old["auth"]["type"] == "mcp_oauth":
        auth = {"type": "mcp_oauth", "access_token": secret, "expires_at": None}
    else:
        auth = {"type": "static_bearer", "token": secret}
    if old:
        saved = client.post(f"{path}/{old['id']}", {"auth": auth})
    else:
        auth["mcp_server_url" if is_url else "secret_name"] = target
        saved = client.post(path, {"auth": auth})
    show.done(f"{'Updated' if old else 'Added'} {target}", saved, as_json)


@app.command()
def unset(
    vault: VaultArgument,
    target: TargetArgument,
    yes: YesOption = False,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Delete a credential. Running sessions lose it at once."""
    client = connect(data_dir, server)
    path = _credential(client, vault, target)
    show.confirm(f"Delete {target} from {vault}?", yes)
    show.done(f"Deleted {target}", client.delete(path), as_json)


@app.command()
def validate(
    vault: VaultArgument,
    url: Annotated[str, typer.Argument(help="An MCP server's URL.")],
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Try a credential on its MCP server. The exit status is 1 unless it works."""
    client = connect(data_dir, server)
    result = client.post(f"{_credential(client, vault, url)}/mcp_oauth_validate")
    show.done(result["status"], result, as_json)
    for step in () if as_json else filter(None, (result["mcp_probe"], result["refresh"])):
        answer = step["http_response"]
        said = f"{answer['status_code']} {answer['body']}" if answer else step.get("status")
        note(clean(f"{step.get('method', 'refresh')}: {said or 'no answer'}"))
    if result["status"] != "valid":
        raise typer.Exit(1)


@app.command()
def archive(
    vault: VaultArgument,
    yes: YesOption = False,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Wipe a vault's secrets for good, and keep the record of it."""
    client = connect(data_dir, server)
    name = (found := find_vault(client, vault))["display_name"]
    show.confirm(f"Archive the vault {name} and wipe its secrets?", yes)
    show.done(f"Archived {name}", client.post(f"{VAULTS}/{found['id']}/archive"), as_json)


@app.command()
def delete(
    vault: VaultArgument,
    yes: YesOption = False,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Delete a vault and its credentials."""
    client = connect(data_dir, server)
    name = (found := find_vault(client, vault))["display_name"]
    show.confirm(f"Delete the vault {name} and its secrets?", yes)
    show.done(f"Deleted {name}", client.delete(f"{VAULTS}/{found['id']}"), as_json)


def find_vault(client: Client, wanted: str) -> Json:
    return pick(client.each(VAULTS, include_archived=True), wanted, "vault", "display_name")


def _credentials_of(client: Client, vault: str) -> str:
    return f"{VAULTS}/{find_vault(client, vault)['id']}/credentials"


def _credential(client: Client, vault: str, target: str) -> str:
    if found := _with_target(client, path := _credentials_of(client, vault), target):
        return f"{path}/{found['id']}"
    raise NotFound(f"The vault {vault} has no credential for {target!r}.")


def _with_target(client: Client, path: str, target: str) -> Json | None:
    def key(text: str) -> str:
        return server_of(text) if "://" in text else text

    return next((row for row in client.each(path) if key(_target(row)) == key(target)), None)


def _json_object(text: str) -> Json:
    try:
        return dict(json.loads(text))
    except (ValueError, TypeError, RecursionError):
        raise Invalid('--oauth reads a JSON object, such as {"access_token": "..."}.') from None


def _target(credential: Json) -> str:
    return str(credential["auth"].get("secret_name") or credential["auth"]["mcp_server_url"])


def _archived(row: Json) -> str:
    return " (archived)" if row["archived_at"] else ""


def _hosts(networking: Json | None) -> str:
    return ", ".join(networking.get("allowed_hosts", ["any"])) if networking else ""
