"""Connecting along a checked route."""

import asyncio
import base64
import os
import re
import socket
import ssl
from collections.abc import Sequence
from functools import lru_cache
from urllib.parse import unquote, urlsplit

from aiohappyeyeballs import start_connection

from hostler.net import addresses, hosts
from hostler.net.link import Link
from hostler.net.routes import NoRoute, Route

CONNECT_SECONDS = 30
_HEAD_START_SECONDS = 0.25
_MOST_PROXY_ANSWER = 2**16


def verifying_context() -> ssl.SSLContext:
    """Trusts what the server does, SSL_CERT_FILE included. Its first call reads the bundle."""
    return _context(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))


@lru_cache(1)
def _context(*_: str | None) -> ssl.SSLContext:
    context = ssl.create_default_context()
    context.set_alpn_protocols(["http/1.1"])
    context.options |= ssl.OP_NO_RENEGOTIATION
    return context


async def dial(route: Route, *, tunnel: bool = True) -> Link:
    """Without `tunnel`, a proxied route's link is to the proxy, for plain HTTP. Raises NoRoute."""
    target = hosts.join(route.host, route.port)
    try:
        async with asyncio.timeout(CONNECT_SECONDS):
            if route.proxy:
                return await _through(route.proxy, target if tunnel else None)
            return await _connect(route.addresses, route.port)
    except ValueError:  # its text might hold the proxy's password
        raise NoRoute("The upstream proxy's address is not a valid URL.") from None
    except OSError as error:
        way = " through the upstream proxy" if route.proxy else ""
        raise NoRoute(f"Cannot connect to {target}{way}: {reason(error)}.") from None


async def secure(link: Link, host: str) -> None:
    """Raises NoRoute unless the other side proves to be `host`."""
    try:
        async with asyncio.timeout(CONNECT_SECONDS):
            await link.start_tls(await asyncio.to_thread(verifying_context), host)
    except OSError as error:
        hint = " To trust a private authority, start Hostler with SSL_CERT_FILE."
        hint = hint if isinstance(error, ssl.SSLCertVerificationError) else ""
        raise NoRoute(f"TLS with {host} failed: {reason(error)}.{hint}") from None


def proxy_login(proxy: str) -> bytes | None:
    """The value of Proxy-Authorization."""
    if (url := urlsplit(proxy)).username is None:
        return None
    return b"Basic " + base64.b64encode(unquote(f"{url.username}:{url.password or ''}").encode())


def reason(error: Exception) -> str:
    if isinstance(error, ssl.SSLError):
        return str(getattr(error, "verify_message", None) or error.reason).rstrip(".")
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno)
    return str(error) or "no answer"


async def _connect(candidates: Sequence[str], port: int) -> Link:
    """Each address gets a head start on the next, so that a dead one costs little."""
    infos = [
        (socket.AF_INET6, socket.SOCK_STREAM, 0, "", (address, port, 0, 0))
        if ":" in address
        else (socket.AF_INET, socket.SOCK_STREAM, 0, "", (address, port))
        for address in candidates
    ]
    sock = await start_connection(infos, happy_eyeballs_delay=_HEAD_START_SECONDS)
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    return Link(sock)


async def _through(proxy: str, target: str | None) -> Link:
    url = urlsplit(proxy)
    host, port = url.hostname or "", url.port or (443 if url.scheme == "https" else 80)
    if not (found := await addresses.resolve(host, port)):
        raise OSError("its name does not resolve")
    link = await _connect(found, port)
    try:
        if url.scheme == "https":
            await secure(link, host)
        if target:
            await _open_tunnel(link, target.encode(), proxy_login(proxy))
    except BaseException:
        link.close()
        raise
    return link


async def _open_tunnel(link: Link, target: bytes, login: bytes | None) -> None:
    extra = b"Proxy-Authorization: %b\r\n" % login if login else b""
    await link.send(b"CONNECT %b HTTP/1.1\r\nHost: %b\r\n%b\r\n" % (target, target, extra))
    answer = b""
    while b"\r\n\r\n" not in answer and len(answer) < _MOST_PROXY_ANSWER:
        if not (data := await link.receive()):
            break
        answer += data
    head, blank, rest = answer.partition(b"\r\n\r\n")
    if not (blank and (status := re.match(rb"HTTP/1\.[01] (\d{3})", head))):
        raise OSError("its answer is not HTTP")
    if not status[1].startswith(b"2"):
        raise OSError(f"it answered {status[1].decode()}")
    link.unread(rest)
