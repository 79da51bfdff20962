"""The server's end of a FIFO that a sandbox can open."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress

from hostler.sandbox.base import Sink

_CHUNK = 65536
# A program may enlarge a pipe to this, and a flush must not chase a writer for ever.
_MOST_BUFFERED = 2**20
# Output that nobody wants is read slowly, so that `yes &` costs the server nothing.
_DISCARD_PAUSE_SECONDS = 0.02


class LocalPipe:
    """It takes over `fd`, opened for reading and writing.

    While the server counts as a writer, opening the FIFO never blocks and reading it never ends.
    It stops counting only to learn whether there are others.
    """

    def __init__(self, fd: int, path: str, on_close: Callable[["LocalPipe"], None]) -> None:
        self.path = path
        self._fd = fd
        self._mode = os.O_RDWR
        self._on_close = on_close
        self._loop = asyncio.get_running_loop()
        self._sink: Sink | None = None
        self._pause: asyncio.TimerHandle | None = None
        self._queue = bytearray()
        self._drained: asyncio.Event | None = None

    def write(self, data: bytes) -> None:
        if self._fd >= 0:
            self._queue += data
            self._send()

    async def drain(self) -> None:
        if self._drained:
            await self._drained.wait()

    def listen(self, sink: Sink | None) -> None:
        if sink and self._fd >= 0:
            self._reopen(os.O_RDWR)
        self._watch(sink)

    async def flush(self, sink: Sink) -> bool:
        if self._fd < 0:
            return False
        self._watch(None)
        self._reopen(os.O_RDONLY)
        room = _MOST_BUFFERED
        while room >= 0 and (chunk := self._read()) is not None:
            if not chunk:
                return False
            sink(chunk)
            room -= len(chunk)
        return True

    def abandon(self) -> None:
        if self._fd < 0:
            return
        self._watch(None)
        self._reopen(os.O_RDONLY)
        if self._read() == b"":
            self.close()
        else:
            self._watch(self._discard)

    def close(self) -> None:
        if self._fd >= 0:
            self._watch(None)
            self._stop_sending()
            os.close(self._fd)
            self._fd = -1
            self._on_close(self)

    def _reopen(self, mode: int) -> None:
        if mode != self._mode:
            fd = os.open(f"/proc/self/fd/{self._fd}", mode | os.O_NONBLOCK)
            os.close(self._fd)
            self._fd, self._mode = fd, mode

    def _watch(self, sink: Sink | None) -> None:
        if self._fd < 0:
            return
        if sink and not self._sink:
            self._loop.add_reader(self._fd, self._on_readable)
        elif self._sink and not sink:
            self._loop.remove_reader(self._fd)
            if self._pause:
                self._pause.cancel()
        self._sink = sink

    def _read(self) -> bytes | None:
        try:
            return os.read(self._fd, _CHUNK)
        except BlockingIOError:
            return None

    def _on_readable(self) -> None:
        if self._sink and (chunk := self._read()) is not None and (seconds := self._sink(chunk)):
            self._loop.remove_reader(self._fd)
            self._pause = self._loop.call_later(
                seconds, self._loop.add_reader, self._fd, self._on_readable
            )

    def _discard(self, _chunk: bytes) -> None:
        self._watch(None)
        self._loop.call_later(_DISCARD_PAUSE_SECONDS, self.abandon)

    def _send(self) -> None:
        with suppress(BlockingIOError):
            del self._queue[: os.write(self._fd, self._queue)]
        if not self._queue:
            self._stop_sending()
        elif not self._drained:
            self._drained = asyncio.Event()
            self._loop.add_writer(self._fd, self._send)

    def _stop_sending(self) -> None:
        if self._drained:
            self._loop.remove_writer(self._fd)
            self._drained.set()
            self._drained = None
