"""The connection to a remote browser. The server holds it, so that no sandbox sees its token."""

import asyncio
import json
from collections.abc import Sequence
from urllib.parse import quote

import aiohttp
from yarl import URL

from hostler.core.browser import SECRET_NAME
from hostler.core.injections import Swap
from hostler.core.specs import Network
from hostler.net import hosts
from hostler.net.client import guarded_client
from hostler.sandbox.gateway.secrets import SHORTEST_HIDDEN
from hostler.tools.base import ToolError
from hostler.tools.browser.link import MOST_MESSAGE

CONNECT_SECONDS = 30
_LOST = "The connection to the remote browser was lost."


class Remote:
    def __init__(
        self,
        client: aiohttp.ClientSession,
        socket: aiohttp.ClientWebSocketResponse,
        secrets: Sequence[str],
    ) -> None:
        self._client, self._socket, self._secrets = client, socket, secrets

    async def send(self, message: str) -> None:
        try:
            await self._socket.send_str(message)
        except (aiohttp.ClientError, OSError):
            raise ToolError(_LOST) from None

    async def receive(self) -> str:
        message = await self._socket.receive()
        if message.type is not aiohttp.WSMsgType.TEXT:
            raise ToolError(_LOST)
        return _hide(message.data, self._secrets)

    async def close(self) -> None:
        await self._client.close()


async def connect(
    template: str, swaps: dict[str, Swap], grants: Sequence[str], network: Network
) -> Remote:
    """`swaps` are the session's secrets by name."""
    url = URL(template)
    host, port = hosts.split(url.raw_host or "")[0], url.port or 0
    where = hosts.join(host, port)

    def refusal(reason: str) -> ToolError:
        return ToolError(f"The remote browser at {where} cannot be used. {reason}", "unavailable")

    if hosts.within(host, network.blocked_hosts):
        raise refusal("The environment's network blocks it.")
    if network.allowed_hosts is not None and not hosts.matches(host, port, network.allowed_hosts):
        raise refusal("Add its host to the environment's allowed_hosts.")
    secrets: list[str] = []
    for name in SECRET_NAME.findall(template):
        if (swap := swaps.get(name)) is None:
            raise refusal(f"None of the session's vaults has a credential named {name}.")
        if swap.hosts is not None and not hosts.matches(host, port, swap.hosts):
            raise refusal(f"The credential {name} is not for that host.")
        if url.scheme in ("ws", "http") and not hosts.matches(host, port, grants):
            raise refusal("A secret goes unencrypted only to a granted host. Use wss://.")
        secrets += (swap.secret, quote(swap.secret, safe=""))
    url = URL(SECRET_NAME.sub(lambda found: quote(swaps[found[1]].secret, safe=""), template))
    client = guarded_client(grants)
    try:
        async with asyncio.timeout(CONNECT_SECONDS):
            if url.scheme in ("http", "https"):
                url = await _discover(client, url)
            socket = await client.ws_connect(url, max_msg_size=MOST_MESSAGE, heartbeat=60)
    except BaseException as error:
        await client.close()
        if isinstance(error, aiohttp.ClientResponseError):  # its text holds the URL
            raise refusal(f"It answered HTTP {error.status}. Check its URL and token.") from None
        if isinstance(error, aiohttp.ClientError | OSError):
            raise refusal(_hide(str(error), secrets) or "It did not answer in time.") from None
        if isinstance(error, ValueError | LookupError | TypeError):
            raise refusal("It is not a CDP endpoint.") from None
        raise
    return Remote(client, socket, secrets)


async def _discover(client: aiohttp.ClientSession, url: URL) -> URL:
    """Only the path is taken from the answer, since a browser seldom knows its outside address."""
    async with client.get((url / "json/version").with_query(url.query)) as response:
        response.raise_for_status()
        body = b""
        while len(body) < 2**16 and (chunk := await response.content.read(2**16)):
            body += chunk
    found = URL(json.loads(body)["webSocketDebuggerUrl"])
    return url.with_path(found.path).with_query({**found.query, **url.query})


def _hide(text: str, secrets: Sequence[str]) -> str:
    for secret in secrets:
        if len(secret) >= SHORTEST_HIDDEN:
            text = text.replace(secret, "***")
    return text
