"""A sandbox's first process: a shell that starts the others and reaps their orphans.

As pid 1 it cannot be killed from inside, and what it starts inherits every restriction. It obeys
lines sent over a socket. Its answers come from inside the sandbox, so they are not trusted.
"""

import asyncio
import errno
import os
import signal
import socket
import struct
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from hostler.sandbox.base import LABELS_PER_PROCESS, SandboxLost
from hostler.sandbox.local import init_script, syscalls
from hostler.sandbox.local.process import LocalProcess
from hostler.sandbox.local.procfs import Procfs

_CREDENTIALS = struct.Struct("iII")
_ANSWER_SECONDS = 30
_MOST_UNPARSED = 8192


class StartFailed(Exception):
    """The message is what bubblewrap printed."""


class Init:
    """The server's end of the socket, which has SO_PASSCRED set. `on_end` is called once."""

    procfs: Procfs

    def __init__(self, channel: socket.socket, on_end: Callable[[], None]) -> None:
        self.ended = False
        self.in_cgroup = False
        self._channel = channel
        self._on_end = on_end
        self._loop = asyncio.get_running_loop()
        self._ready: asyncio.Future[None] = self._loop.create_future()
        self._unparsed = b""
        self._complaints = b""
        self._unsent = bytearray()
        self._count = 0
        self._starting: dict[int, asyncio.Future[LocalProcess | None]] = {}
        self._running: dict[int, LocalProcess] = {}
        self._pidfds: dict[int, int] = {}
        self._loop.add_reader(channel.fileno(), self._on_readable)

    async def ready(self) -> None:
        await asyncio.wait([self._ready], timeout=_ANSWER_SECONDS)
        if self.ended or not self._ready.done():
            raise StartFailed(self._complaints.decode(errors="replace").strip() or "no answer")

    async def spawn(self, streams: Sequence[str], argv: Sequence[str]) -> LocalProcess:
        if self.ended:
            raise SandboxLost
        self._count += 1
        request = init_script.start_request(self._count, streams, argv)
        started: asyncio.Future[LocalProcess | None] = self._loop.create_future()
        self._starting[self._count] = started
        self._ask(request, started)
        try:
            process = await asyncio.shield(started)
        except asyncio.CancelledError:
            if process := await asyncio.shield(started):
                await process.kill()
            raise
        if process is None:
            raise SandboxLost
        return process

    def end(self) -> None:
        """Kill every process in the sandbox."""
        if self.ended:
            return
        self.ended = True
        if self._ready.done():
            self.procfs.signal(1, signal.SIGKILL)
        else:
            self._ready.set_result(None)
        for number in list(self._pidfds):
            self._unwatch(number)
        for started in self._starting.values():
            started.set_result(None)
        for process in self._running.values():
            process.exited.set_result(128 + signal.SIGKILL)
        self._loop.remove_reader(self._channel.fileno())
        self._loop.remove_writer(self._channel.fileno())
        self._channel.close()
        self._on_end()
        del self._on_end

    def _ask(self, request: bytes, answer: asyncio.Future[Any]) -> None:
        """An init that does not answer has been tampered with, and its sandbox is ended."""
        timer = self._loop.call_later(_ANSWER_SECONDS, self.end)
        answer.add_done_callback(lambda _: timer.cancel())
        self._unsent += request
        self._send()

    def _send(self) -> None:
        # Any other failure means that init is gone, which the reader will notice.
        with suppress(OSError):
            del self._unsent[: self._channel.send(self._unsent)]
        if self._unsent:
            self._loop.add_writer(self._channel.fileno(), self._send)
        else:
            self._loop.remove_writer(self._channel.fileno())

    def _on_readable(self) -> None:
        try:
            data, extras, _, _ = self._channel.recvmsg(4096, socket.CMSG_LEN(_CREDENTIALS.size))
        except BlockingIOError:
            return
        except OSError:
            data = b""
        try:
            if not data or len(self._unparsed) > _MOST_UNPARSED:
                raise EOFError
            # The kernel names the sender by its pid on the host.
            sender = _CREDENTIALS.unpack(extras[0][2])[0]
            *lines, self._unparsed = (self._unparsed + data).split(b"\n")
            for line in lines:
                self._on_line(line, sender)
        except (EOFError, LookupError, ValueError, OSError) as error:
            self._complaints += str(error).encode()
            self.end()

    def _on_line(self, line: bytes, sender: int) -> None:
        match line.split():
            case [b"ready", memory] if not self._ready.done():
                self.in_cgroup = memory == b"total"
                self.procfs = Procfs(sender)
                self._ready.set_result(None)
            case _ if not self._ready.done():
                self._complaints += line + b"\n"
            case [b"started", number, pid]:
                self._on_started(int(number), int(pid), sender)
            case [b"exited", number, digits] if digits.isdigit():
                status = int(digits) % 256
                self._running.pop(int(number)).exited.set_result(status)
            case _:
                raise ValueError(line)

    def _on_started(self, number: int, pid: int, host_pid: int) -> None:
        process = LocalProcess(self.procfs, pid, number * LABELS_PER_PROCESS)
        self._starting.pop(number).set_result(process)
        self._running[number] = process
        try:
            self._pidfds[number] = syscalls.pidfd_open(host_pid)
        except OSError as error:
            if error.errno not in (errno.ESRCH, errno.ENOENT, errno.EINVAL):
                raise
            self._on_exited(number)
        else:
            self._loop.add_reader(self._pidfds[number], self._on_exited, number)

    def _on_exited(self, number: int) -> None:
        self._unwatch(number)
        if process := self._running.get(number):
            self._ask(init_script.status_request(number, process.pid), process.exited)

    def _unwatch(self, number: int) -> None:
        if (pidfd := self._pidfds.pop(number, None)) is not None:
            self._loop.remove_reader(pidfd)
            os.close(pidfd)
