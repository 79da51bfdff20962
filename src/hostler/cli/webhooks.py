"""hostler webhooks"""

from time import sleep
from typing import Annotated, Literal

import typer

from hostler.cli import show
from hostler.cli.client import Client, connect
from hostler.cli.lookup import pick
from hostler.cli.options import DataDirOption, JsonOption, ServerOption, YesOption
from hostler.cli.text import Json, ago, note
from hostler.core.errors import Invalid

WEBHOOKS = "/v1/oma/webhooks"

app = show.group("Have Hostler tell your own server what happens.")

Which = Annotated[str, typer.Argument(help="A URL, an id, or an id's start.")]
Events = Annotated[
    list[str] | None,
    typer.Option("--event", "-e", metavar="TYPE", help="Such as agent.updated or 'vault.*'."),
]
Format = Annotated[Literal["anthropic", "openai"], typer.Option(help="Whose SDK reads it.")]

_COLUMNS: show.Columns = {
    "ID": lambda row: row["id"],
    "STATUS": lambda row: _status(row),
    "TYPES": lambda row: len(row["event_types"]),
    "URL": lambda row: row["url"],
}
_DELIVERY_COLUMNS: show.Columns = {
    "ID": lambda row: row["id"],
    "STATUS": lambda row: row["status"],
    "EVENT": lambda row: row["event_type"],
    "CREATED": lambda row: ago(row["created_at"]),
    "ATTEMPTS": lambda row: len(row["attempts"]),
    "LAST ERROR": lambda row: row["attempts"] and row["attempts"][-1]["error"],
}


@app.command("list")
def list_all(
    as_json: JsonOption = False, data_dir: DataDirOption = None, server: ServerOption = None
) -> None:
    """List endpoints. This is the default."""
    client = connect(data_dir, server)
    empty = f"No webhooks. Add one: {client.hints.command('webhooks create URL')}"
    show.table(list(client.each(WEBHOOKS)), _COLUMNS, as_json, empty)


@app.command()
def types(
    format: Format = "anthropic", data_dir: DataDirOption = None, server: ServerOption = None
) -> None:
    """List the event types."""
    found = connect(data_dir, server).get("/v1/oma/webhook_event_types", format=format)
    print(*found["data"], sep="\n")


@app.command("add", hidden=True)
@app.command()
def create(
    url: str,
    events: Events = None,
    format: Format = "anthropic",
    description: str | None = None,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Add an endpoint, by default for all events, and print its signing secret, this once."""
    body = {
        "url": url,
        "event_types": events or ["*"],
        "description": description,
        "format": format,
    }
    webhook = connect(data_dir, server).post(WEBHOOKS, body)
    show.done(webhook["secret"], webhook, as_json)
    note(f"Created {webhook['id']}. Keep its secret now: it is not shown again.")


@app.command("show")
def show_one(
    webhook: Which,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Show an endpoint, and why it is disabled if it is."""
    client = connect(data_dir, server)
    show.details(client.get(_path(client, webhook)), as_json)


@app.command()
def update(
    webhook: Which,
    url: str | None = None,
    events: Events = None,
    description: str | None = None,
    enabled: Annotated[bool | None, typer.Option("--enable/--disable")] = None,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Change, enable or disable an endpoint."""
    given = {"url": url, "event_types": events, "description": description, "enabled": enabled}
    if not (body := {name: value for name, value in given.items() if value is not None}):
        raise Invalid("Give --url, --event, --description, --enable or --disable.")
    client = connect(data_dir, server)
    changed = client.post(_path(client, webhook), body)
    show.done(f"Updated {changed['id']}, which is {_status(changed)}", changed, as_json)


@app.command()
def rotate(
    webhook: Which,
    overlap_hours: Annotated[float, typer.Option(help="How long the old secret signs too.")] = 24,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Make a new signing secret and print it, this once."""
    client = connect(data_dir, server)
    path = f"{_path(client, webhook)}/rotate_secret"
    rotated = client.post(path, {"overlap_hours": overlap_hours})
    show.done(rotated["secret"], rotated, as_json)


@app.command()
def test(
    webhook: Which,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Send a webhook.test event, and say how it went."""
    client = connect(data_dir, server)
    path = _path(client, webhook)
    sent = client.post(f"{path}/test")
    while sent["status"] == "pending":
        if disabled := client.get(path)["disabled"]:
            raise Invalid(f"The webhook has been disabled. {disabled['message']}")
        sleep(0.1)
        sent = client.get(f"{path}/deliveries/{sent['id']}")
    attempt = sent["attempts"][-1]
    answer = f"Delivered. It answered {attempt['status_code']} in {attempt['duration_ms']} ms."
    show.done(attempt["error"] or answer, sent, as_json)
    if attempt["error"]:
        raise typer.Exit(1)


@app.command()
def deliveries(
    webhook: Which,
    status: Literal["pending", "delivered", "failed"] | None = None,
    limit: Annotated[int, typer.Option(min=1, max=100)] = 20,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """List an endpoint's latest deliveries."""
    client = connect(data_dir, server)
    rows = client.get(f"{_path(client, webhook)}/deliveries", status=status, limit=limit)["data"]
    show.table(rows, _DELIVERY_COLUMNS, as_json, "No deliveries.")


@app.command()
def replay(
    webhook: Which,
    delivery: Annotated[str | None, typer.Argument(help="By default, all that failed.")] = None,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Send deliveries again."""
    client = connect(data_dir, server)
    path = f"{_path(client, webhook)}/deliveries"
    if delivery is None:
        rows = list(client.each(path, status="failed", order="asc"))
    else:
        rows = [pick(client.each(path), delivery, "delivery")]
    queued = [client.post(f"{path}/{row['id']}/replay") for row in rows]
    show.done(f"Queued {len(queued)} again", queued, as_json)


@app.command()
def delete(
    webhook: Which,
    yes: YesOption = False,
    as_json: JsonOption = False,
    data_dir: DataDirOption = None,
    server: ServerOption = None,
) -> None:
    """Delete an endpoint and its deliveries."""
    client = connect(data_dir, server)
    path = _path(client, webhook)
    show.confirm(f"Delete the webhook {webhook}?", yes)
    show.done(f"Deleted {webhook}", client.delete(path), as_json)


def _path(client: Client, wanted: str) -> str:
    return f"{WEBHOOKS}/{pick(client.each(WEBHOOKS), wanted, 'webhook', 'url')['id']}"


def _status(webhook: Json) -> str:
    if disabled := webhook["disabled"]:
        return f"disabled ({disabled['reason']})"
    return "failing" if webhook["failing_since"] else "enabled"
