"""HTTP to model providers: pooled, without redirects, and kept off private addresses.

aiohttp connects, pools, tunnels through proxies and parses. Its ClientSession is left out: it
rebuilds the request on every call, for the sake of cookies and redirects that we do not want.
"""

import asyncio
import errno
import socket
import time
from collections.abc import Mapping, Sequence
from typing import Any
from weakref import WeakSet

import aiohttp
from aiohttp.connector import Connection
from yarl import URL

from hostler.core.conversation import ModelError
from hostler.models.providers import is_provider_host
from hostler.net import addresses
from hostler.net.proxies import NOT_HTTP, Proxies

_NOT_PUBLIC = "not a public address"
_STALE = (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError, ConnectionError)
_CONNECT = aiohttp.ClientTimeout(total=None, connect=30)
_ROUTE_SECONDS = 60


class Request:
    """All but the body, worked out once for many calls. `trusted` may reach private addresses."""

    def __init__(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        private_allowed: bool,
        grants: Sequence[str],
    ) -> None:
        self.method, self.text, self._headers = method, url, headers
        self.url = URL(url, encoded=True)
        self.host = self.url.raw_host or ""
        self.port = self.url.port or 0
        self.trusted = private_allowed or addresses.is_granted(self.host, self.port, grants)
        self._routes: dict[str | None, aiohttp.ClientRequest] = {}
        self._heads: dict[str | None, bytes] = {}

    def route(self, proxy: str | None) -> aiohttp.ClientRequest:
        if (route := self._routes.get(proxy)) is None:
            route = self._routes[proxy] = aiohttp.ClientRequest(
                self.method,
                self.url,
                headers=self._headers,
                proxy=URL(proxy) if proxy else None,
                loop=asyncio.get_running_loop(),
            )
            route.headers.popall("Content-Length", None)
        return route

    def head(self, proxy: str | None, extra: Mapping[str, str]) -> bytes:
        """Call it once connected, when aiohttp has added the proxy's credentials."""
        if extra or proxy not in self._heads:
            route = self.route(proxy)
            headers = route.headers.copy()
            headers.update(extra)
            path = self.text if proxy and not route.is_ssl() else self.url.raw_path_qs
            lines = [f"{self.method} {path} HTTP/1.1", *map(": ".join, headers.items())]
            if not all(line.isprintable() for line in lines):
                raise ModelError("rejected", "A header holds a control character.")
            head = "\r\n".join(lines).encode()
            if extra:
                return head
            self._heads[proxy] = head
        return self._heads[proxy]


class Response:
    """Its connection goes back to the pool when the body ends; `close` gives up on it sooner."""

    def __init__(
        self,
        status: int,
        headers: Mapping[str, str],
        content: aiohttp.StreamReader,
        connection: Connection,
    ) -> None:
        self.status, self.headers = status, headers
        self._content, self._connection = content, connection
        content.on_eof(self._ended)

    async def read(self) -> bytes:
        """Whatever has arrived; nothing once the body has ended."""
        try:
            return await self._content.readany()
        except RuntimeError:  # how aiohttp says that the pool was closed
            raise aiohttp.ClientPayloadError from None

    def release(self) -> None:
        """The end of the body is usually just behind its last event, so it is given a moment."""
        if not self._content.is_eof():
            asyncio.get_running_loop().call_later(1, self.close)

    def _ended(self) -> None:
        transport = self._connection.transport
        if transport and transport.get_write_buffer_size():  # answered before it read the request
            self.close()
        self._connection.release()

    def close(self) -> None:
        _drop(self._connection)


def _drop(connection: Connection) -> None:
    if transport := connection.transport:
        transport.abort()  # closing would wait for a stuck server to read what is left
    connection.close()


def _open_public_socket(info: tuple[Any, ...]) -> socket.socket:
    # This is the very address that will be dialled, so DNS cannot change it after the check.
    if not addresses.is_public(info[4][0]):
        raise PermissionError(errno.EACCES, _NOT_PUBLIC)
    return socket.socket(*info[:3])


class Transport:
    def __init__(self) -> None:
        self._pools: dict[tuple[bool, bool], aiohttp.TCPConnector] = {}
        self._used: WeakSet[asyncio.BaseProtocol] = WeakSet()
        self._proxies = Proxies()
        self._routes: dict[tuple[str, str, int, bool], tuple[float, str | None]] = {}

    async def send(
        self, request: Request, extra: Mapping[str, str], body: list[bytes], *, fresh: bool = False
    ) -> Response:
        """Returns once the headers have come."""
        proxy = await self._proxy_for(request) if self._proxies else None
        pool = self._pool(not (request.trusted or proxy), fresh)
        try:
            connection = await pool.connect(request.route(proxy), [], _CONNECT)
        except aiohttp.ClientConnectorError as error:
            if _NOT_PUBLIC in str(error.os_error):
                raise ModelError("rejected", addresses.refusal(request.host)) from None
            raise
        protocol, transport = connection.protocol, connection.transport
        reused = protocol in self._used
        try:
            if protocol is None or transport is None or transport.is_closing():
                raise aiohttp.ServerDisconnectedError
            if not reused:
                self._used.add(protocol)
            protocol.set_response_params(read_until_eof=True)
            length = sum(map(len, body))
            head = b"%b\r\nContent-Length: %d\r\n\r\n" % (request.head(proxy, extra), length)
            transport.writelines((head, *body))
            message, content = await protocol.read()
            while message.code < 200:
                message, content = await protocol.read()
        except BaseException as error:
            _drop(connection)
            if pool.closed or not (reused and isinstance(error, _STALE)):
                raise
        else:
            return Response(message.code, message.headers, content, connection)
        # The server had closed a pooled connection, and its neighbours may be as old.
        return await self.send(request, extra, body, fresh=True)

    def _pool(self, guarded: bool, fresh: bool) -> aiohttp.TCPConnector:
        """Pools are apart, so a guarded request never reuses a trusted one's connection."""
        if (pool := self._pools.get((guarded, fresh))) is None:
            pool = self._pools[guarded, fresh] = aiohttp.TCPConnector(
                limit=0,
                socket_factory=_open_public_socket if guarded else None,
                force_close=fresh,
                keepalive_timeout=None if fresh else 60,
            )
        return pool

    async def _proxy_for(self, request: Request) -> str | None:
        key = (request.url.scheme, request.host, request.port, request.trusted)
        expiry, proxy = self._routes.get(key, (0.0, None))
        if expiry < time.monotonic():
            proxy = await self._choose_proxy(*key)
            if len(self._routes) >= 1024:
                self._routes.clear()
            self._routes[key] = time.monotonic() + _ROUTE_SECONDS, proxy
        return proxy

    async def _choose_proxy(self, scheme: str, host: str, port: int, trusted: bool) -> str | None:
        if not (proxy := self._proxies.choose(scheme, host, port)):
            return None
        public = is_provider_host(host) or await addresses.resolves_publicly(host, port)
        # A name that only the proxy can resolve might be anything, so it needs trust.
        if public is False or (public is None and not trusted):
            return None
        if not proxy.startswith(("http://", "https://")):
            raise ModelError("rejected", NOT_HTTP)
        return proxy

    async def close(self) -> None:
        while self._pools:
            await self._pools.popitem()[1].close()
