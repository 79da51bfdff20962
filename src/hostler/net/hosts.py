"""Host names, and the patterns that environments, credentials and grants write them in."""

import re
from collections.abc import Iterable
from functools import lru_cache
from ipaddress import ip_address

LOOPBACK = ("127.0.0.1", "localhost")

_NAME = re.compile(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*")
_AUTHORITY = re.compile(r"(?:\[([^\]]+)\]|([^:]+))(?::([0-9]{1,5}))?")
_OWN_NAMES = ("localhost", "0.0.0.0", "::", "::1")
_OTHER_OWN = re.compile(r"127(\.[0-9]{1,3}){3}|.+\.localhost")


def is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True


def is_loopback(host: str) -> bool:
    """Whether a host, as `split` returns it, means the machine that asks for it."""
    return host in _OWN_NAMES or _OTHER_OWN.fullmatch(host) is not None


def split(authority: str) -> tuple[str, int | None]:
    """`host` or `host:port`, with the host in its one spelling. Raises ValueError."""
    text = authority.lower()
    if text.count(":") > 1 and not text.startswith("["):
        text = f"[{text}]"
    if len(text) > 260 or "%" in text or not (match := _AUTHORITY.fullmatch(text)):
        raise ValueError(f"{authority[:100]!r} is not a host or host:port")
    if (port := int(match[3]) if match[3] else None) is not None and not 0 < port < 65536:
        raise ValueError(f"{port} is not a port")
    if match[1]:
        return str(ip_address(match[1])), port
    host = match[2].removesuffix(".")
    host = host if host.isascii() else host.encode("idna").decode()
    if len(host) > 253 or not _NAME.fullmatch(host):
        raise ValueError(f"{authority[:100]!r} is not a host or host:port")
    return host, port


def join(host: str, port: int | None) -> str:
    written = f"[{host}]" if ":" in host else host
    return written if port is None else f"{written}:{port}"


@lru_cache(4096)
def pattern(entry: str) -> tuple[str, int | None]:
    """As `split`, but `*.` may lead. An entry that cannot be read has the host "": no match."""
    star = "*." if (entry := entry.strip()).startswith("*.") else ""
    try:
        host, port = split(entry.removeprefix(star))
    except ValueError:
        return "", None
    return star + host, port


def ports_for(host: str, entries: Iterable[str]) -> set[int | None]:
    """The ports of the entries that name `host`. None stands for an entry with every port.

    `*.example.com` names every host below example.com, and not example.com itself.
    """
    return {
        port
        for name, port in map(pattern, entries)
        if name == host or (name[:1] == "*" and host.endswith(name[1:]) and not is_address(host))
    }


def matches(host: str, port: int, entries: Iterable[str]) -> bool:
    return not ports_for(host, entries).isdisjoint((None, port))


def within(host: str, domains: Iterable[str]) -> bool:
    """Whether it is one of them, or is below one."""
    return any(f".{host}".removesuffix(".").endswith(f".{domain}") for domain in domains)


def overlap(one: str, other: str) -> bool:
    """Whether some host and port is in both patterns."""
    (host, port), (other_host, other_port) = pattern(one), pattern(other)
    named = ports_for(host, [other]) or ports_for(other_host, [one])
    return bool(named) and (port == other_port or None in (port, other_port))


def no_proxy(grants: Iterable[str]) -> str:
    """What a sandbox's programs dial themselves, given the grants that every tenant has.

    Its loopback is its own, unless the gateway has to choose between that and the server's.
    """
    if any(is_loopback(pattern(grant)[0]) for grant in grants):
        return ""
    return "localhost,127.0.0.1,::1,0.0.0.0"
