"""How many sandboxes start at once."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress

_PATIENCE_SECONDS = 0.05  # several times what a start takes when it has a core
_MOST_PER_CORE = 8


class Pacing:
    """Starts take turns, which leaves half of the cores to the sessions that are at work.

    None waits long for its turn: when they come faster than that, a queue would only grow.
    """

    def __init__(self, cores: int | None = None) -> None:
        cores = cores or os.cpu_count() or 1
        self._turns = asyncio.Semaphore(max(1, cores // 2))
        self._under_way = asyncio.Semaphore(cores * _MOST_PER_CORE)

    @asynccontextmanager
    async def start(self) -> AsyncIterator[None]:
        with ExitStack() as turn:
            with suppress(TimeoutError):
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    await self._turns.acquire()
                    turn.callback(self._turns.release)
            async with self._under_way:
                yield
