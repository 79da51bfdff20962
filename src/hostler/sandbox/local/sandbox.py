"""One running local sandbox."""

import asyncio
import os
import socket
import time
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    AsyncIterator,
    Callable,
    Mapping,
    Sequence,
)
from contextlib import asynccontextmanager
from pathlib import Path

from hostler.sandbox import files
from hostler.sandbox.base import (
    LABELS_PER_PROCESS,
    Blueprint,
    Limits,
    Pipe,
    Process,
    ProcessInfo,
    SandboxLost,
    SandboxUnavailable,
    Tty,
)
from hostler.sandbox.local import bwrap, lending, rootfs, trust, uploads, variables
from hostler.sandbox.local.init import Init, StartFailed
from hostler.sandbox.local.launcher import Launch, Launcher
from hostler.sandbox.local.layers import Layer
from hostler.sandbox.local.listing import list_processes
from hostler.sandbox.local.netns import Netns
from hostler.sandbox.local.pipe import LocalPipe
from hostler.sandbox.local.procfs import Procfs
from hostler.sandbox.shells import Shells

_PLAIN = Blueprint()
_NO_VARIABLES: Mapping[str, str] = {}


class LocalSandbox(Shells):
    limits: Limits

    def __init__(self, launch: Launch, layer: Layer | None, *, resumed: bool) -> None:
        super().__init__(resumed=resumed)
        self.layer = layer
        self.used_at = time.monotonic()
        self.blueprint = _PLAIN
        self.variables = variables.merge(layer.variables) if layer else _NO_VARIABLES
        self._launch = launch
        self._init = Init(launch.channel, self._on_end)
        self._cleaned: asyncio.Future[None] | None = None
        self._pipes: set[LocalPipe] = set()
        self._pipe_count = 0
        self._unused_fifos: list[str] = []
        self._on_stop: list[Callable[[], object]] = []
        self.warnings: list[str] = []

    async def wait_for_init(self) -> None:
        async with self._stopped_on_failure():
            await self._init.ready()
            self._launch.dismiss_bubblewrap(self.procfs.init_pid)

    async def equip(self, launcher: Launcher) -> None:
        """With its sockets, and a shell ready for the first thread that asks."""
        self._trust, self._run = launcher.trust, launcher.run
        async with self._stopped_on_failure():
            in_cgroup = self._launch.in_cgroup
            self.limits = launcher.limits(self._init.in_cgroup if in_cgroup is None else in_cgroup)
            self._netns = Netns(self.procfs.init_pid)
            self.on_stop(self._netns.close)
            await self._netns.stock()
            await self.start_shell()
            self._launch.process.poll()

    @asynccontextmanager
    async def _stopped_on_failure(self) -> AsyncIterator[None]:
        try:
            yield
        except BaseException as error:
            await self.stop()
            if isinstance(error, StartFailed):
                raise bwrap.explain(str(error)) from None
            if isinstance(error, SandboxLost | ProcessLookupError):
                raise bwrap.explain("its shell ended at once; is bash 4.4 or later?") from None
            raise

    def adopt(self, blueprint: Blueprint) -> None:
        """Take its variables and authority."""
        if blueprint != self.blueprint:
            if blueprint.authority != self.blueprint.authority:
                try:
                    self._trust.relink(self._launch.pipes, blueprint.authority)
                except OSError as error:
                    raise SandboxUnavailable(f"The sandbox could not be set up: {error}") from None
            trusting = trust.VARIABLES if blueprint.authority else {}
            given = self.layer.variables if self.layer else {}
            self.variables = variables.merge(given, trusting, blueprint.variables)
        self.blueprint = blueprint

    @property
    def alive(self) -> bool:
        return not self._init.ended

    @property
    def procfs(self) -> Procfs:
        return self._init.procfs

    def on_stop(self, callback: Callable[[], object]) -> None:
        if self.alive:
            self._on_stop.append(callback)
        else:
            callback()

    def take_warnings(self) -> list[str]:
        warnings, self.warnings = self.warnings, []
        return warnings

    async def processes(self) -> list[ProcessInfo]:
        return await asyncio.to_thread(list_processes, self.procfs, self._shell_labels())

    async def terminal(self) -> Tty:
        from hostler.sandbox.local.pty import LocalTty

        if not self.alive:
            raise SandboxLost
        self._pipes.add(tty := LocalTty(self.procfs, self._pipes.discard))
        return tty

    def signal(self, pid: int, number: int) -> None:
        self.procfs.signal(pid, number)

    async def socket(self, kind: socket.SocketKind, family: int = socket.AF_INET) -> socket.socket:
        return await self._netns.socket(kind, family)

    async def share(self, name: str, chunks: AsyncIterable[bytes]) -> None:
        if not self.alive:
            raise SandboxLost
        await uploads.share(self._launch.pipes, name, chunks)

    async def unshare(self, name: str) -> None:
        await asyncio.to_thread(uploads.unshare, self._launch.pipes, name)

    async def lend(self, name: str, folder: Path) -> str:
        try:
            return await asyncio.to_thread(lending.lend, self._run.path / "root", name, folder)
        except OSError as error:
            raise SandboxUnavailable(f"The sandbox could not be set up: {error}") from None

    async def stop(self) -> None:
        self._init.end()
        assert self._cleaned
        await asyncio.shield(self._cleaned)

    async def busy(self) -> bool:
        """Whether it holds anything but init and shells that wait for a command."""
        entries = await asyncio.to_thread(list, self._init.procfs.entries())
        trees = [
            (entry.label or 0) // LABELS_PER_PROCESS * LABELS_PER_PROCESS
            for entry in entries
            if entry.pid != 1 and not entry.zombie
        ]
        return self._holds_more_than_idle_shells(trees)

    async def pipes(self, count: int) -> Sequence[Pipe]:
        names = [str(self._pipe_count + index) for index in range(count)]
        self._pipe_count += count
        unused, self._unused_fifos = self._unused_fifos, []
        making = asyncio.get_running_loop().run_in_executor(
            None, self._launch.make_fifos, names, unused
        )
        try:
            fds = await asyncio.shield(making)
        except asyncio.CancelledError:
            making.add_done_callback(_close_unwanted)
            raise
        except OSError as error:
            if self.alive:
                raise SandboxUnavailable(f"The server cannot reach the sandbox: {error}") from None
            raise SandboxLost from None
        if not self.alive:
            _close_unwanted(making)
            raise SandboxLost
        pipes = [
            LocalPipe(fd, f"{rootfs.PIPES}/{name}", self._on_pipe_closed)
            for fd, name in zip(fds, names, strict=True)
        ]
        self._pipes.update(pipes)
        return pipes

    async def spawn(
        self,
        argv: Sequence[str],
        *,
        stdin: Pipe | None = None,
        stdout: Pipe | None = None,
        stderr: Pipe | None = None,
    ) -> Process:
        streams = [pipe.path if pipe else "/dev/null" for pipe in (stdin, stdout, stderr)]
        return await self._init.spawn(streams, [*map("=".join, self.variables.items()), *argv])

    def read_file(self, path: str) -> AsyncGenerator[bytes, None]:
        return files.read_file(self, path)

    async def write_file(self, path: str, chunks: AsyncIterable[bytes], size: int) -> None:
        await files.write_file(self, path, chunks, size)

    def _on_pipe_closed(self, pipe: LocalPipe) -> None:
        self._pipes.discard(pipe)
        self._unused_fifos.append(os.path.basename(pipe.path))

    def _on_end(self) -> None:
        for pipe in list(self._pipes):
            pipe.close()
        while self._on_stop:
            self._on_stop.pop()()
        self._forget_shells()
        self._cleaned = asyncio.get_running_loop().run_in_executor(None, self._launch.clean_up)


def _close_unwanted(making: asyncio.Future[list[int]]) -> None:
    if not making.exception():
        for fd in making.result():
            os.close(fd)
