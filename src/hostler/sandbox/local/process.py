"""A process in a local sandbox, and how its tree is ended."""

import asyncio
import signal

from hostler.sandbox.base import LABELS_PER_PROCESS
from hostler.sandbox.local.procfs import Procfs

_GRACE_SECONDS = 0.5
_POLL_SECONDS = 0.01
_MOST_ROUNDS = 100


class LocalProcess:
    """`pid` is the sandbox's number for it."""

    def __init__(self, procfs: Procfs, pid: int, label: int) -> None:
        self.pid = pid
        self.label = label
        self.exited: asyncio.Future[int] = asyncio.get_running_loop().create_future()
        self._procfs = procfs

    def signal(self, number: int) -> None:
        if not self.exited.done():
            self._procfs.signal(self.pid, number)

    async def kill(self, label: int | None = None) -> None:
        await asyncio.shield(self._kill(label))

    async def _kill(self, label: int | None) -> None:
        if label is not None:
            await self._end(range(label, label + 1), spare=self.pid)
            return
        await self._end(range(self.label, self.label + LABELS_PER_PROCESS), spare=None)
        self.signal(signal.SIGKILL)
        await asyncio.wait([self.exited])

    async def _end(self, labels: range, spare: int | None) -> None:
        async def send(*numbers: int) -> set[int]:
            return await asyncio.to_thread(self._procfs.signal_labelled, labels, spare, *numbers)

        loop = asyncio.get_running_loop()
        deadline = loop.time() + _GRACE_SECONDS
        alive = await send(signal.SIGTERM, signal.SIGCONT)
        while alive and loop.time() < deadline:
            await asyncio.sleep(_POLL_SECONDS)
            alive = await send()
        # A fork bomb refills each place that a kill frees, so all are stopped before any dies.
        stopped: set[int] = set()
        for _ in range(_MOST_ROUNDS):
            if not alive:
                return
            alive = await send(signal.SIGSTOP)
            if alive <= stopped:
                await send(signal.SIGKILL)
                await asyncio.sleep(_POLL_SECONDS)
            stopped |= alive
        await send(signal.SIGKILL)
