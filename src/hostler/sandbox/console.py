"""A program that a person runs in any sandbox, on a terminal or on pipes."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from functools import partial

from hostler.sandbox.base import Pipe, Process, Sandbox, Tty

STDOUT, STDERR = 1, 2
_HANG_UP_SECONDS = 1

# The first terminal that a session's leader opens becomes the one that controls it.
# What suits an agent, such as a pager that does not page, is undone.
_ON_TERMINAL = r"""
read -r _ _ _ _ _ session _ </proc/$$/stat
[[ $session == "$$" ]] || exec setsid -w bash -c "$BASH_EXECUTION_STRING" "$0" "$@"
exec <>"$0" >&0 2>&0
unset PAGER EDITOR GIT_TERMINAL_PROMPT
exec env TERM=xterm-256color PS1='\u@\h:\w\$ ' "$@"
"""


class Console:
    def __init__(self, process: Process, inlet: Pipe, outlets: Sequence[Pipe], tty: Tty | None):
        self._process = process
        self._inlet = inlet
        self._outlets = outlets
        self._tty = tty

    @classmethod
    async def start(
        cls, sandbox: Sandbox, command: str | None, size: tuple[int, int] | None
    ) -> "Console":
        """On a terminal of `size` columns and rows, or with None on pipes."""
        argv = ["bash", "-c", command] if command else ["bash"]
        tty = await sandbox.terminal() if size else None
        pipes = [tty, tty] if tty else await sandbox.pipes(3)
        try:
            if tty and size:
                tty.resize(*size)
                process = await sandbox.spawn(["bash", "-c", _ON_TERMINAL, tty.path, *argv])
            else:
                process = await sandbox.spawn(
                    argv, stdin=pipes[0], stdout=pipes[1], stderr=pipes[2]
                )
        except BaseException:
            for pipe in pipes:
                pipe.close()
            raise
        return cls(process, pipes[0], pipes[1:], tty)

    @property
    def status(self) -> int:
        return self._process.exited.result()

    def write(self, data: bytes) -> None:
        self._inlet.write(data)

    async def drain(self) -> None:
        await self._inlet.drain()

    def end_input(self) -> None:
        if self._tty:
            self._tty.write(b"\x04")
        else:
            self._inlet.close()

    def resize(self, columns: int, rows: int) -> None:
        if self._tty:
            self._tty.resize(columns, rows)

    async def output(self) -> AsyncGenerator[tuple[int, bytes], None]:
        """Chunks of STDOUT and STDERR until the program exits, no faster than they are consumed."""
        arrived: asyncio.Queue[tuple[int, bytes] | None] = asyncio.Queue()
        outlets = dict(enumerate(self._outlets, STDOUT))

        def take(stream: int, chunk: bytes) -> None:
            outlets[stream].listen(None)
            arrived.put_nowait((stream, chunk))

        self._process.exited.add_done_callback(lambda _: arrived.put_nowait(None))
        for stream, pipe in outlets.items():
            pipe.listen(partial(take, stream))
        while item := await arrived.get():
            yield item
            outlets[item[0]].listen(partial(take, item[0]))
        for stream, pipe in outlets.items():
            await pipe.flush(partial(take, stream))
        while not arrived.empty():
            if item := arrived.get_nowait():
                yield item

    async def close(self, *, force: bool = False) -> None:
        """Hang up. What it left in the background lives on, unless it has to be killed."""
        exited = self._process.exited
        if self._tty:
            self._tty.close()
            await asyncio.wait([exited], timeout=0 if force else _HANG_UP_SECONDS)
        if force or not exited.done():
            await self._process.kill()
        self._inlet.close()
        for pipe in self._outlets:
            pipe.abandon()
