"""What admins can do with connections."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from hostler.core.errors import Conflict, HostlerError, Invalid
from hostler.core.ids import new_id, now
from hostler.core.vaults import Vault
from hostler.integrations import outbox, stored, vaulted
from hostler.integrations.base import Field, Registers
from hostler.integrations.live import Lives
from hostler.integrations.registry import connector_for
from hostler.integrations.specs import Connection
from hostler.runtime.services import Runtime
from hostler.runtime.webhooks.endpoints import check_address
from hostler.store import vaults as vault_rows
from hostler.store.paging import Window
from hostler.store.sql import Tx

MAX_CONNECTIONS = 100
MAX_SETTING = 4096


@dataclass(frozen=True)
class Tested:
    """A connection that is yet to be saved. `secrets` are those that changed."""

    connection: Connection
    secrets: Mapping[str, str]
    old: Connection | None


def new(service: str) -> Connection:
    about = connector_for(service).about
    return Connection(
        id=new_id("conn_"),
        service=service,
        name=about.title,
        base_url=about.base_url,
        vault_id=new_id("vlt_"),
    )


def manifest(connection: Connection, webhook_url: str) -> dict[str, Any] | None:
    """The app is named after the connection, unless that would name it after its service."""
    kind = connector_for(connection.service)
    name = "Hostler" if connection.name.lower() == kind.about.title.lower() else connection.name
    return kind.manifest(name, webhook_url, connection.intake)


def registration_url(connection: Connection) -> str | None:
    kind = connector_for(connection.service)
    return kind.registration_url(connection.base_url) if issubclass(kind, Registers) else None


async def register(
    runtime: Runtime, tenant: str, connection: Connection, code: str
) -> tuple[dict[str, str], dict[str, str]]:
    """The settings and secrets of the app that was made from its manifest."""
    if not issubclass(kind := connector_for(connection.service), Registers):
        raise Invalid(f"{kind.about.title} gives no code for a manifest.", param="manifest_code")
    return await kind.register(runtime.lazy.get(Lives).link(tenant, connection, {}), code)


async def test(
    runtime: Runtime,
    tenant: str,
    connection: Connection,
    given: Mapping[str, str],
    old: Connection | None = None,
) -> Tested:
    """Raises Invalid for a bad value. One that is unfinished, or fails, gets a `problem`.

    An app is often made from the connection's address, and only then has secrets to give.
    """
    connection = _checked(connection)
    vaults, held = runtime.credentials.vaults, {}
    if old:
        held = await runtime.database.read(tenant, lambda tx: vaulted.read(vaults, tx, old))
    secrets = dict(held)
    if old and _address(old) != _address(connection):  # or they could be sent to anyone
        secrets, connection.identity, connection.cursor = {}, None, None
    for name, value in given.items():
        secrets[name] = vaulted.cleaned(name, value, _field(connection, name, True).multiline)
    secrets = {name: value for name, value in secrets.items() if value}
    if connection.base_url and (not old or old.base_url != connection.base_url):
        try:
            await check_address(runtime, tenant, connection.base_url)
        except Invalid as error:
            raise Invalid(error.message, param="base_url") from None
    connection.tested_at = now()
    try:
        live = runtime.lazy.get(Lives).make(tenant, connection, secrets)
        connection.identity, connection.problem = await live.call(live.connector.identify), None
    except HostlerError as error:
        connection.problem = error.message
    changed = {name: secrets.get(name, "") for name in held | secrets}
    return Tested(connection, {k: v for k, v in changed.items() if v != held.get(k)}, old)


def save(runtime: Runtime, tx: Tx, tested: Tested) -> Connection:
    connection, vaults = tested.connection, runtime.credentials.vaults
    connection.updated_at = now()
    if tested.old:
        latest = stored.connections.get(tx, connection.id, lock=True)
        if latest.updated_at != tested.old.updated_at:
            raise Conflict("The connection was changed meanwhile. Try again.")
        is_same = (latest.intake, latest.base_url) == (connection.intake, connection.base_url)
        connection.cursor = latest.cursor if is_same else None
        stored.connections.save(tx, connection)
    else:
        tx.lock("connections")
        if stored.connections.page(tx, Window(limit=MAX_CONNECTIONS - 1))[1]:
            raise Invalid(f"A workspace has at most {MAX_CONNECTIONS} connections. Delete one.")
        stored.connections.add(tx, connection)
    vault = stored.find(vault_rows.vaults, tx, connection.vault_id)
    if not vault or vault.archived_at:
        connection.vault_id = new_id("vlt_")
        name = f"Connection: {connection.name}"[:200]
        vaults.create(tx, Vault(name, {"connection_id": connection.id}, id=connection.vault_id))
        stored.connections.save(tx, connection)
    vaulted.write(vaults, tx, connection, tested.secrets)
    if tested.secrets and not connection.problem:  # what waited for a new token can go now
        its = {"connection_id": connection.id, "status": "pending"}
        for delivery in stored.deliveries.page(tx, Window(limit=1000), **its)[0]:
            outbox.retry(tx, delivery.id)
    stored.announce(tx, connection.id)
    return connection


def delete(runtime: Runtime, tx: Tx, connection_id: str) -> None:
    """With its vault, loops and records. Sessions stay."""
    connection = stored.connections.get(tx, connection_id, lock=True)
    stored.delete_connection(tx, connection_id)
    if stored.find(vault_rows.vaults, tx, connection.vault_id):
        runtime.credentials.vaults.delete(tx, connection.vault_id)
    stored.announce(tx, connection_id)


def delete_all(runtime: Runtime, tx: Tx) -> None:
    for connection in stored.connections.every(tx, archived=True):
        delete(runtime, tx, connection.id)


def _address(connection: Connection) -> object:
    return connection.base_url or connection.settings.get("host")


def _checked(connection: Connection) -> Connection:
    about = connector_for(connection.service).about
    if connection.intake not in (about.intakes or ["webhook"]):
        ways = " or ".join(about.intakes) or "no way"
        raise Invalid(f"Events from {about.title} come by {ways}.", param="intake")
    if connection.base_url and not about.intakes:
        raise Invalid(f"{about.title} has no base URL.", param="base_url")
    if about.intakes and not connection.base_url:
        raise Invalid("Give the address that replies are sent to.", param="base_url")
    for name, value in connection.settings.items():
        _field(connection, name, False)
        if len(value) > MAX_SETTING or not value.strip().isprintable():
            problem = f"A setting is one line of at most {MAX_SETTING:,} characters."
            raise Invalid(problem, param=f"settings.{name}")
    settings = {name: value.strip() for name, value in connection.settings.items() if value.strip()}
    base_url = connection.base_url.rstrip("/") if about.base_url else connection.base_url
    return replace(connection, base_url=base_url, settings=settings)


def _field(connection: Connection, name: str, secret: bool) -> Field:
    about, group = connector_for(connection.service).about, "secrets" if secret else "settings"
    fields = {one.name: one for one in about.fields if one.secret == secret}
    if name not in fields:
        known = ", ".join(fields) or "none"
        raise Invalid(
            f"{name[:100]!r} is not among the {group} of {about.title}, which are: {known}.",
            param=group,
        )
    return fields[name]
