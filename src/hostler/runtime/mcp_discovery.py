"""Finds where to sign in to an MCP server, and registers there: RFCs 9728, 8414 and 7591."""

import asyncio
from contextlib import suppress
from typing import NamedTuple, TypeVar, get_args
from urllib.parse import urlsplit

import aiohttp
import httpx2
import msgspec
from mcp.client.auth import utils
from mcp.shared.auth_utils import check_resource_allowed, resource_url_from_server_url
from msgspec import Struct

from hostler.core.errors import Invalid
from hostler.core.vaults import ClientAuth
from hostler.runtime.oauth import MOST_BYTES, TIMEOUT_SECONDS, Answer, post
from hostler.runtime.validation import STEPS
from hostler.runtime.vault_rules import check_url

T = TypeVar("T")


class _Resource(Struct):
    resource: str
    authorization_servers: list[str]
    scopes_supported: list[str] | None = None


class Issuer(Struct):
    issuer: str
    authorization_endpoint: str
    token_endpoint: str
    registration_endpoint: str | None = None
    scopes_supported: list[str] | None = None
    code_challenge_methods_supported: list[str] | None = None
    token_endpoint_auth_methods_supported: list[str] | None = None
    authorization_response_iss_parameter_supported: bool | None = None

    def client_auth(self, has_secret: bool) -> ClientAuth:
        methods = self.token_endpoint_auth_methods_supported or ["client_secret_basic"]
        if not has_secret:
            return "none"
        return "client_secret_basic" if "client_secret_basic" in methods else "client_secret_post"


class Registration(Struct):
    client_id: str
    client_secret: str | None = None
    token_endpoint_auth_method: str | None = None


class Discovered(NamedTuple):
    issuer: Issuer
    resource: str
    scope: str | None


async def discover(client: aiohttp.ClientSession, url: str) -> Discovered:
    challenge = await _challenge(client, url)
    pointer = utils.extract_resource_metadata_from_www_auth(challenge)
    places = utils.build_protected_resource_metadata_discovery_urls(pointer, url)
    about, resource = await _first(client, places, _Resource), resource_url_from_server_url(url)
    if about and not check_resource_allowed(resource, about.resource):
        raise Invalid("The MCP server asks for a token that is meant for another address.")
    named = about.authorization_servers[0] if about and about.authorization_servers else None
    places = utils.build_oauth_authorization_server_metadata_discovery_urls(named, url)
    if (issuer := await _first(client, places, Issuer)) is None:
        raise Invalid(
            "This MCP server names no OAuth authorization server that answers. If it takes a "
            "fixed token, put that in the vault."
        )
    _check(issuer, named, url)
    scope = utils.extract_scope_from_www_auth(challenge)
    scope = scope or " ".join((about and about.scopes_supported) or ())
    if scope and "offline_access" in set(issuer.scopes_supported or ()) - set(scope.split()):
        scope += " offline_access"
    return Discovered(issuer, about.resource if about else resource, scope or None)


async def register(client: aiohttp.ClientSession, issuer: Issuer, redirect: str) -> Registration:
    if not issuer.registration_endpoint:
        raise Invalid(
            f"This provider does not register clients by itself. Register one with the redirect "
            f"URI {redirect}, and give its client id.",
            param="client_id",
        )
    methods = issuer.token_endpoint_auth_methods_supported or ["none"]
    wanted = {
        "client_name": "Hostler",
        "redirect_uris": [redirect],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": issuer.client_auth("none" not in methods),
    }
    headers = {"content-type": "application/json", "accept": "application/json"}
    answer = await post(client, issuer.registration_endpoint, headers, msgspec.json.encode(wanted))
    if not (answer and answer.ok and (made := _read(answer.body, Registration))):
        raise Invalid(f"The provider did not register a client: {complaint(answer)}")
    if made.token_endpoint_auth_method not in (None, *get_args(ClientAuth)):
        raise Invalid("The provider wants a kind of client authentication that Hostler lacks.")
    return made


def complaint(answer: Answer | None) -> str:
    if answer is None:
        return "it did not answer, or its address is private and not granted."
    said = _read(answer.body, dict) or {}
    words = (str(said[key])[:300] for key in ("error", "error_description") if key in said)
    return f"it answered {' '.join([str(answer.status), *words])}."


def _check(issuer: Issuer, named: str | None, url: str) -> None:
    if named and issuer.issuer.rstrip("/") != named.rstrip("/"):
        raise Invalid("The authorization server describes itself under another issuer's name.")
    if "S256" not in (issuer.code_challenge_methods_supported or ["S256"]):
        raise Invalid("The authorization server does not support PKCE with S256.")
    for name in ("authorization_endpoint", "token_endpoint", "registration_endpoint"):
        if endpoint := getattr(issuer, name):
            check_url(endpoint, name)
            if urlsplit(endpoint).scheme not in ("https", urlsplit(url).scheme):
                raise Invalid(f"The provider's {name} does not use https.")


async def _challenge(client: aiohttp.ClientSession, url: str) -> httpx2.Response:
    """What the server says to a stranger."""
    hello, accept = {"jsonrpc": "2.0", **STEPS[0]}, "application/json, text/event-stream"
    try:
        async with (
            asyncio.timeout(TIMEOUT_SECONDS),
            client.post(url, json=hello, headers={"accept": accept}) as response,
        ):
            return httpx2.Response(response.status, headers=response.raw_headers)
    except (aiohttp.ClientError, OSError, ValueError) as error:
        reason = error if isinstance(error, aiohttp.ClientConnectionError) else "it did not answer."
        raise Invalid(f"Cannot reach the MCP server: {reason}", param="mcp_server_url") from None


async def _first(client: aiohttp.ClientSession, places: list[str], kind: type[T]) -> T | None:
    for place in places:
        with suppress(aiohttp.ClientError, OSError, ValueError):
            async with asyncio.timeout(TIMEOUT_SECONDS / 3), client.get(place) as response:
                data = bytearray()
                while len(data) <= MOST_BYTES and (chunk := await response.content.readany()):
                    data += chunk
                if response.status == 200 and (found := _read(data.decode(), kind)):
                    return found
    return None


def _read(text: str, kind: type[T]) -> T | None:
    try:
        return msgspec.json.decode(text, type=kind)
    except (msgspec.DecodeError, RecursionError):
        return None
