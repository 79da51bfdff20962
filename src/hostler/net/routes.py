"""The one check of a destination that a user or a model chose."""

import socket
from collections.abc import Sequence
from typing import NamedTuple

from hostler.net import addresses, hosts
from hostler.net.proxies import NOT_HTTP, Proxies

_THIS_MACHINE = (*hosts.LOOPBACK, "::1")
_PRIVATE_ENDINGS = ("localhost", "local", "localdomain", "internal", "lan", "home", "corp", "arpa")


class NoRoute(OSError):
    """The destination cannot be reached. The message is for whoever asked."""


class Refused(NoRoute):
    """It may not be reached. The message names the way forward."""


class Route(NamedTuple):
    """Dial `proxy` if there is one, else these very addresses: DNS could change its answer."""

    host: str
    port: int
    addresses: Sequence[str]
    proxy: str | None
    private: bool


async def find_route(
    scheme: str, host: str, port: int, grants: Sequence[str], proxies: Proxies
) -> Route:
    """`host` is as `hosts.split` returns it. Raises NoRoute."""
    found = [host] if hosts.is_address(host) else await addresses.resolve(host, port)
    usable = [address for address in found if _may_dial(host, address, port, grants)]
    if found and not usable:
        raise Refused(_refusal(host, port, found[0]))
    private = any(not addresses.is_public(address) for address in usable)
    proxy = proxies.choose(scheme, host, port) if usable == found and not private else None
    # Where only the proxy can resolve names, it is the guard of all but the plainly private ones.
    if not found and not (proxy and (_looks_public(host) or hosts.matches(host, port, grants))):
        raise NoRoute(f"The name {host} does not resolve.")
    if proxy and not proxy.startswith(("http://", "https://")):
        raise NoRoute(NOT_HTTP)
    return Route(host, port, usable, proxy, private)


def granted_ports(host: str, address: str, grants: Sequence[str]) -> set[int | None]:
    """A grant may name the host or its address. None stands for every port."""
    names = {host, address, *(_THIS_MACHINE if address in _THIS_MACHINE else ())}
    return {port for name in names for port in hosts.ports_for(name, grants)}


def _may_dial(host: str, address: str, port: int, grants: Sequence[str]) -> bool:
    ports = granted_ports(host, address, grants)
    if port in ports:
        return True
    return (None in ports or addresses.is_public(address)) and not _is_hostler(address, port)


def _is_hostler(address: str, port: int) -> bool:
    if port not in addresses.own_ports:
        return False
    try:
        with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as probe:
            probe.bind((address, 0))  # which works only for an address of this machine
    except OSError:
        return False
    return True


def _looks_public(host: str) -> bool:
    rest, _, ending = host.rpartition(".")
    return bool(rest) and ending[0].isalpha() and ending not in _PRIVATE_ENDINGS


def _refusal(host: str, port: int, address: str) -> str:
    target = hosts.join(host, port)
    what = "is Hostler itself" if _is_hostler(address, port) else "is not a public address"
    return (
        f"{target} {what}. The instance's admin can open it with `hostler network grant {target}`, "
        "or list it in HOSTLER_ALLOW_PRIVATE_HOSTS."
    )
