"""Which session has which local sandbox: warm spares, idle release and deletion."""

import asyncio
import logging
import os
import time
from collections import deque
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from hostler.core.ids import new_id
from hostler.sandbox.base import Blueprint, Sandbox, SandboxUnavailable
from hostler.sandbox.local import folders
from hostler.sandbox.local.lasting import LocalFiles
from hostler.sandbox.local.launcher import Launcher
from hostler.sandbox.local.sandbox import LocalSandbox
from hostler.sandbox.local.watchdog import Watchdog
from hostler.settings import Settings

log = logging.getLogger(__name__)
T = TypeVar("T")
# A sandbox that no session has used, and its folder.
Spare = tuple[LocalSandbox, str]

_WARM_RETRY_SECONDS = 30
_FEWEST_SPARES = 4  # these are replaced at once, however busy the server is
_LULL_SECONDS = 0.02


class LocalSandboxes:
    """Environments do not differ in anything that a sandbox shows, so they share the spares."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._base = settings.data_dir.absolute() / "sandboxes"
        self._thread = ThreadPoolExecutor(1, "hostler-sandboxes")
        self._launcher: Launcher | None = None
        self._setting_up = asyncio.Lock()
        self._live: dict[str, LocalSandbox] = {}
        self.files = LocalFiles(self._base)
        self._watchdog = Watchdog(settings, self._base, self._live)
        self._changing: dict[str, asyncio.Task[Any]] = {}
        self._spares: deque[asyncio.Task[Spare]] = deque()
        self._warm_after = self._busy_at = 0.0
        self._topping_up: asyncio.Task[None] | None = None
        self._was_full = False
        self._tasks: set[asyncio.Task[Any]] = set()
        self._sweeper: asyncio.Task[None] | None = None
        self._closed = False

    async def open(self, session_id: str, blueprint: Blueprint) -> Sandbox:
        sandbox = self._live.get(session_id)
        if not (sandbox and sandbox.alive) or session_id in self._changing:
            sandbox = await self._change(session_id, partial(self._open, blueprint))
        if sandbox.blueprint is not blueprint:
            sandbox.adopt(blueprint)
        sandbox.used_at = self._busy_at = time.monotonic()
        return sandbox

    def warm(self, blueprint: Blueprint) -> None:
        if self._closed or time.monotonic() < self._warm_after:
            return
        while len(self._spares) < min(_FEWEST_SPARES, self._settings.warm_sandboxes):
            self._add_spare()
        if len(self._spares) < self._settings.warm_sandboxes and not self._topping_up:
            self._topping_up = self._background(self._top_up())

    async def release(self, session_id: str) -> None:
        await self._change(session_id, self._release)

    async def destroy(self, session_id: str) -> None:
        await self._change(session_id, self._destroy)

    async def check(self) -> None:
        await asyncio.shield(self._background(self._check()))

    async def close(self) -> None:
        self._closed = True
        await self._watchdog.close()
        for chore in filter(None, (self._sweeper, self._topping_up)):
            chore.cancel()
        self._sweeper = self._topping_up = None  # a cancelled task holds on to its last sandbox
        while self._tasks:
            await asyncio.wait(self._tasks)
        running = [*self._live.values()]
        running += [task.result()[0] for task in self._spares if not task.exception()]
        self._live.clear()
        self._spares.clear()
        await asyncio.gather(*(sandbox.stop() for sandbox in running))
        if launcher := self._launcher:
            self._launcher = None
            await asyncio.to_thread(launcher.run.remove)
        await self.files.close()
        self._thread.shutdown(wait=False)

    async def _change(self, session_id: str, step: Callable[[str], Coroutine[Any, Any, T]]) -> T:
        """A session's starts and stops run one at a time, and to the end even if cancelled."""
        while earlier := self._changing.get(session_id):
            await asyncio.wait([earlier])
        task = self._background(step(session_id))
        self._changing[session_id] = task
        task.add_done_callback(lambda _: self._changing.pop(session_id))
        return await asyncio.shield(task)

    def _background(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    async def _open(self, blueprint: Blueprint, session_id: str) -> LocalSandbox:
        if (sandbox := self._live.get(session_id)) and sandbox.alive:
            return sandbox
        await self._release(session_id)
        folder = folders.session_folder(session_id)
        resumed = os.path.exists(self._base / folder)
        sandbox = None if resumed else await self._claim_spare(folder, blueprint)
        self._live[session_id] = sandbox = sandbox or await self._start(folder, resumed=resumed)
        return sandbox

    async def _claim_spare(self, folder: str, blueprint: Blueprint) -> LocalSandbox | None:
        if not self._spares:
            return None
        starting = self._spares.popleft()
        self.warm(blueprint)
        sandbox, spare_folder = await starting
        # Mounts follow a folder that is renamed. One call costs less than a hop to a thread.
        with suppress(OSError):
            if sandbox.alive:
                os.rename(self._base / spare_folder, self._base / folder)
                return sandbox
        await self._discard(sandbox, spare_folder)
        return None

    async def _release(self, session_id: str) -> None:
        if sandbox := self._live.pop(session_id, None):
            await sandbox.stop()
        self.files.forget(session_id)

    async def _destroy(self, session_id: str) -> None:
        await self._release(session_id)
        folder = self._base / folders.session_folder(session_id)
        if os.path.exists(folder):
            await asyncio.to_thread(folders.remove_tree, folder)

    async def _check(self) -> None:
        await self._discard(*await self._start_spare())

    async def _discard(self, sandbox: LocalSandbox, folder: str) -> None:
        await sandbox.stop()
        await asyncio.to_thread(folders.remove_tree, self._base / folder)

    def _add_spare(self) -> asyncio.Task[Spare]:
        self._spares.append(task := self._background(self._start_spare()))
        task.add_done_callback(self._on_spare_started)
        return task

    async def _top_up(self) -> None:
        """One at a time and, after the first fill, only in lulls.

        So a burst of new sessions finds its sandboxes ready, and does not compete with more starts.
        """
        while len(self._spares) < self._settings.warm_sandboxes:
            if time.monotonic() < self._warm_after:
                break
            if self._was_full and time.monotonic() - self._busy_at < _LULL_SECONDS:
                await asyncio.sleep(_LULL_SECONDS)
            else:
                await asyncio.wait([self._add_spare()])
        self._was_full, self._topping_up = True, None

    async def _start_spare(self) -> Spare:
        folder = f"{(await self._set_up()).run.name}/spare-{new_id()}"
        try:
            return await self._start(folder, resumed=False), folder
        except SandboxUnavailable:
            await asyncio.to_thread(folders.remove_tree, self._base / folder)
            raise

    def _on_spare_started(self, task: asyncio.Task[Spare]) -> None:
        # Whoever opens a sandbox next gets the same error, and can show it.
        if task.cancelled() or task.exception():
            self._warm_after = time.monotonic() + _WARM_RETRY_SECONDS
            with suppress(ValueError):
                self._spares.remove(task)

    async def _start(self, folder: str, *, resumed: bool) -> LocalSandbox:
        launcher = await self._set_up()
        sandbox = LocalSandbox(await self._in_thread(launcher.launch, folder), resumed=resumed)
        await sandbox.start(launcher)
        return sandbox

    async def _set_up(self) -> Launcher:
        async with self._setting_up:
            if self._closed:
                raise SandboxUnavailable("The server is shutting down.")
            if self._launcher is None:
                self._launcher = await self._in_thread(Launcher, self._settings, self._base)
                self._background(asyncio.to_thread(self._launcher.run.remove_leftovers))
                if not self._closed:
                    self._sweeper = self._background(self._release_idle())
                    self._watchdog.start()
            return self._launcher

    async def _in_thread(self, function: Callable[..., T], *args: object) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, function, *args)
        except OSError as error:
            raise SandboxUnavailable(f"The sandbox could not start: {error}") from None

    async def _release_idle(self) -> None:
        idle_seconds = self._settings.sandbox_idle_seconds
        while True:
            await asyncio.sleep(min(idle_seconds / 4, 60))
            for session_id, sandbox in list(self._live.items()):
                if time.monotonic() - (used_at := sandbox.used_at) < idle_seconds:
                    continue
                try:
                    if sandbox.alive and await sandbox.busy():
                        sandbox.used_at = time.monotonic()
                    elif sandbox.used_at == used_at and self._live.get(session_id) is sandbox:
                        await self.release(session_id)
                except OSError:
                    log.exception("Could not release the idle sandbox of %s", session_id)
