"""Checks answers against schemas. A schema can take for ever, so child processes apply them."""

import asyncio
import os
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec

from hostler.core.conversation import Checked
from hostler.core.schemas import Schema

if TYPE_CHECKING:
    from hostler.runtime.services import Runtime

MOST_AT_ONCE = 4
CPU_SECONDS = 2  # and one more for each 100,000 characters
LONGEST_WAIT = 300
_TOO_HARD = (
    "It could not be checked: that took too long or too much memory. "
    "A pattern or a union in the schema may be the cause."
)


class Answers:
    """A child serves one check after another, until it has been idle at a tidying."""

    def __init__(self, runtime: "Runtime") -> None:
        self._idle: list[Process] = []
        self._places = asyncio.Semaphore(MOST_AT_ONCE)

    async def check(self, schema: Schema, texts: list[str]) -> Checked:
        """Of the first of `texts` that is JSON."""
        seconds = CPU_SECONDS + max(map(len, texts)) // 100_000
        async with self._places:
            self._idle = [child for child in self._idle if child.returncode is None]
            child = self._idle.pop() if self._idle else await _start()
            assert child.stdin and child.stdout
            checked = None
            try:
                with suppress(msgspec.DecodeError, OSError, RuntimeError):  # it has died
                    async with asyncio.timeout(LONGEST_WAIT):
                        child.stdin.write(msgspec.json.encode([seconds, schema, texts]) + b"\n")
                        checked = msgspec.json.decode(await child.stdout.readline(), type=Checked)
            finally:
                if checked:
                    self._idle.append(child)
                else:
                    await _end(child)
        return checked or Checked(problems=[_TOO_HARD])

    async def tidy(self) -> None:
        while self._idle:
            await _end(self._idle.pop())

    close = tidy


async def _start() -> Process:
    return await asyncio.create_subprocess_exec(
        # -P keeps the working directory off the module path.
        *(sys.executable, "-P", "-m", "hostler.runtime.answers_child"),
        stdin=PIPE,
        stdout=PIPE,
        stderr=DEVNULL,
        env={k: v for k, v in os.environ.items() if k.startswith(("PYTHON", "LD_", "HOME"))},
        start_new_session=True,
        limit=2**27,
    )


async def _end(child: Process) -> None:
    with suppress(ProcessLookupError):
        child.kill()
    await child.wait()
