"""Keeps a server that floods its connection from taking the event loop that all sessions share."""

import asyncio

LINES_A_SECOND = 5000  # the SDK takes about a tenth of a core to read these
_BETWEEN_PAUSES = 500


class Pace:
    def __init__(self) -> None:
        self._lines = 0

    async def after(self, lines: int) -> None:
        """Await this before reading more."""
        self._lines += lines
        if self._lines >= _BETWEEN_PAUSES:
            owed, self._lines = self._lines, 0
            await asyncio.sleep(owed / LINES_A_SECOND)
