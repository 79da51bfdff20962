"""HTTP to the servers in a sandbox. Importing this loads aiohttp."""

from collections.abc import Callable
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler

from hostler.sandbox.base import Sandbox, SandboxUnavailable
from hostler.sandbox.dial import dial


class SandboxConnector(aiohttp.BaseConnector):
    """Takes only the port from a URL, and raises `refusal` if nothing listens there."""

    def __init__(self, sandbox: Sandbox, refusal: Callable[[], Exception], **options: Any) -> None:
        super().__init__(keepalive_timeout=4, **options)  # Node's servers close at 5
        self._sandbox = sandbox
        self._refusal = refusal

    async def _create_connection(self, req: aiohttp.ClientRequest, *_: object) -> ResponseHandler:
        try:
            end = await dial(self._sandbox, req.port or 80)
        except (OSError, SandboxUnavailable):
            raise self._refusal() from None
        return (await self._loop.create_connection(self._factory, sock=end))[1]
