"""Tries a credential on its MCP server, over the Streamable HTTP transport."""

import asyncio
import contextlib
import re
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import msgspec

from hostler.core.errors import Invalid
from hostler.core.masking import MASK, Mask
from hostler.core.vaults import Credential, Secrets, Variable
from hostler.runtime.oauth import Answer, Refreshed, Refresher, post

if TYPE_CHECKING:
    import aiohttp

Verdict = Literal["valid", "invalid", "unknown"]

SHOWN_CHARACTERS = 4096
_HELLO = {
    "protocolVersion": "2025-06-18",
    "capabilities": {},
    "clientInfo": {"name": "hostler", "version": "1"},
}
STEPS: list[dict[str, Any]] = [
    {"id": 1, "method": "initialize", "params": _HELLO},
    {"method": "notifications/initialized"},
    {"id": 2, "method": "tools/list"},
]
_VERSION = re.compile(r'"protocolVersion"\s*:\s*"([0-9-]{10})"')
_TOKEN_FIELD = re.compile(r"""(?i)((?:_token|_secret)["']?\s*[:=]\s*["']?)[^"'&\s]+""")


class Probe(NamedTuple):
    """The step that failed."""

    method: str
    answer: Answer | None


class Validation(NamedTuple):
    verdict: Verdict
    probe: Probe | None = None
    refresh: Refreshed | None = None


async def validate(
    refresher: Refresher, tenant: str, credential: Credential, secrets: Secrets | None
) -> Validation:
    """A token that is refused is refreshed and tried again. The answers hold no secret."""
    if isinstance(credential.auth, Variable):
        raise Invalid("Only a credential for an MCP server can be validated.")
    if secrets is None:
        return Validation("invalid")
    url, mask, refreshed = credential.auth.url, Mask(secrets.all), None
    async with await refresher.client(tenant) as client:
        failed = await _probe(client, url, secrets.value)
        if failed and failed.answer and failed.answer.status == 401:
            refreshed = await refresher.refresh(tenant, credential, secrets)
            if refreshed.status == "succeeded" and refreshed.secrets:
                mask.learn(refreshed.secrets.all)
                failed = await _probe(client, url, refreshed.secrets.value)
    return Validation(
        _verdict(failed, refreshed),
        failed and failed._replace(answer=_scrubbed(failed.answer, mask)),
        refreshed and Refreshed(refreshed.status, None, _scrubbed(refreshed.answer, mask)),
    )


def _verdict(failed: Probe | None, refreshed: Refreshed | None) -> Verdict:
    if failed is None:
        return "valid"
    if not (failed.answer and failed.answer.status in (401, 403)):
        return "unknown"
    if refreshed and refreshed.status in ("failed", "connect_error"):
        answer = refreshed.answer
        if answer is None or answer.status == 429 or answer.status >= 500:
            return "unknown"
    return "invalid"


async def _probe(client: "aiohttp.ClientSession", url: str, token: str) -> Probe | None:
    from aiohttp import ClientError

    headers = {
        "authorization": f"Bearer {token}",
        "content-type": "application/json",
        "accept": "application/json, text/event-stream",
    }
    try:
        for step in STEPS:
            answer = await post(
                client, url, headers, msgspec.json.encode({"jsonrpc": "2.0", **step})
            )
            # A server with no tools refuses the list, but only after it has let us in.
            if not (answer and answer.ok and (step is not STEPS[0] or '"result"' in answer.body)):
                return Probe(step["method"], answer)
            if answer.mcp_session:
                headers["mcp-session-id"] = answer.mcp_session
            if version := _VERSION.search(answer.body):
                headers.setdefault("mcp-protocol-version", version[1])
        return None
    finally:
        if "mcp-session-id" in headers:
            with contextlib.suppress(ClientError, OSError, ValueError):
                async with asyncio.timeout(2):
                    (await client.delete(url, headers=headers, allow_redirects=False)).release()


def _scrubbed(answer: Answer | None, mask: Mask) -> Answer | None:
    if answer is None:
        return None
    body = _TOKEN_FIELD.sub(rf"\1{MASK}", mask.text(answer.body))
    truncated = answer.truncated or len(body) > SHOWN_CHARACTERS
    kind = mask.text(answer.content_type).encode(errors="replace").decode()
    return Answer(answer.status, kind, body[:SHOWN_CHARACTERS], truncated)
