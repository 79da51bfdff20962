"""Telling from a connection's first bytes what it speaks."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from hostler.net.link import Link

_REQUEST = re.compile(rb"[A-Z-]{3,20} [^\s]+ HTTP/1\.[01]\r?\n")
_HOST = re.compile(rb"\nhost:[ \t]*([^\s:]+)", re.IGNORECASE)
_SERVER_NAME, _ALPN = 0, 16


class Opening(NamedTuple):
    """`https` is any TLS that does not rule HTTP/1.1 out. `host` is what the caller says."""

    speaks: Literal["http", "https"] | None
    host: str | None = None


async def read_opening(link: Link) -> Opening:
    """What it reads is put back."""
    data = await link.receive()
    while data[:1] == b"\x16" and len(data) < 5 + int.from_bytes(data[3:5]):
        if not (more := await link.receive()):
            break
        data += more
    link.unread(data)
    return parse_opening(data)


def parse_opening(data: bytes) -> Opening:
    if _REQUEST.match(data):
        return Opening("http", host[1].decode("latin-1") if (host := _HOST.search(data)) else None)
    if data[:2] != b"\x16\x03":
        return Opening(None)
    extensions = dict(_extensions(data))
    if _ALPN in extensions and b"\x08http/1." not in extensions[_ALPN]:
        return Opening(None)
    return Opening("https", extensions.get(_SERVER_NAME, b"")[5:].decode("latin-1") or None)


def _extensions(hello: bytes) -> Iterator[tuple[int, bytes]]:
    """Of a ClientHello (RFC 8446, 4.1.2)."""
    at = 43  # past two headers, the version and the random bytes
    for width in (1, 2, 1):  # the session id, cipher suites and compression methods
        at += width + int.from_bytes(hello[at : at + width])
    at += 2
    while at + 4 <= len(hello):
        size = int.from_bytes(hello[at + 2 : at + 4])
        yield int.from_bytes(hello[at : at + 2]), hello[at + 4 : at + 4 + size]
        at += 4 + size
