"""Holds the answer to a new session until its required MCP servers have started."""

import asyncio
from contextlib import suppress

import msgspec

from hostler.api.call import Call
from hostler.core.errors import DependencyFailed
from hostler.core.records import MAIN, ModelStarted, TurnEnded
from hostler.runtime.mcp_links import URL_START_SECONDS


async def require_servers(call: Call, created: msgspec.Raw) -> None:
    """A server that needs the sandbox can take minutes, so only its turn tells of a failure."""
    if b'"required":true' not in bytes(created):
        return
    session_id = msgspec.json.decode(created)["id"]
    watch = call.runtime.sessions.watch(call.caller.tenant, session_id, after=0)
    async with watch as (session, head, subscription):
        servers = session.agent.spec.mcp_servers
        if not (head.sent_at and any(s.required and s.url and not s.from_sandbox for s in servers)):
            return
        with suppress(TimeoutError):
            async with asyncio.timeout(URL_START_SECONDS + 5):
                while (records := await subscription.next()) is not None:
                    for record in records:
                        if record.thread == MAIN and isinstance(record, ModelStarted | TurnEnded):
                            _judge(session_id, record)
                            return


def _judge(session_id: str, first: ModelStarted | TurnEnded) -> None:
    failure = first.failure if isinstance(first, TurnEnded) else None
    if failure and failure.kind.startswith("mcp_"):
        advice = f"The session {session_id} is idle, and tries again at its next message."
        raise DependencyFailed(f"{failure.message} {advice}", code="mcp_server_startup_failed")
