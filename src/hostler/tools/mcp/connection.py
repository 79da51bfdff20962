"""One session with an MCP server, through the official SDK."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, suppress
from contextvars import Context
from typing import Any, TypeVar

import mcp_types as types
import msgspec
from mcp import Client, MCPError
from mcp.client.subscriptions import SubscriptionLost
from mcp.shared.exceptions import ConnectionClosedError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from hostler.sandbox.base import SandboxUnavailable
from hostler.tools.mcp.failures import McpFailure, McpRefusal
from hostler.tools.mcp.http import over_http as over_http
from hostler.tools.mcp.listing import MAX_TOOLS, Listing
from hostler.tools.mcp.reports import Reports, request_failure
from hostler.tools.mcp.stdio import over_stdio as over_stdio

T = TypeVar("T")
Transport = Callable[[Reports], AbstractAsyncContextManager[Any]]
logger = logging.getLogger(__name__)

_CLOSE_SECONDS = 3
_CLIENT = types.Implementation(name="hostler", version="1")

# These quote URLs and messages, which may hold secrets. Failures go to the session instead.
for _name in ("client", "mcp.client", "mcp.shared", "httpx2"):
    logging.getLogger(_name).setLevel(logging.CRITICAL)


class Connection:
    """The SDK's client must be entered and left by one task, so each connection has its own."""

    def __init__(self, transport: Transport) -> None:
        self.stale = True  # whether its tools may have changed since they were listed
        self._reports = Reports()
        self._ready: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self._page: list[Any] = []
        self.task = asyncio.create_task(self._hold(transport), context=Context())
        self._reports.ended.add_done_callback(self._wind_down)

    @property
    def alive(self) -> bool:
        return not self._reports.ended.done()

    def close(self) -> None:
        self._reports.end(McpFailure("The connection was closed."))

    async def opened(self) -> None:
        await self._request(lambda _: asyncio.sleep(0))

    async def list_tools(self) -> Listing:
        """One at a time."""
        self.stale = False
        return await self._request(self._list)

    async def call(self, tool: str, arguments: dict[str, Any], meta: Any = None) -> dict[str, Any]:
        """The result's JSON. Cancelling this tells the server to stop."""
        result = await self._request(
            lambda client: client.call_tool(tool, arguments, meta=meta or None)
        )
        return result.model_dump(by_alias=True, mode="json", exclude_none=True)

    async def _request(self, send: Callable[[Client], Awaitable[T]]) -> T:
        async def attempt() -> T:
            request_failure.set(failed)
            return await send(await asyncio.shield(self._ready))

        ended = self._reports.ended
        if ended.done():
            raise McpFailure(str(ended.result()), unsent=True, status=ended.result().status)
        failed: asyncio.Future[McpFailure] = asyncio.get_running_loop().create_future()
        task = asyncio.create_task(attempt())
        either: list[asyncio.Future[Any]] = [task, ended]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        finally:
            task.cancel()
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
        if task.done() and not task.cancelled() and not task.exception():
            return task.result()
        if not ended.done():
            error = task.exception()
            assert error
            if failed.done():
                raise McpFailure(f"{failed.result()} {_describe(error)}")
            if not isinstance(error, ConnectionClosedError):
                raise McpRefusal(_describe(error))
            self._reports.end(McpFailure(_describe(error)))
        raise (failed if failed.done() else ended).result()

    async def _list(self, client: Client) -> Listing:
        listing, cursor = Listing(client.instructions), None
        seen: set[str] = set()
        while client.server_capabilities.tools is not None:
            cursor = (await client.list_tools(cursor=cursor)).next_cursor
            page, self._page = self._page, []
            await asyncio.to_thread(listing.add, page)
            if not cursor or cursor in seen or listing.full or len(seen) == MAX_TOOLS:
                break
            seen.add(cursor)
        return listing

    async def _keep_page(self, message: Any, call_next: Any) -> Any:
        """The SDK would refuse a whole list for one odd tool, so it sees only plain ones."""
        result = await call_next(message)
        if message.method == "tools/list" and isinstance(tools := result.get("tools"), list):
            self._page = tools
            return {**result, "tools": list(filter(None, map(_plain, tools[:MAX_TOOLS])))}
        return result

    async def _on_message(self, message: object) -> None:
        self.stale |= isinstance(message, types.ToolListChangedNotification)

    async def _hold(self, transport: Transport) -> None:
        try:
            async with Client(
                transport(self._reports),
                client_info=_CLIENT,
                message_handler=self._on_message,
                middleware=[self._keep_page],
                validate_tool_results=False,
            ) as client:
                following = asyncio.create_task(self._follow(client))
                try:
                    await asyncio.shield(self._reports.ended)
                finally:
                    following.cancel()
        except Exception as error:
            self._reports.end(McpFailure(_describe(error)))
        finally:
            self.close()

    async def _follow(self, client: Client) -> None:
        """Newer servers tell of changes only to those who ask."""
        tools = client.server_capabilities.tools
        self._ready.set_result(client)
        if tools and tools.list_changed and client.protocol_version in MODERN_PROTOCOL_VERSIONS:
            with suppress(MCPError, SubscriptionLost, TimeoutError):
                async with client.listen(tools_list_changed=True) as changes:
                    async for _ in changes:
                        self.stale = True

    def _wind_down(self, _: object) -> None:
        """One that has opened gets a moment to say goodbye."""
        loop = asyncio.get_running_loop()
        timer = loop.call_later(_CLOSE_SECONDS if self._ready.done() else 0, self.task.cancel)
        self.task.add_done_callback(lambda _: timer.cancel())


def _plain(tool: Any) -> dict[str, Any] | None:
    """All that the SDK needs: the arguments that a server wants repeated in headers."""
    if not (isinstance(tool, dict) and isinstance(tool.get("name"), str)):
        return None
    schema = tool.get("inputSchema")
    fields = schema.get("properties") if isinstance(schema, dict) else None
    kept = {}
    if isinstance(fields, dict) and b"x-mcp-header" in msgspec.json.encode(fields):
        kept = {name: field for name, field in fields.items() if isinstance(field, dict)}
    return {"name": tool["name"], "inputSchema": {"type": "object", "properties": kept}}


def _describe(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, MCPError):
        return f"{error.message[:10_000].rstrip('.')} (error {error.code})."
    if isinstance(error, SandboxUnavailable):
        return str(error)
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"Its answer is not valid MCP: {first['msg']} at {'.'.join(map(str, first['loc']))}."
    logger.debug("An MCP exchange failed", exc_info=error)
    return f"It does not speak MCP as expected ({type(error).__name__})."
