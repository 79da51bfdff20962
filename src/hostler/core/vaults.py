"""Vaults and their credentials, in no API's dialect. A credential's secrets are kept apart."""

import hashlib
from datetime import datetime
from typing import Literal
from urllib.parse import urlsplit

from msgspec import Struct

from hostler.core.specs import Resource

ClientAuth = Literal["none", "client_secret_basic", "client_secret_post"]


class Vault(Resource):
    name: str | None = None
    metadata: dict[str, str] = {}


class Variable(Struct, frozen=True, tag="variable"):
    """A placeholder in the sandbox, swapped on the way to `hosts`. None means any host."""

    name: str
    hosts: tuple[str, ...] | None
    in_headers: bool = True
    in_body: bool = False


class Bearer(Struct, frozen=True, tag="bearer"):
    """A fixed token for the MCP server at `url`."""

    url: str


class Refresh(Struct, frozen=True):
    endpoint: str
    client_id: str
    client_auth: ClientAuth
    scope: str | None = None
    resource: str | None = None


class OAuth(Struct, frozen=True, tag="oauth"):
    """An access token for the MCP server at `url`."""

    url: str
    expires_at: datetime | None = None
    refresh: Refresh | None = None


Auth = Variable | Bearer | OAuth


class Credential(Resource):
    vault_id: str
    auth: Auth
    name: str | None = None
    metadata: dict[str, str] = {}


class Secrets(Struct, frozen=True):
    """`value` is the variable's value, or the bearer or access token."""

    value: str
    refresh_token: str | None = None
    client_secret: str | None = None

    def __repr__(self) -> str:
        return "Secrets(...)"

    @property
    def all(self) -> list[str]:
        return [one for one in (self.value, self.refresh_token, self.client_secret) if one]


def purpose(auth: Auth) -> str:
    """What a credential is for. It never changes, and a vault has one live credential for each."""
    return auth.name if isinstance(auth, Variable) else server_of(auth.url)


def server_of(url: str) -> str:
    """The same for URLs that differ in the host's case, a default port or a trailing slash."""
    try:
        parts = urlsplit(url)
        port = parts.port or {"http": 80, "https": 443}.get(parts.scheme)
    except ValueError:
        return url
    return f"{parts.scheme}://{parts.hostname}:{port}{parts.path.rstrip('/')}?{parts.query}"


def placeholder(vault_id: str, name: str) -> str:
    """It may sit in files for years, so it depends on no key, session or single credential."""
    return "hostler_secret_" + hashlib.sha256(f"{vault_id}/{name}".encode()).hexdigest()[:32]
