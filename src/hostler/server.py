"""The one place where settings choose adapters and everything is wired."""

import asyncio
import contextlib
import gc
import os
import resource
import signal
import socket
from collections.abc import AsyncIterator, Callable, Iterator

import uvicorn

from hostler.api.app import create_app
from hostler.core.errors import Misconfigured
from hostler.runtime.accounts import new_key
from hostler.runtime.services import Runtime, open_runtime
from hostler.sandbox import load_sandboxes
from hostler.settings import Settings
from hostler.store.database import Database
from hostler.store.datadir import DataDir
from hostler.store.secrets import SecretBox, new_secret_key

ADMIN_KEY_FILE = "admin.key"
SECRET_KEY_FILE = "secret.key"
KEEP_ALIVE_SECONDS = 75  # longer than any SDK's, so that a client never reuses a closing socket


@contextlib.asynccontextmanager
async def open_engine(settings: Settings) -> AsyncIterator[Runtime]:
    """Lock the data directory and run its sessions."""
    async with contextlib.AsyncExitStack() as stack:
        data_dir = stack.enter_context(contextlib.closing(DataDir(settings.data_dir)))
        box = SecretBox(
            settings.secret_key or data_dir.private_text(SECRET_KEY_FILE, new_secret_key)
        )
        admin_key = settings.api_key or data_dir.private_text(ADMIN_KEY_FILE, new_key)
        database = Database(settings.database_url or data_dir.database_url())
        stack.push_async_callback(database.close)
        sandboxes = load_sandboxes(settings)
        stack.push_async_callback(sandboxes.close)
        yield await stack.enter_async_context(
            open_runtime(settings, database, box, sandboxes, admin_key, os.environ)
        )


def listen(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        return socket.create_server(address, family=family, backlog=4096)
    except OSError as error:
        raise Misconfigured(
            f"Cannot listen on {host}:{port} ({error.strerror}). Choose another --host or --port."
        ) from None


class HttpServer(uvicorn.Server):
    def __init__(self, runtime: Runtime, on_ready: Callable[[], object]) -> None:
        config = uvicorn.Config(
            create_app(runtime),
            http="httptools",
            ws="none",
            lifespan="off",
            interface="asgi3",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            backlog=4096,
            timeout_keep_alive=KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=2,
        )
        super().__init__(config)
        self._runtime = runtime
        self._on_ready = on_ready
        self._warm_up: asyncio.Task[None] | None = None

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._on_ready()
        self._warm_up = asyncio.create_task(self._finish_loading())

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._runtime.feed.end_all()
        await super().shutdown(sockets)

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """uvicorn's own would raise the signal again before the engine has closed."""
        loop = asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, self.handle_exit, number, None)
        yield

    async def _finish_loading(self) -> None:
        await self._runtime.cards.client.prepare()
        # Imported modules never die, so collections need not walk them.
        gc.freeze()
        gc.set_threshold(20_000, 10, 10)


def raise_file_limit() -> None:
    """Each sandbox and stream holds descriptors, and the usual soft limit is 1,024."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
