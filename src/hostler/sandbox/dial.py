"""Connecting to a server in any sandbox."""

import asyncio
import socket

from hostler.sandbox.base import Sandbox


async def dial(sandbox: Sandbox, port: int) -> socket.socket:
    """Servers that bind `localhost` get either of its addresses. Raises OSError."""
    try:
        return await _connect(sandbox, socket.AF_INET, "127.0.0.1", port)
    except ConnectionRefusedError:
        return await _connect(sandbox, socket.AF_INET6, "::1", port)


async def _connect(sandbox: Sandbox, family: int, host: str, port: int) -> socket.socket:
    end = await sandbox.socket(socket.SOCK_STREAM, family)
    try:
        await asyncio.get_running_loop().sock_connect(end, (host, port))
    except BaseException:
        end.close()
        raise
    return end
