"""What `hostler serve` puts on its port while a background engine still has work."""

import asyncio
import contextlib
import hmac
from collections.abc import AsyncIterator, Callable
from pathlib import Path

from aiohttp import (
    ClientConnectorError,
    ClientError,
    ClientResponse,
    ClientSession,
    ClientTimeout,
    DummyCookieJar,
    UnixConnector,
    WSServerHandshakeError,
)
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from yarl import URL

from hostler.api.websocket import MAX_MESSAGE_BYTES, bridge
from hostler.cli.local.address import (
    HELLO,
    OPERATOR_SOCKET,
    RELAY_SOCKET,
    RELAYED_HEADER,
    RETIRE,
    socket_path,
)
from hostler.cli.local.model_keys import ModelKeys
from hostler.cli.lookup import DISCOVER

POLL_SECONDS = 0.2
_ORIGIN = "http://engine"
_OWN_HEADERS = {b"connection", b"transfer-encoding", b"date", b"expect"}


class Relay:
    """Requests wait while the lock changes hands, so no client notices it."""

    def __init__(self, data_dir: Path, admin_key: str) -> None:
        self._data_dir = data_dir
        self._admin_key = admin_key.encode()
        self._engine: dict[str, ClientSession] = {}
        self._app: ASGIApp | None = None
        self._open = asyncio.Event()
        self._requests = 0
        self._answers: set[ClientResponse] = set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        while await self._open.wait() and self._app is None:
            self._requests += 1
            try:
                return await self._forward(scope, receive, send)
            except ClientConnectorError:  # the engine died, and has seen none of this request
                self._open.clear()
            except (ClientError, ClientDisconnect):
                return await Response(None, 503, {"retry-after": "1"})(scope, receive, send)
            finally:
                self._requests -= 1
        assert self._app is not None
        return await self._app(scope, receive, send)

    def take_over(self, app: ASGIApp) -> None:
        self._app = app
        self._open.set()

    async def follow(
        self,
        keys: ModelKeys,
        origin: str,
        on_ready: Callable[[bool, list[tuple[str, str]]], object],
    ) -> bool:
        """Relay until the engine is gone. False if none answered.

        `on_ready` is told whether there were models, and which local ones were found if not.
        """
        answered = False
        async with contextlib.AsyncExitStack() as stack:
            stack.callback(self._wake_readers)
            stack.enter_context(contextlib.suppress(ClientError))
            for name in (OPERATOR_SOCKET, RELAY_SOCKET):
                path = stack.enter_context(socket_path(self._data_dir, name))
                self._engine[name] = await stack.enter_async_context(_session(path))
            stack.callback(self._open.clear)  # before the sessions close
            post = self._engine[OPERATOR_SOCKET].post
            hello = {"model_keys": keys, "serving": True, "origin": origin}
            await (await post(_ORIGIN + HELLO, json=hello, raise_for_status=True)).read()
            models = await self._engine[OPERATOR_SOCKET].get(f"{_ORIGIN}/v1/models")
            found = []
            if not (has_models := bool((await models.json())["data"])):
                found = (await (await post(_ORIGIN + DISCOVER)).json()).get("data", [])
            on_ready(has_models, [(card["provider"], card["model_id"]) for card in found])
            answered = True
            while True:
                self._open.set()
                await asyncio.sleep(POLL_SECONDS)
                if not self._requests:
                    self._open.clear()
                    if (await (await post(_ORIGIN + RETIRE)).json())["retired"]:
                        break
        return answered

    def _wake_readers(self) -> None:
        """Closing a session does not wake those who read its streams."""
        for answer in self._answers:
            answer.content.feed_eof()

    async def _chunks(self, answer: ClientResponse) -> AsyncIterator[bytes]:
        """Ends cleanly when this server stops, as its own streams would."""
        try:
            async for chunk in answer.content.iter_any():
                yield chunk
        except (ClientError, RuntimeError):  # aiohttp raises either for a connection we closed
            if self._open.is_set():
                raise

    async def _forward(self, scope: Scope, receive: Receive, send: Send) -> None:
        # The engine knows every key but this server's own.
        is_admin = scope["path"] not in (HELLO, RETIRE) and any(
            hmac.compare_digest(value.removeprefix(b"Bearer "), self._admin_key)
            for name, value in scope["headers"]
            if name in (b"x-api-key", b"authorization")
        )
        target = scope["raw_path"] + b"?" + scope["query_string"]
        url = URL(f"{_ORIGIN}/{target.decode('latin-1').removeprefix('/')}", encoded=True)
        headers = [
            (name.decode(), value.decode(errors="replace"))
            for name, value in scope["headers"]
            if name not in _OWN_HEADERS and not name.startswith(b"sec-websocket-")
        ]
        engine = self._engine[OPERATOR_SOCKET if is_admin else RELAY_SOCKET]
        if scope["type"] == "websocket":
            try:
                far = await engine.ws_connect(
                    url,
                    headers=headers,
                    protocols=scope["subprotocols"],
                    max_msg_size=MAX_MESSAGE_BYTES,
                )
            except WSServerHandshakeError as refusal:
                await Response(None, refusal.status)(scope, receive, send)
            else:
                await bridge(far, receive, send)
            return
        has_body = any(n in (b"content-length", b"transfer-encoding") for n, _ in scope["headers"])
        body: AsyncIterator[bytes] | None = Request(scope, receive).stream() if has_body else None
        async with engine.request(
            scope["method"], url, headers=headers, data=body, allow_redirects=False
        ) as answer:
            response = StreamingResponse(self._chunks(answer), answer.status)
            response.raw_headers = [
                pair for pair in answer.raw_headers if pair[0].lower() not in _OWN_HEADERS
            ]
            self._answers.add(answer)
            with contextlib.suppress(ClientError):  # too late for a 503: the connection just ends
                try:
                    # Under this older ASGI version, Starlette watches for the client to leave.
                    await response({**scope, "asgi": {"spec_version": "2.3"}}, receive, send)
                finally:
                    self._answers.remove(answer)


def _session(path: str) -> ClientSession:
    return ClientSession(
        connector=UnixConnector(path, limit=0),
        headers={RELAYED_HEADER: "1"},
        timeout=ClientTimeout(),
        cookie_jar=DummyCookieJar(),
        auto_decompress=False,
        skip_auto_headers=["accept-encoding", "content-type"],
    )
