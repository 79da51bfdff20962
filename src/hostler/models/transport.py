"""HTTP to model providers: pooled, without redirects, and kept off private addresses."""

import errno
import socket
import time
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from typing import Any
from urllib.request import getproxies_environment, proxy_bypass_environment  # type: ignore[attr-defined]

import aiohttp
from yarl import URL

from hostler.core.conversation import ModelError
from hostler.models import addresses
from hostler.models.providers import is_provider_host

_NOT_PUBLIC = "not a public address"
_STALE = (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError, ConnectionError)
_ROUTE_SECONDS = 60
# Gains an item if the running request opens a socket, which tells it from a reused connection.
_opened: ContextVar[list[None]] = ContextVar("opened")


class Target:
    """A URL and what may be reached through it, worked out once for many requests."""

    def __init__(self, url: str, private_allowed: bool, grants: Sequence[str]) -> None:
        self.text = url
        self.url = URL(url, encoded=True)
        self.host = self.url.raw_host or ""
        self.port = self.url.port or 0
        self.trusted = private_allowed or addresses.is_granted(self.host, self.port, grants)


class _Body(aiohttp.BytesPayload):
    """aiohttp's own warns about bodies over 1 MB, which a long history is."""

    def __init__(self, value: bytes) -> None:
        aiohttp.Payload.__init__(self, value, content_type="application/json")
        self._size = len(value)


def _open_socket(info: tuple[Any, ...]) -> socket.socket:
    _opened.get([]).append(None)
    return socket.socket(*info[:3])


def _open_public_socket(info: tuple[Any, ...]) -> socket.socket:
    # This is the very address that will be dialled, so DNS cannot change it after the check.
    if not addresses.is_public(info[4][0]):
        raise PermissionError(errno.EACCES, _NOT_PUBLIC)
    return _open_socket(info)


class Transport:
    def __init__(self) -> None:
        self._sessions: dict[tuple[bool, bool], aiohttp.ClientSession] = {}
        self._proxies = getproxies_environment()
        self._public: dict[str, tuple[float, bool | None]] = {}

    async def request(
        self, method: str, target: Target, headers: Mapping[str, str], body: bytes | None
    ) -> aiohttp.ClientResponse:
        """Returns once the headers have come. The caller closes the response."""
        proxy = await self._proxy_for(target) if self._proxies else None
        guarded = not (target.trusted or proxy)
        opened: list[None] = []
        _opened.set(opened)
        fresh = False
        while True:
            try:
                return await self._session(guarded, fresh).request(
                    method,
                    target.url,
                    headers=headers,
                    data=None if body is None else _Body(body),
                    allow_redirects=False,
                    proxy=proxy,
                )
            except aiohttp.ClientConnectorError as error:
                if _NOT_PUBLIC in str(error.os_error):
                    raise ModelError("rejected", addresses.refusal(target.host)) from None
                raise
            except _STALE:
                if opened or fresh:
                    raise
                # The server had closed a pooled connection, and its neighbours may be as old.
                fresh = True

    def _session(self, guarded: bool, fresh: bool) -> aiohttp.ClientSession:
        """Pools are apart, so a guarded request never reuses a trusted one's connection."""
        if (session := self._sessions.get((guarded, fresh))) is None:
            connector = aiohttp.TCPConnector(
                limit=0,
                socket_factory=_open_public_socket if guarded else _open_socket,
                **dict[str, Any]({"force_close": True} if fresh else {"keepalive_timeout": 60}),
            )
            session = self._sessions[guarded, fresh] = aiohttp.ClientSession(
                connector=connector,
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(total=None, sock_connect=20),
            )
        return session

    async def _proxy_for(self, target: Target) -> str | None:
        proxy = self._proxies.get(target.url.scheme) or self._proxies.get("all")
        if not proxy or proxy_bypass_environment(f"{target.host}:{target.port}", self._proxies):
            return None
        if not is_provider_host(target.host):
            expiry, public = self._public.get(target.host, (0.0, None))
            if expiry < time.monotonic():
                public = await addresses.resolves_publicly(target.host, target.port)
                if len(self._public) > 1024:
                    self._public.clear()
                self._public[target.host] = time.monotonic() + _ROUTE_SECONDS, public
            # A name that only the proxy can resolve might be anything, so it needs trust.
            if public is False or (public is None and not target.trusted):
                return None
        return proxy if "://" in proxy else f"http://{proxy}"

    async def close(self) -> None:
        while self._sessions:
            await self._sessions.popitem()[1].close()
