"""Work that is due at stored times, without polling."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from hostler.core.errors import Unavailable
from hostler.core.ids import micros, now

logger = logging.getLogger(__name__)

RETRY_MICROS = 2_000_000
# Timers stand still while a machine sleeps, and ignore a clock that is set.
LONGEST_NAP_SECONDS = 60


class Alarm:
    """Runs `work` when rung, and again at the time that it returns. It holds no task meanwhile."""

    def __init__(self, work: Callable[[], Awaitable[int | None]]) -> None:
        self._work = work
        self._rung = self._closed = False
        self._task: asyncio.Task[None] | None = None
        self._timer: asyncio.TimerHandle | None = None

    @property
    def is_off(self) -> bool:
        return not (self._task or self._timer)

    def ring(self) -> None:
        self._rung = True
        if not (self._task or self._closed):
            self._set(None)
            self._task = asyncio.create_task(self._run())

    async def close(self) -> None:
        self._closed = True
        self._set(None)
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _run(self) -> None:
        at = None
        while self._rung:
            self._rung = False
            try:
                at = await self._work()
            except Exception as error:
                if not isinstance(error, Unavailable):
                    logger.exception("Timed work failed, and will be tried again")
                at = micros(now()) + RETRY_MICROS
        self._task = None
        self._set(at)

    def _set(self, at: int | None) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if at is None:
            return
        if (left := (at - micros(now())) / 1e6) <= 0:
            self.ring()
        else:
            nap = min(left + 0.001, LONGEST_NAP_SECONDS)
            self._timer = asyncio.get_running_loop().call_later(nap, self._set, at)
