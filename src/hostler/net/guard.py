"""Makes aiohttp follow checked routes."""

import socket
from collections.abc import Sequence
from contextvars import ContextVar

import aiohttp
from aiohttp.abc import ResolveResult
from yarl import URL

from hostler.net import hosts
from hostler.net.dial import verifying_context
from hostler.net.proxies import Proxies
from hostler.net.routes import NoRoute, Route, find_route

_route: ContextVar[Route] = ContextVar("route")


class _CheckedResolver(aiohttp.ThreadedResolver):
    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        if (route := _route.get()).proxy:
            return await super().resolve(host, port, family)
        return [
            ResolveResult(
                hostname=host,
                host=address,
                port=port,
                family=socket.AF_INET6 if ":" in address else socket.AF_INET,
                proto=0,
                flags=socket.AI_NUMERICHOST | socket.AI_NUMERICSERV,
            )
            for address in route.addresses
        ]


def new_session(grants: Sequence[str]) -> aiohttp.ClientSession:
    proxies = Proxies()

    async def check(
        request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """aiohttp calls it for the first request and for each redirect."""
        url, scheme = request.url, "https" if request.is_ssl() else "http"
        try:
            host = hosts.split(url.raw_host or "")[0]
            route = await find_route(scheme, host, url.port or 0, grants, proxies)
        except (NoRoute, ValueError) as error:
            raise aiohttp.ClientConnectionError(str(error)) from None
        request.update_proxy(URL(route.proxy) if route.proxy else None, None, None)
        _route.set(route)
        try:
            return await send(request)
        except aiohttp.ClientHttpProxyError as error:  # its text holds the proxy's password
            refusal = f"The upstream proxy answered {error.status} for {host}."
            raise aiohttp.ClientConnectionError(refusal) from None

    connector = aiohttp.TCPConnector(
        resolver=_CheckedResolver(), use_dns_cache=False, ssl=verifying_context()
    )
    return aiohttp.ClientSession(
        connector=connector, middlewares=[check], cookie_jar=aiohttp.DummyCookieJar()
    )
