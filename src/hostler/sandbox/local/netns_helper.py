"""The program that makes sockets in sandboxes' networks for a server that is not root.

Stdin is a socket. A request is pairs of bytes, a family and a type, with a network namespace
attached. Its answer is one byte, an error number, with the new sockets attached.
"""

import ctypes
import fcntl
import os
import select
import socket

_NS_GET_USERNS = 0xB701
_IDLE_SECONDS = 60

_setns = ctypes.CDLL(None, use_errno=True).setns


def enter(namespace: int) -> None:
    if _setns(namespace, 0) != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _answer(channel: socket.socket, netns: int, request: bytes) -> None:
    try:
        # The network's owner. The sandbox's programs are in a namespace further down.
        enter(fcntl.ioctl(netns, _NS_GET_USERNS))
        enter(netns)
        made = [socket.socket(*request[at : at + 2]) for at in range(0, len(request), 2)]
    except OSError as error:
        channel.send(bytes([error.errno or 0]))
    else:
        socket.send_fds(channel, [b"\0"], [each.fileno() for each in made])


def _serve(channel: socket.socket) -> None:
    while select.select([channel], [], [], _IDLE_SECONDS)[0]:
        request, fds, _, _ = socket.recv_fds(channel, 256, 1)
        if not fds:
            return
        if (child := os.fork()) == 0:
            try:
                _answer(channel, fds[0], request)
            finally:
                os._exit(0)
        os.close(fds[0])
        os.waitpid(child, 0)


if __name__ == "__main__":
    _serve(socket.socket(fileno=0))
