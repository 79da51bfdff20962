"""Signing in to an MCP server by OAuth, which ends in a credential in a vault."""

import asyncio
import base64
import hashlib
import secrets
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from importlib import import_module
from typing import TYPE_CHECKING, Literal, cast
from urllib.parse import urlencode, urlsplit

from hostler.core.errors import HostlerError, Invalid, NotFound, Overloaded
from hostler.core.ids import new_id, now
from hostler.core.masking import Mask
from hostler.core.vaults import ClientAuth, Credential, OAuth, Refresh, Secrets, purpose
from hostler.net import hosts
from hostler.runtime.oauth import grant_in, post, token_request
from hostler.runtime.vault_rules import check_secret, check_url
from hostler.store.sql import Tx

if TYPE_CHECKING:
    from hostler.runtime.services import Runtime

LIFE = timedelta(minutes=10)
MOST_OPEN = 100  # for each tenant


@dataclass
class Login:
    tenant: str
    vault_id: str
    url: str
    redirect_uri: str
    refresh: Refresh
    issuer: str
    names_issuer: bool  # whether the provider has promised to, in its answer
    client_secret: str | None = field(repr=False)
    verifier: str = field(default_factory=lambda: secrets.token_urlsafe(48), repr=False)
    authorization_url: str = ""
    id: str = field(default_factory=lambda: new_id("login_"))
    expires_at: datetime = field(default_factory=lambda: now() + LIFE)
    status: Literal["pending", "succeeded", "failed"] = "pending"
    error: str | None = None
    credential_id: str | None = None


class McpLogins:
    """They are kept in memory alone, so a restart ends those under way."""

    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime
        self._by_id: dict[str, Login] = {}
        self._by_state: dict[str, Login] = {}

    async def start(
        self,
        tenant: str,
        vault_id: str,
        url: str,
        redirect_uri: str,
        scope: str | None = None,
        client_id: str | None = None,
        client_secret: str | None = None,
    ) -> Login:
        await self._check(tenant, vault_id, url, redirect_uri)
        if client_secret is not None:
            check_secret(client_secret, "client_secret")
            if not client_id:
                raise Invalid("A client secret needs its client id.", param="client_id")
        await asyncio.to_thread(import_module, "hostler.runtime.mcp_discovery")  # it is slow
        from hostler.runtime.mcp_discovery import discover, register

        async with await self._runtime.credentials.refresher.client(tenant) as client:
            issuer, resource, usual_scope = await discover(client, url)
            method = None
            if not client_id:
                made = await register(client, issuer, redirect_uri)
                client_id, client_secret = made.client_id, made.client_secret
                method = cast(ClientAuth | None, made.token_endpoint_auth_method)
        method = (client_secret and method) or issuer.client_auth(bool(client_secret))
        login = Login(
            tenant,
            vault_id,
            url,
            redirect_uri,
            # With no scope, a refresh keeps whatever the person has granted.
            Refresh(issuer.token_endpoint, client_id, method, resource=resource),
            issuer.issuer,
            bool(issuer.authorization_response_iss_parameter_supported),
            None if method == "none" else client_secret,
        )
        challenge = base64.urlsafe_b64encode(hashlib.sha256(login.verifier.encode()).digest())
        query = {
            "response_type": "code",
            "client_id": client_id,
            "redirect_uri": redirect_uri,
            "state": (state := secrets.token_urlsafe(32)),
            "code_challenge": challenge.decode().rstrip("="),
            "code_challenge_method": "S256",
            "resource": resource,
            "scope": scope or usual_scope,
        }
        page, asked = issuer.authorization_endpoint, {k: v for k, v in query.items() if v}
        login.authorization_url = f"{page}{'&' if '?' in page else '?'}{urlencode(asked)}"
        self._by_id[login.id] = self._by_state[state] = login
        return login

    def get(self, tenant: str, login_id: str) -> Login:
        login = self._by_id.get(login_id)
        if login is None or login.tenant != tenant or login.expires_at < now():
            raise NotFound("There is no such login, or it has expired. Start it again.")
        return login

    async def finish(self, state: str, code: str | None, iss: str | None, error: str) -> Login:
        """`state` works once, and is all that vouches for the caller."""
        login = self._by_state.pop(state, None)
        if login is None or login.expires_at < now():
            raise Invalid("This sign-in has expired or was already used. Start it again.")
        try:
            if (iss or login.names_issuer) and iss != login.issuer:
                raise Invalid("The answer came from another provider than was asked.")
            if error or not code:
                raise Invalid(f"The provider did not sign you in: {error[:500] or 'no code came'}.")
            login.credential_id = (await self._redeem(login, code)).id
            login.status = "succeeded"
        except HostlerError as failure:
            login.status, login.error = "failed", failure.message
        login.client_secret = None
        return login

    async def tidy(self) -> None:
        self._by_id = {k: one for k, one in self._by_id.items() if one.expires_at > now()}
        self._by_state = {k: one for k, one in self._by_state.items() if one.expires_at > now()}

    async def _check(self, tenant: str, vault_id: str, url: str, redirect_uri: str) -> None:
        check_url(url, "mcp_server_url")
        check_url(redirect_uri, "redirect_uri")
        back = urlsplit(redirect_uri)
        if back.scheme != "https" and not hosts.is_loopback(hosts.split(back.netloc)[0]):
            raise Invalid("A redirect URI uses https, or is on loopback.", param="redirect_uri")
        credentials = self._runtime.credentials
        await self._runtime.database.read(
            tenant, lambda tx: credentials.check_vaults(tx, [vault_id])
        )
        await self.tidy()
        if sum(one.tenant == tenant for one in self._by_state.values()) >= MOST_OPEN:
            raise Overloaded(f"{MOST_OPEN} sign-ins are under way. Finish one, or wait.")

    async def _redeem(self, login: Login, code: str) -> Credential:
        from hostler.runtime.mcp_discovery import complaint

        credentials = self._runtime.credentials
        form: dict[str, str | None] = {"grant_type": "authorization_code", "code": code}
        form |= {"redirect_uri": login.redirect_uri, "code_verifier": login.verifier}
        request = token_request(login.refresh, login.client_secret, form)
        async with await credentials.refresher.client(login.tenant) as client:
            answer = await post(client, login.refresh.endpoint, *request)
        if (grant := grant_in(answer)) is None:
            mask = Mask([code, login.verifier, login.client_secret or code])
            raise Invalid(f"The provider gave no token: {mask.text(complaint(answer))}")
        auth, kept = OAuth(login.url, grant.expiry), Secrets(grant.access_token)
        if grant.refresh_token:
            auth = OAuth(login.url, grant.expiry, login.refresh)
            kept = Secrets(grant.access_token, grant.refresh_token, login.client_secret)

        def keep(tx: Tx) -> Credential:
            vaults = credentials.vaults
            for old, _ in vaults.opened(tx, login.vault_id):
                if purpose(old.auth) == purpose(auth):
                    vaults.archive_credential(tx, login.vault_id, old.id)
            new = Credential(id=new_id("vcrd_"), vault_id=login.vault_id, auth=auth)
            return vaults.add_credential(tx, new, kept)

        return await self._runtime.database.write(login.tenant, keep)
