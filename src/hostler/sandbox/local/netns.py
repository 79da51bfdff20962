"""Sockets in a sandbox's network. A socket stays in the namespace where it was made."""

import socket


class Netns:
    """`pid` is the host's number for the sandbox's first process."""

    def __init__(self, pid: int) -> None:
        self._pid = pid

    async def stock(self) -> None:
        """Make the sockets that every sandbox needs, ahead of its first use."""

    async def socket(self, kind: socket.SocketKind, family: int) -> socket.socket:
        raise NotImplementedError

    def close(self) -> None:
        pass
