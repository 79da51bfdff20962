"""Sandboxes that no session has used yet, for the layers that were wanted last."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from hostler.sandbox.local.sandbox import LocalSandbox

# A sandbox and its folder.
Spare = tuple[LocalSandbox, str]

_RETRY_SECONDS = 30
_FEWEST = 4  # of each layer, these are replaced at once, however busy the server is
_LULL_SECONDS = 0.02
_MOST_LAYERS = 4


@dataclass(slots=True)
class _Pool:
    most: int
    share: int = 0
    wanted_at: float = 0
    retry_at: float = 0
    spares: deque[asyncio.Task[Spare]] = field(default_factory=deque)


class Spares:
    """The layers share `total` evenly. `start` and `discard` work in the background."""

    def __init__(
        self,
        total: int,
        start: Callable[[str | None], asyncio.Task[Spare]],
        discard: Callable[[asyncio.Task[Spare]], object],
    ) -> None:
        self.busy_at = 0.0
        self._total, self._start, self._discard = total, start, discard
        self._pools: dict[str | None, _Pool] = {}
        self._topping_up: asyncio.Task[None] | None = None
        self._was_full = False

    def want(self, layer: str | None, most: int) -> None:
        if not self._total:
            return
        if (pool := self._pools.get(layer)) is None:
            if len(self._pools) >= min(_MOST_LAYERS, self._total):
                self.drop(min(self._pools, key=lambda name: self._pools[name].wanted_at))
            pool = self._pools[layer] = _Pool(most)
            self._divide()
        pool.wanted_at = time.monotonic()
        if pool.wanted_at < pool.retry_at:
            return
        while len(pool.spares) < min(_FEWEST, pool.share):
            self._add(layer, pool)
        if len(pool.spares) < pool.share and not self._topping_up:
            self._topping_up = asyncio.create_task(self._top_up())

    def take(self, layer: str | None) -> asyncio.Task[Spare] | None:
        if not ((pool := self._pools.get(layer)) and pool.spares):
            return None
        starting = pool.spares.popleft()
        self.want(layer, pool.most)
        return starting

    def drop(self, layer: str | None) -> None:
        if pool := self._pools.pop(layer, None):
            while pool.spares:
                self._discard(pool.spares.pop())
            self._divide()

    def drop_unwanted(self, seconds: float) -> None:
        """The last one stays, since it takes room from no other."""
        for layer, pool in sorted(self._pools.items(), key=lambda each: each[1].wanted_at)[:-1]:
            if time.monotonic() - pool.wanted_at > seconds:
                self.drop(layer)

    def close(self) -> list[asyncio.Task[Spare]]:
        """Hands over those that are left."""
        if self._topping_up:
            self._topping_up.cancel()
        left = [task for pool in self._pools.values() for task in pool.spares]
        self._total, self._pools, self._topping_up = 0, {}, None
        return left

    def _divide(self) -> None:
        room = self._total
        for index, pool in enumerate(sorted(self._pools.values(), key=lambda pool: pool.most)):
            pool.share = min(pool.most, room // (len(self._pools) - index))
            room -= pool.share
            while len(pool.spares) > pool.share:
                self._discard(pool.spares.pop())

    def _add(self, layer: str | None, pool: _Pool) -> asyncio.Task[Spare]:
        pool.spares.append(task := self._start(layer))
        task.add_done_callback(partial(_on_started, pool))
        return task

    async def _top_up(self) -> None:
        """One at a time and, after the first fill, only in lulls.

        So a burst of new sessions finds its sandboxes ready, and does not compete with more starts.
        """
        while short := [
            (layer, pool)
            for layer, pool in self._pools.items()
            if len(pool.spares) < pool.share and time.monotonic() >= pool.retry_at
        ]:
            if self._was_full and time.monotonic() - self.busy_at < _LULL_SECONDS:
                await asyncio.sleep(_LULL_SECONDS)
            else:
                await asyncio.wait([self._add(*short[0])])
        self._was_full, self._topping_up = True, None


def _on_started(pool: _Pool, task: asyncio.Task[Spare]) -> None:
    # Whoever opens a sandbox next gets the same error, and can show it.
    if task.cancelled() or task.exception():
        pool.retry_at = time.monotonic() + _RETRY_SECONDS
        with suppress(ValueError):
            pool.spares.remove(task)
