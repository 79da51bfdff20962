"""The server's sockets in a sandbox's network."""

import asyncio
import socket

import pytest

from hostler.sandbox.base import SandboxLost
from tests.sandbox.support import Agent, back_end


async def test_sockets_belong_to_one_sandbox_until_it_stops(tmp_path):
    async with back_end(tmp_path, warm_sandboxes=0) as sandboxes:
        agent, other = Agent(sandboxes), Agent(sandboxes)
        sandbox = await agent.sandbox()
        for port in (80, 8000, 8001):  # more than are in stock
            with await sandbox.socket(socket.SOCK_STREAM) as listener:
                listener.bind(("127.0.0.1", port))
                listener.listen()
                assert not await other.succeeds(f"echo hello >/dev/tcp/127.0.0.1/{port}")
                await agent.sh(f"echo hello >/dev/tcp/127.0.0.1/{port}")
                with (await asyncio.get_running_loop().sock_accept(listener))[0] as caller:
                    assert caller.recv(100) == b"hello\n"
        await sandboxes.release(agent.session_id)
        with pytest.raises(SandboxLost):
            await sandbox.socket(socket.SOCK_STREAM)
