"""A credential's `auth`, which the official APIs take and show alike."""

from datetime import datetime
from typing import Annotated, TypeVar

from msgspec import UNSET, Meta, UnsetType
from msgspec.structs import replace

from hostler.api.decoding import Body
from hostler.api.pages import Json
from hostler.core.errors import Invalid
from hostler.core.vaults import Auth, Bearer, ClientAuth, OAuth, Refresh, Secrets, Variable

A = TypeVar("A", bound=Auth)
Moment = Annotated[datetime, Meta(tz=True)]

_TYPES = {Variable: "environment_variable", Bearer: "static_bearer", OAuth: "mcp_oauth"}


class Unrestricted(Body, tag="unrestricted"):
    pass


class Limited(Body, tag="limited"):
    allowed_hosts: tuple[str, ...]


class Location(Body):
    header: bool | UnsetType = UNSET
    body: bool | UnsetType = UNSET


class ClientLogin(Body):
    type: ClientAuth
    client_secret: str | None = None


class NewVariable(Body, tag="environment_variable"):
    secret_name: str
    secret_value: str
    networking: Unrestricted | Limited
    injection_location: Location | None = None

    def read(self) -> tuple[Auth, Secrets]:
        where = self.injection_location or Location(header=True, body=True)
        places = (where.header is True, where.body is True)
        auth = Variable(self.secret_name, _hosts(self.networking), *places)
        return auth, Secrets(self.secret_value)


class NewBearer(Body, tag="static_bearer"):
    mcp_server_url: str
    token: str

    def read(self) -> tuple[Auth, Secrets]:
        return Bearer(self.mcp_server_url), Secrets(self.token)


class NewRefresh(Body):
    token_endpoint: str
    client_id: str
    refresh_token: str
    token_endpoint_auth: ClientLogin
    scope: str | None = None
    resource: str | None = None


class NewOAuth(Body, tag="mcp_oauth"):
    mcp_server_url: str
    access_token: str
    expires_at: Moment | None = None
    refresh: NewRefresh | None = None

    def read(self) -> tuple[Auth, Secrets]:
        auth = OAuth(self.mcp_server_url, self.expires_at)
        if (new := self.refresh) is None:
            return auth, Secrets(self.access_token)
        login = new.token_endpoint_auth
        refresh = Refresh(new.token_endpoint, new.client_id, login.type, new.scope, new.resource)
        secrets = Secrets(self.access_token, new.refresh_token, login.client_secret)
        return replace(auth, refresh=refresh), secrets


class VariableChanges(Body, tag="environment_variable"):
    secret_value: str | None = None
    networking: Unrestricted | Limited | None = None
    injection_location: Location | None = None

    def apply(self, old: Auth, secrets: Secrets) -> tuple[Auth, Secrets]:
        where = self.injection_location or Location()
        hosts = _hosts(self.networking) if self.networking else UNSET
        auth = _changed(Variable, old, hosts=hosts, in_headers=where.header, in_body=where.body)
        return auth, _with(secrets, value=self.secret_value)


class BearerChanges(Body, tag="static_bearer"):
    token: str | None = None

    def apply(self, old: Auth, secrets: Secrets) -> tuple[Auth, Secrets]:
        return _changed(Bearer, old), _with(secrets, value=self.token)


class RefreshChanges(Body):
    refresh_token: str | None = None
    scope: str | None = None
    token_endpoint_auth: ClientLogin | None = None


class OAuthChanges(Body, tag="mcp_oauth"):
    access_token: str | None = None
    expires_at: Moment | UnsetType | None = UNSET
    refresh: RefreshChanges | None = None

    def apply(self, old: Auth, secrets: Secrets) -> tuple[Auth, Secrets]:
        auth = _changed(OAuth, old, expires_at=self.expires_at)
        secrets = _with(secrets, value=self.access_token)
        if (new := self.refresh) is None:
            return auth, secrets
        if auth.refresh is None:
            raise Invalid(
                "This credential has no token endpoint. Create a new one with `refresh`.",
                param="auth.refresh",
            )
        if new.scope is not None:
            auth = replace(auth, refresh=replace(auth.refresh, scope=new.scope or None))
        login = new.token_endpoint_auth
        if login and login.type == "none":
            raise Invalid(
                "A client's way to authenticate cannot change. Create a new credential.",
                param="auth.refresh.token_endpoint_auth.type",
            )
        client_secret = login.client_secret if login else None
        return auth, _with(secrets, refresh_token=new.refresh_token, client_secret=client_secret)


def render(auth: Auth) -> Json:
    shown: Json = {"type": _TYPES[type(auth)]}
    if isinstance(auth, Variable):
        limited = {"type": "limited", "allowed_hosts": auth.hosts}
        return shown | {
            "secret_name": auth.name,
            "networking": {"type": "unrestricted"} if auth.hosts is None else limited,
            "injection_location": {"header": auth.in_headers, "body": auth.in_body},
        }
    shown["mcp_server_url"] = auth.url
    if isinstance(auth, OAuth):
        shown["expires_at"] = auth.expires_at
        shown["refresh"] = (refresh := auth.refresh) and {
            "token_endpoint": refresh.endpoint,
            "client_id": refresh.client_id,
            "token_endpoint_auth": {"type": refresh.client_auth},
            "scope": refresh.scope,
            "resource": refresh.resource,
        }
    return shown


def _hosts(networking: Unrestricted | Limited) -> tuple[str, ...] | None:
    return networking.allowed_hosts if isinstance(networking, Limited) else None


def _with(secrets: Secrets, **new: str | None) -> Secrets:
    return replace(secrets, **{name: value for name, value in new.items() if value is not None})


def _changed(kind: type[A], auth: Auth, **new: object) -> A:
    if not isinstance(auth, kind):
        raise Invalid(
            f"This credential's type is {_TYPES[type(auth)]}, and cannot change.", param="auth.type"
        )
    return replace(auth, **{name: value for name, value in new.items() if value is not UNSET})
