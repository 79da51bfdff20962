"""Which network addresses a user may aim the server at."""

import asyncio
import socket
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from hostler.net import hosts

_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
# Python calls these global, at least in some releases. The second is Azure's host agent.
_SPECIAL = (ip_network("192.0.0.0/24"), ip_network("168.63.129.16/32"))


own_ports: set[int] = set()


def is_public(address: str) -> bool:
    """Whether a numeric address belongs to the open internet. Anything unreadable does not."""
    try:
        ip = ip_address(address)
    except ValueError:
        return False
    if isinstance(ip, IPv6Address):
        # These forms carry an IPv4 address, and that is where the packets end up.
        inner = IPv4Address(int(ip) & 0xFFFFFFFF) if ip in _NAT64 else None
        if inner := inner or ip.ipv4_mapped or ip.sixtofour:
            return is_public(str(inner))
        return ip in _GLOBAL_UNICAST and ip.is_global
    return ip.is_global and not ip.is_multicast and not any(ip in net for net in _SPECIAL)


def is_granted(host: str, port: int, grants: Sequence[str]) -> bool:
    """Whether the operator listed `host` or `host:port`."""
    return hosts.matches(hosts.pattern(host)[0] or "?", port, grants)


async def resolve(host: str, port: int) -> list[str]:
    """Its addresses, best first. There are none if it does not resolve."""
    try:
        async with asyncio.timeout(5):
            loop = asyncio.get_running_loop()
            found = await loop.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return []
    return list(dict.fromkeys(str(info[4][0]) for info in found))


async def resolves_publicly(host: str, port: int) -> bool | None:
    """Whether every address of `host` is public; None if it does not resolve."""
    found = await resolve(host, port)
    return all(map(is_public, found)) if found else None


def refusal(host: str) -> str:
    return (
        f"{host} is not a public address. The instance's admin can save this model card, "
        "or list the host in HOSTLER_ALLOW_PRIVATE_HOSTS."
    )


def reserve_port(port: int) -> None:
    """Hostler listens there, so only a grant that names this port opens it."""
    own_ports.add(port)
