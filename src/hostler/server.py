"""The one place where settings choose adapters and everything is wired."""

import asyncio
import contextlib
import gc
import hashlib
import math
import os
import socket
import sys
from collections.abc import AsyncIterator
from functools import partial
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from hostler.api.views import STARTERS, WEBHOOK_FORMATS
from hostler.api.websocket import MAX_MESSAGE_BYTES
from hostler.core.deferred import import_in_order
from hostler.core.errors import Misconfigured
from hostler.core.ids import new_id
from hostler.evals.waking import EvalWaking
from hostler.integrations.waking import Waking
from hostler.net import addresses
from hostler.runtime.accounts import new_key
from hostler.runtime.services import Runtime, open_runtime
from hostler.sandbox.backends import Backends
from hostler.settings import Settings
from hostler.store.database import Database
from hostler.store.datadir import SECRET_KEY_FILE, DataDir
from hostler.store.reserve import Reserve
from hostler.store.secrets import SecretBox, new_secret_key

ADMIN_KEY_FILE = "admin.key"
REPLICA_FILE = "replica"
KEEP_ALIVE_SECONDS = 75  # longer than any SDK's, so that a client never reuses a closing socket


@contextlib.asynccontextmanager
async def open_engine(settings: Settings, *, resume: bool = True) -> AsyncIterator[Runtime]:
    """Lock the data directory and run its sessions."""
    async with contextlib.AsyncExitStack() as stack:
        data_dir = stack.enter_context(contextlib.closing(DataDir(settings.data_dir)))
        box = SecretBox(
            settings.secret_key or data_dir.private_text(SECRET_KEY_FILE, new_secret_key)
        )
        admin_key = settings.api_key or data_dir.private_text(ADMIN_KEY_FILE, new_key)
        reserve = Reserve(settings.data_dir)
        url = settings.database_url or data_dir.database_url()
        database = Database(url, reserve.release, lambda: _replica_id(settings, data_dir))
        if not settings.database_url:
            stack.callback(asyncio.create_task(reserve.keep()).cancel)
        stack.push_async_callback(database.close)
        if settings.role != "all" and not database.is_shared:
            raise Misconfigured(f"The role {settings.role} needs a PostgreSQL database_url.")
        database.listeners.notify = partial(_notify, settings)
        sandboxes = Backends(settings)
        stack.push_async_callback(sandboxes.close)
        stack.callback(asyncio.create_task(sandboxes.sweep()).cancel)
        runtime = await stack.enter_async_context(
            open_runtime(
                settings,
                database,
                box,
                sandboxes,
                admin_key,
                os.environ,
                WEBHOOK_FORMATS,
                STARTERS,
            )
        )
        runtime.lazy.get(Waking)
        runtime.lazy.get(EvalWaking)
        if resume:
            await runtime.resume()
        yield runtime


def _notify(settings: Settings, *what: object) -> None:
    import_in_order("hostler.integrations.notifications.telling").tell(settings.public_url, *what)


def _replica_id(settings: Settings, data_dir: DataDir) -> str:
    """The same after a restart, which so keeps its sessions' files, but not in a copy elsewhere."""
    seed = data_dir.private_text(REPLICA_FILE, new_id)
    place = f"{seed} {socket.gethostname()} {settings.data_dir.absolute()} {settings.role == 'api'}"
    return f"replica_{hashlib.sha256(place.encode()).hexdigest()[:16]}"


def listen(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address, family=family, backlog=4096)
    except OSError as error:
        reason = str(error.strerror).partition(" (while")[0]  # the rest repeats the address
        raise Misconfigured(
            f"Cannot listen on {host}:{port} ({reason}). Choose another --host or --port."
        ) from None
    addresses.reserve_port(listener.getsockname()[1])
    return listener


class HttpServer:
    """Serves any number of sockets, each with its own application. Signals are the caller's."""

    def __init__(self) -> None:
        self._servers: list[tuple[uvicorn.Server, asyncio.Task[None]]] = []

    async def add(self, app: ASGIApp, listener: socket.socket) -> None:
        config = uvicorn.Config(
            app,
            http="httptools",
            ws=_websocket_protocol,  # type: ignore[arg-type]
            ws_max_size=MAX_MESSAGE_BYTES,
            ws_per_message_deflate=False,
            ws_ping_timeout=None,  # back-pressure holds a pong up for as long as it lasts
            lifespan="off",
            interface="asgi3",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            backlog=4096,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
        )
        config.load()
        server = uvicorn.Server(config)
        server.lifespan = config.lifespan_class(config)
        await server.startup([listener])
        self._servers.append((server, asyncio.create_task(server.main_loop())))

    async def close(self, linger: int = 0, patience: float = 2) -> None:
        """End the streams first: it waits for the requests under way, for `patience` seconds.

        While it lingers it still takes requests, and closes each connection after its answer.
        """
        servers, self._servers = self._servers, []
        for server, ticking in servers:
            ticking.cancel()
            server.config.timeout_lame_duck = linger
            server.config.timeout_graceful_shutdown = math.ceil(patience)
        await asyncio.gather(*(server.shutdown() for server, _ in servers))


def _websocket_protocol(**arguments: Any) -> asyncio.Protocol:
    """Loaded by the first WebSocket, so that no start pays for it."""
    from uvicorn.protocols.websockets.wsproto_impl import WSProtocol

    return WSProtocol(**arguments)


def finish_loading() -> None:
    """Imported modules never die, so collections need not walk them."""
    gc.freeze()
    gc.set_threshold(4000, 1, 100)  # small young generations keep each pause to a few ms
    _collect_when_grown(sys.getallocatedblocks())


def _collect_when_grown(kept: int) -> None:
    """Ended streams and errors leave cycles, which those thresholds keep for many minutes."""
    if sys.getallocatedblocks() > kept * 1.1:
        gc.collect()
        kept = sys.getallocatedblocks()
    asyncio.get_running_loop().call_later(60, _collect_when_grown, kept)
