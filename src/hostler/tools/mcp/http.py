"""The SDK's HTTP transports, over the guarded client and with the vault's tokens."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from time import monotonic
from typing import Any

import aiohttp
import httpx2
import msgspec
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from yarl import URL

from hostler.net.client import guarded_client
from hostler.sandbox.base import Sandbox
from hostler.sandbox.connector import SandboxConnector
from hostler.sandbox.output import printable
from hostler.tools.mcp.failures import MAX_MESSAGE_BYTES, TOO_LARGE, McpFailure
from hostler.tools.mcp.pace import Pace
from hostler.tools.mcp.reports import Reports

# The headers that sign a request in. Given ones that got a 401, it gives others or None.
SignIn = Callable[[Mapping[str, str] | None], Awaitable[Mapping[str, str] | None]]

_NO_DEADLINE = aiohttp.ClientTimeout()  # each request has its own, further up
_SET_BY_AIOHTTP = ("accept-encoding", "connection", "content-length", "host")
_STREAM = "text/event-stream"
_BETWEEN_STREAMS = 0.5  # seconds. A server chooses when the SDK comes back, and may say at once


class _Envelope(msgspec.Struct):
    id: int | str | None = None
    method: str | None = None


@asynccontextmanager
async def over_http(
    url: str, reach: Sequence[str] | Sandbox, sign_in: SignIn, sse: bool, reports: Reports
) -> AsyncIterator[Any]:
    """`reach` is the private hosts that are granted, or the sandbox that the server is in."""
    async with guarded_client(reach) if isinstance(reach, Sequence) else _into(reach) as session:
        transport = _Transport(session, sign_in, sse, reports)
        client = httpx2.AsyncClient(transport=transport, trust_env=False)
        most = 2 * MAX_MESSAGE_BYTES  # `_Body` refuses first, and says why
        if sse:
            opening = sse_client(
                url,
                httpx_client_factory=lambda headers=None, timeout=None, auth=None: client,
                max_sse_event_size=most,
            )
        else:
            opening = streamable_http_client(
                url, http_client=client, max_sse_event_size=most, keep_open_on_network_error=True
            )
        async with opening as streams:
            yield streams


def _into(sandbox: Sandbox) -> aiohttp.ClientSession:
    refusal = partial(McpFailure, "Nothing listens on that port in the sandbox.", unsent=True)
    connector = SandboxConnector(sandbox, refusal)
    return aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())


class _Transport(httpx2.AsyncBaseTransport):
    """Reports failures itself, since the SDK drops the status that says what to do next."""

    def __init__(
        self, session: aiohttp.ClientSession, sign_in: SignIn, sse: bool, reports: Reports
    ) -> None:
        self._session = session
        self._sign_in = sign_in
        self._sse = sse
        self._next_stream = 0.0
        self._reports = reports

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        body = await request.aread()
        sent = msgspec.json.decode(body, type=_Envelope) if body else _Envelope()
        is_line = self._sse and request.method == "GET"  # which carries every answer
        vital = self._sse or (sent.id is not None and sent.method is not None)
        if request.method == "GET":
            await asyncio.sleep(max(self._next_stream - monotonic(), 0))
            self._next_stream = monotonic() + _BETWEEN_STREAMS
        try:
            response = await self._send(request, body)
            if vital and (failure := await self._refusal(request, sent.method, response)):
                response.close()
                raise failure
        except McpFailure as failure:
            if vital:
                self._reports.fail(failure)
            raise httpx2.NetworkError(str(failure)) from None
        if sent.method == "tools/call" and not self._sse and _is_not_mcp(response):
            # Such as a proxy's 504, which the SDK would pass off as the server's own refusal.
            self._reports.fail_alone(McpFailure(f"It answered {response.status}."))
        # aiohttp has already undone any compression.
        kept = [(k, v) for k, v in response.raw_headers if k.lower() != b"content-encoding"]
        stream = _Body(response, self._reports, is_line)
        return httpx2.Response(response.status, headers=kept, stream=stream)

    async def _send(self, request: httpx2.Request, body: bytes) -> aiohttp.ClientResponse:
        own = {k: v for k, v in request.headers.items() if k not in _SET_BY_AIOHTTP}

        async def send(login: Mapping[str, str]) -> aiohttp.ClientResponse:
            return await self._session.request(
                request.method,
                URL(str(request.url), encoded=True),
                headers={**own, **login},
                data=body or None,
                allow_redirects=False,  # the SDK follows those that stay on the origin
                timeout=_NO_DEADLINE,
            )

        try:
            response = await send(login := await self._sign_in(None) or {})
            if response.status == 401 and (fresh := await self._sign_in(login)):
                response.close()
                response = await send(fresh)
        except aiohttp.ClientConnectorError as error:
            raise McpFailure(f"{error}.", unsent=True) from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            # The guard's refusal is of just this class. Other texts may quote the URL.
            if type(error) is aiohttp.ClientConnectionError:
                raise McpFailure(str(error)) from None
            raise McpFailure(f"The connection broke ({type(error).__name__}).") from None
        return response

    async def _refusal(
        self, request: httpx2.Request, method: str | None, response: aiohttp.ClientResponse
    ) -> McpFailure | None:
        if (status := response.status) < 400:
            return None
        in_session = "mcp-session-id" in request.headers or (self._sse and method is not None)
        forgotten = in_session and status in (400, 404)
        if not (forgotten or self._sse or status in (401, 403) or method == "initialize"):
            return None  # it may be an answer in JSON-RPC
        said = b""
        with suppress(aiohttp.ClientError, OSError):
            async with asyncio.timeout(1):
                said = b"" if "html" in response.content_type else await response.content.read(2000)
        words = " ".join(printable(said).split())
        quoted = f": {words}" if 0 < len(words) < 500 else "."  # a cut could hide a secret's end
        return McpFailure(f"It answered {status}{quoted}", unsent=forgotten, status=status)


def _is_not_mcp(response: aiohttp.ClientResponse) -> bool:
    redirect, known = response.status in range(300, 400), ("application/json", _STREAM)
    return response.status >= 500 or not (redirect or response.content_type in known)


class _Body(httpx2.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse, reports: Reports, is_line: bool) -> None:
        self._response = response
        self._reports = reports
        self._is_line = is_line and response.status == 200

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size, endless, pace = 0, self._response.content_type == _STREAM, Pace()
        try:
            async for chunk in self._response.content.iter_any():
                lines = max(map(chunk.count, b"\r\n")) if endless else 0
                if (size := 0 if lines else size + len(chunk)) > MAX_MESSAGE_BYTES:
                    self._reports.fail(McpFailure(TOO_LARGE))
                    raise httpx2.ReadError(TOO_LARGE)
                yield chunk
                await pace.after(lines)
        except (aiohttp.ClientError, OSError) as error:
            raise httpx2.ReadError(type(error).__name__) from None
        finally:
            if self._is_line:
                self._reports.end(McpFailure("It closed its event stream."))

    async def aclose(self) -> None:
        self._response.release()
