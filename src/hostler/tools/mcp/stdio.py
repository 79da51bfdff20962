"""The stdio transport, to a program in the sandbox."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any

import anyio
from mcp.shared.message import SessionMessage
from mcp_types import jsonrpc_message_adapter

from hostler.sandbox.base import Sandbox
from hostler.sandbox.output import Capture
from hostler.tools.mcp.failures import MAX_MESSAGE_BYTES, TOO_LARGE, McpFailure
from hostler.tools.mcp.pace import Pace
from hostler.tools.mcp.reports import Reports

_LOG_BYTES = 1500
_GRACE_SECONDS = 0.5
_NOT_FOUND = 127
_INSTALL = " Add the program that the sandbox lacks to the environment's packages (for uvx, uv)."


@asynccontextmanager
async def over_stdio(sandbox: Sandbox, argv: Sequence[str], reports: Reports) -> AsyncIterator[Any]:
    async with AsyncExitStack() as stack:
        stdin, stdout, stderr = pipes = await sandbox.pipes(3)
        for pipe in pipes:
            stack.callback(pipe.close)
        to_client, incoming = anyio.create_memory_object_stream[SessionMessage]()
        outgoing, from_client = anyio.create_memory_object_stream[SessionMessage]()
        for stream in (to_client, incoming, outgoing, from_client):
            stack.enter_context(stream)
        log, unread, arrived = Capture(_LOG_BYTES), bytearray(), asyncio.Event()
        pace = Pace()

        def receive(chunk: bytes) -> None:
            unread.extend(chunk)
            if b"\n" in chunk or len(unread) > MAX_MESSAGE_BYTES:
                stdout.listen(None)  # until these lines are handed on
                arrived.set()

        async def read() -> None:
            while not process.exited.done():
                await arrived.wait()
                arrived.clear()
                if len(unread) > MAX_MESSAGE_BYTES:
                    reports.end(McpFailure(TOO_LARGE))
                    return
                await hand_on()
                stdout.listen(receive)
            await stdout.flush(unread.extend)  # it may have answered just before it ended
            await hand_on()
            await stderr.flush(log.add)
            await asyncio.sleep(0.05)
            said = f" It said: {text}" if (text := log.text().strip()) else ""
            hint = _INSTALL if (status := process.exited.result()) == _NOT_FOUND else ""
            reports.end(McpFailure(f"It exited with status {status}.{hint}{said}"))

        async def hand_on() -> None:
            *lines, unread[:] = unread.split(b"\n")
            for line in lines:
                if message := _parse(line):
                    await to_client.send(message)
                else:  # many servers print a greeting there
                    log.add(bytes(line) + b"\n")
            await pace.after(len(lines))

        async def write() -> None:
            async for each in from_client:
                text = each.message.model_dump_json(by_alias=True, exclude_unset=True)
                stdin.write(text.encode() + b"\n")
                await stdin.drain()

        async def stop() -> None:
            stdout.listen(lambda _: None)
            stdin.close()
            await asyncio.wait([process.exited], timeout=_GRACE_SECONDS)
            await process.kill()

        stdout.listen(receive)
        stderr.listen(log.add)
        process = await sandbox.spawn(argv, stdin=stdin, stdout=stdout, stderr=stderr)
        process.exited.add_done_callback(lambda _: arrived.set())
        stack.push_async_callback(stop)
        for pump in (read, write):
            stack.callback((task := asyncio.create_task(pump())).cancel)
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
        yield incoming, outgoing


def _parse(line: bytearray) -> SessionMessage | None:
    if line.lstrip()[:1] == b"{":
        with suppress(ValueError):
            text = line.decode(errors="replace")
            return SessionMessage(jsonrpc_message_adapter.validate_json(text, by_name=False))
    return None
