"""Trying MCP servers, and signing in to them."""

import asyncio
from functools import partial
from typing import TYPE_CHECKING

from msgspec import Raw, Struct

from hostler.api.call import Call
from hostler.api.decoding import Body
from hostler.api.pages import Json
from hostler.api.routing import Router
from hostler.core.access import Permission
from hostler.core.errors import Invalid
from hostler.core.masking import Mask

if TYPE_CHECKING:
    from hostler.runtime.mcp_links import Link
    from hostler.runtime.mcp_logins import Login, McpLogins

router = Router()

CALLBACK = "/v1/oma/oauth/callback"
TRY_SECONDS = 50  # clients give up on a silent server


class Authorize(Body):
    vault_id: str
    mcp_server_url: str
    redirect_uri: str | None = None
    scope: str | None = None
    client_id: str | None = None
    client_secret: str | None = None


class Callback(Struct):
    state: str
    code: str | None = None
    iss: str | None = None
    error: str = ""
    error_description: str = ""


@router.post("/v1/oma/sessions/{id}/mcp/try", Permission.WRITE)
async def try_servers(call: Call) -> Raw:
    from hostler.runtime.mcp_links import McpLinks

    runtime, tenant = call.runtime, call.caller.tenant
    session, _ = await call.read(lambda: runtime.sessions.get(call.tx, call.path["id"]))
    if session.archived_at:
        raise Invalid(f"The session {session.id} is archived, so it connects to nothing.")
    mask = await runtime.credentials.mask(tenant, session) or Mask()
    pool, sandbox = runtime.lazy.get(McpLinks), partial(runtime.visits.open, tenant, session.id)
    links = [pool.get(tenant, session, server) for server in session.agent.spec.mcp_servers]
    await asyncio.gather(*(link.refresh(sandbox, TRY_SECONDS) for link in links))
    result = {"data": [_tried(link, mask) for link in links]}
    return await call.write(lambda: result)


@router.post("/v1/oma/oauth/authorize", Permission.WRITE)
async def authorize(call: Call, body: Authorize) -> Raw:
    if not (back := body.redirect_uri or ((origin := call.origin()) and origin + CALLBACK)):
        raise Invalid("No server listens here, so give a redirect URI.", param="redirect_uri")
    login = await _logins(call).start(
        call.caller.tenant,
        body.vault_id,
        body.mcp_server_url,
        back,
        body.scope,
        body.client_id,
        body.client_secret,
    )
    return await call.write(lambda: _login(login) | {"authorization_url": login.authorization_url})


@router.get("/v1/oma/oauth/logins/{id}", Permission.WRITE)
async def retrieve_login(call: Call) -> Json:
    return _login(_logins(call).get(call.caller.tenant, call.path["id"]))


@router.get(CALLBACK, Permission.PUBLIC)
async def callback(call: Call, query: Callback) -> Json | None:
    error = " ".join(filter(None, [query.error, query.error_description]))
    login = await _logins(call).finish(query.state, query.code, query.iss, error)
    if "html" not in (call.header(b"accept") or ""):
        return {"status": login.status, "error": login.error}
    text = login.error or "You are signed in, and can close this page."
    headers = ((b"x-content-type-options", b"nosniff"), (b"cache-control", b"no-store"))
    status = 400 if login.error else 200
    await call.answer(status, text.encode(), b"text/plain; charset=utf-8", headers)
    return None


def _logins(call: Call) -> "McpLogins":
    from hostler.runtime.mcp_logins import McpLogins

    return call.runtime.lazy.get(McpLogins)


def _login(login: "Login") -> Json:
    return {
        "type": "oauth_login",
        "id": login.id,
        "vault_id": login.vault_id,
        "status": login.status,
        "error": login.error,
        "credential_id": login.credential_id,
        "expires_at": login.expires_at,
    }


def _tried(link: "Link", mask: Mask) -> Json:
    from hostler.runtime.mcp_links import advice

    failure, listing = link.failure, link.listing
    kind = "authentication" if failure and failure.is_authentication else "connection"
    return {
        "name": link.server.name,
        "status": f"{kind}_failed" if failure else "connected",
        "error": failure and mask.text(advice(link.server, failure)),
        "warnings": list(map(mask.text, listing.warnings if listing else ())),
        "tools": [
            {"name": one.name, "description": mask.text(one.description), "schema": one.schema}
            for one in (listing.tools.values() if listing else ())
        ],
    }
