"""A running call's output, as deltas for whoever watches its session."""

import asyncio

from hostler.core.records import Delta
from hostler.runtime.thread import Thread
from hostler.sandbox.output import PrintableStream

GATHER_SECONDS = 0.05  # so a quick command sends none, and its result says it all
MOST_BYTES = 2**20
PIECE_CHARACTERS = 16_000  # HTTP clients limit the length of a line


class LiveOutput:
    """Like a result, it never ends with a line feed, so that it can be the start of one."""

    def __init__(self, thread: Thread, call_id: str) -> None:
        self._thread = thread
        self._call_id = call_id
        self._room = MOST_BYTES
        self._gathered = bytearray()
        self._text: PrintableStream | None = None
        self._line_feeds = ""
        self._timer: asyncio.TimerHandle | None = None

    def add(self, chunk: bytes) -> None:
        if chunk := chunk[: self._room]:
            self._room -= len(chunk)
            self._gathered += chunk
            if self._timer is None:
                self._timer = asyncio.get_running_loop().call_later(GATHER_SECONDS, self._send)

    def close(self) -> None:
        self._room = 0
        if self._timer:
            self._timer.cancel()
            self._timer = None  # which would keep this and its thread in a cycle

    def _send(self) -> None:
        first, thread = self._text is None, self._thread
        self._text = self._text or PrintableStream()
        text = self._line_feeds + self._text.add(self._gathered)
        shown = text.rstrip("\n")
        self._timer, self._gathered, self._line_feeds = None, bytearray(), text[len(shown) :]
        for start in range(0, max(len(shown), first), PIECE_CHARACTERS):
            piece, opens = shown[start : start + PIECE_CHARACTERS], first and not start
            thread.preview(
                Delta(self._call_id, "output", piece, opens, thread.id, thread.state.turn)
            )
