"""Running a short bash script in any sandbox, and streaming what it prints."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable
from contextlib import ExitStack, aclosing, closing

from hostler.sandbox.base import Pipe, Process, Sandbox
from hostler.sandbox.output import Capture

_MOST_OUTPUT = 4 * 2**20


class ScriptFailed(Exception):
    """The message is what the script wrote to stderr."""


async def run_script(
    sandbox: Sandbox, script: str, *args: str, stdin: AsyncIterable[bytes] | None = None
) -> AsyncGenerator[bytes, None]:
    """Its stdout, no faster than it is consumed. Closing the generator kills the script."""
    with ExitStack() as stack:
        pipes = await sandbox.pipes(3 if stdin else 2)
        stdout, stderr, *inlet = (stack.enter_context(closing(pipe)) for pipe in pipes)
        errors = Capture(2000)
        stderr.listen(errors.add)
        argv = ["bash", "-c", script, "bash", *args]
        process = await sandbox.spawn(
            argv, stdin=inlet[0] if stdin else None, stdout=stdout, stderr=stderr
        )
        feeding = asyncio.create_task(_feed(inlet[0], stdin)) if stdin else None
        try:
            while not process.exited.done():
                if chunk := await _next_chunk(stdout, process):
                    yield chunk
        finally:
            if feeding:
                feeding.cancel()
            if not process.exited.done():
                await process.kill()
        if feeding and feeding.done() and not feeding.cancelled():
            feeding.result()
        rest: list[bytes] = []
        await stdout.flush(rest.append)
        for chunk in rest:
            yield chunk
        if status := process.exited.result():
            await stderr.flush(errors.add)
            raise ScriptFailed(errors.text().strip() or f"it ended with status {status}")


async def script_output(
    sandbox: Sandbox, script: str, *args: str, stdin: AsyncIterable[bytes] | None = None
) -> bytes:
    """All the stdout of a script that has little to say."""
    output = bytearray()
    async with aclosing(run_script(sandbox, script, *args, stdin=stdin)) as chunks:
        async for chunk in chunks:
            output += chunk
            if len(output) > _MOST_OUTPUT:
                raise ScriptFailed("it printed too much")
    return bytes(output)


async def _feed(pipe: Pipe, chunks: AsyncIterable[bytes]) -> None:
    with closing(pipe):
        async for chunk in chunks:
            pipe.write(chunk)
            await pipe.drain()


async def _next_chunk(pipe: Pipe, process: Process) -> bytes:
    """Empty if the process exits first."""
    arrived: asyncio.Future[bytes] = asyncio.get_running_loop().create_future()

    def take(chunk: bytes) -> None:
        pipe.listen(None)
        arrived.set_result(chunk)

    pipe.listen(take)
    try:
        either: list[asyncio.Future[bytes] | asyncio.Future[int]] = [arrived, process.exited]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
    finally:
        pipe.listen(None)
    return arrived.result() if arrived.done() else b""
