"""Runs one script to its end in a fresh bash, which nothing an agent did to its shell can sway."""

import asyncio
from contextlib import closing

from hostler.sandbox.base import Sandbox
from hostler.sandbox.output import Capture

OUTPUT_BYTES = 30_000


async def execute(sandbox: Sandbox, script: str, timeout: float) -> tuple[int | None, str]:
    """The exit status, or None after a timeout, and the start and end of what it printed."""
    output = Capture(OUTPUT_BYTES)
    with closing((await sandbox.pipes(1))[0]) as pipe:
        pipe.listen(output.add)
        process = await sandbox.spawn(["bash", "-c", script], stdout=pipe, stderr=pipe)
        try:
            finished, _ = await asyncio.wait([process.exited], timeout=timeout)
        finally:
            if not process.exited.done():
                await process.kill()
        await pipe.flush(output.add)
    return process.exited.result() if finished else None, output.text()
