"""Sockets in a sandbox's network. A socket stays in the namespace where it was made.

Root lets one thread enter that namespace. An ordinary user must join its user namespace first,
which takes a process of its own, so a small helper forks for each request.
"""

import asyncio
import os
import socket
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from hostler.sandbox.base import SandboxLost, SandboxUnavailable

Kind = tuple[int, int]  # a family and a type

# The gateway's proxy and its name server.
_STOCK = ((socket.AF_INET, socket.SOCK_STREAM), (socket.AF_INET, socket.SOCK_DGRAM))
_HELPER = Path(__file__).with_name("netns_helper.py")
_ANSWER_SECONDS = 30


class Netns:
    """`pid` is the host's number for the sandbox's first process."""

    __slots__ = ("_fd", "_stock")

    def __init__(self, pid: int) -> None:
        self._stock: dict[Kind, socket.socket] = {}
        try:
            self._fd = os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)
        except OSError as error:
            raise SandboxUnavailable(f"The sandbox has no network: {error}") from None

    async def stock(self) -> None:
        """Make the sockets that every sandbox needs, ahead of its first use."""
        self._stock = dict(zip(_STOCK, await self._make(_STOCK), strict=True))

    async def socket(self, kind: socket.SocketKind, family: int) -> socket.socket:
        return self._stock.pop((family, kind), None) or (await self._make([(family, kind)]))[0]

    def close(self) -> None:
        while self._stock:
            self._stock.popitem()[1].close()
        if self._fd >= 0:
            os.close(self._fd)
            self._fd = -1

    async def _make(self, kinds: Sequence[Kind]) -> "list[_Socket]":
        if self._fd < 0:
            raise SandboxLost
        try:
            # The thread gets a copy, since the sandbox may stop and its number be used again.
            making = _maker.thread.submit(_maker.make, os.dup(self._fd), kinds)
            made = await asyncio.shield(asyncio.wrap_future(making))
        except OSError as error:
            raise SandboxUnavailable(f"The sandbox's network cannot be reached: {error}") from None
        if self._fd < 0:
            for each in made:
                each.close()
            raise SandboxLost
        return made


_Socket = socket.socket


class _Maker:
    """Works in a thread that does nothing else, so it matters not whose network that is left in."""

    def __init__(self) -> None:
        self.thread = ThreadPoolExecutor(1, "hostler-netns")
        self._helper: tuple[subprocess.Popen[bytes], socket.socket] | None = None

    def make(self, netns: int, kinds: Sequence[Kind]) -> list[socket.socket]:
        try:
            made = self._enter(netns, kinds) if os.geteuid() == 0 else self._delegate(netns, kinds)
        finally:
            os.close(netns)
        for each in made:
            each.setblocking(False)
        return made

    def _enter(self, netns: int, kinds: Sequence[Kind]) -> list[socket.socket]:
        from hostler.sandbox.local.netns_helper import enter

        enter(netns)
        return [socket.socket(*kind) for kind in kinds]

    def _delegate(self, netns: int, kinds: Sequence[Kind]) -> list[socket.socket]:
        with suppress(ConnectionError):  # an idle helper leaves
            return self._ask(netns, kinds)
        return self._ask(netns, kinds)

    def _ask(self, netns: int, kinds: Sequence[Kind]) -> list[socket.socket]:
        process, channel = self._helper = self._helper or _start_helper()
        try:
            socket.send_fds(channel, [bytes(number for kind in kinds for number in kind)], [netns])
            answer, fds, _, _ = socket.recv_fds(channel, 1, len(kinds))
            if not answer:
                raise ConnectionResetError("its helper ended")
        except OSError:
            self._helper = None
            channel.close()
            process.kill()
            process.wait()
            raise
        made = [socket.socket(fileno=fd) for fd in fds]
        if len(made) < len(kinds):
            raise OSError(answer[0], os.strerror(answer[0]) if answer[0] else "Too many open files")
        for each in made:
            each.set_inheritable(False)
        return made


def _start_helper() -> tuple[subprocess.Popen[bytes], socket.socket]:
    channel, far_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
    channel.settimeout(_ANSWER_SECONDS)
    with far_end:
        argv = [sys.executable, "-I", "-S", str(_HELPER)]
        environment = {name: os.environ[name] for name in os.environ.keys() & {"LD_LIBRARY_PATH"}}
        process = subprocess.Popen(
            argv,
            stdin=far_end.fileno(),
            stdout=subprocess.DEVNULL,
            cwd="/",
            env=environment,
            start_new_session=True,
        )
    return process, channel


_maker = _Maker()
