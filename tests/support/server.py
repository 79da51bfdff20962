"""A real `hostler serve` in a child process."""

import asyncio
import contextlib
import os
import re
import signal
import sys
from pathlib import Path

import httpx2
from anthropic import AsyncAnthropic, DefaultAsyncHttpxClient

from tests.support import openapi

KEY = "test-admin-key-0123456789"
MODEL_KEY = "sk-mock-5ecret-0123456789abcdef"


def clean_environment(**variables):
    """Nothing in the developer's shell may point a test at a real provider or data directory."""
    ours = ("HOSTLER_", "ANTHROPIC_", "OPENAI_", "OTEL_")
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(ours)}
    return (
        inherited
        | {"HOSTLER_FIND_LOCAL_MODELS": "false", "HOSTLER_WARM_SANDBOXES": "2"}
        | {"HOSTLER_DOCKER_HOST": "unix:///nonexistent/docker.sock", "HOSTLER_SANDBOX": "local"}
        | {"HOSTLER_UNREADY_SECONDS": "0"}
        | variables
    )


class Server:
    """Keeps its port across restarts. Everything that it printed is in `output`."""

    def __init__(self, folder: Path, *, prefix=(), **variables):
        self.folder = folder
        self.data_dir = folder / "data"
        self.variables = {"HOSTLER_API_KEY": KEY, "XDG_STATE_HOME": str(folder / "state")}
        self.variables |= variables
        self.prefix = prefix
        self.port = 0
        self.process = None
        self._log = folder / "server.log"

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def output(self):
        return self._log.read_text()

    async def start(self):
        with self._log.open("a") as log:
            seen = len(self.output)
            self.process = await asyncio.create_subprocess_exec(
                *self.prefix,
                *(sys.executable, "-m", "hostler", "serve"),
                *("--data-dir", str(self.data_dir), "--port", str(self.port)),
                stdin=asyncio.subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env=clean_environment(**self.variables),
            )
        async with asyncio.timeout(60):
            while not (found := re.search(r"http://127.0.0.1:(\d+)", self.output[seen:])):
                assert self.process.returncode is None, self.output
                await asyncio.sleep(0.01)
        self.port = int(found[1])
        return self

    async def stop(self, how=signal.SIGTERM):
        if self.process.returncode is None:
            self.process.send_signal(how)
        async with asyncio.timeout(60):
            return await self.process.wait()

    async def crash_and_restart(self):
        await self.stop(signal.SIGKILL)
        await self.start()

    def http(self, key=KEY):
        headers = {"x-api-key": key} if key else {}
        return httpx2.AsyncClient(
            base_url=self.url,
            headers=headers,
            timeout=60,
            trust_env=False,
            verify=False,  # it is plain HTTP, and loading the authorities takes 20 ms
            event_hooks={"response": [openapi.check]},
        )

    def anthropic(self, key=KEY):
        return AsyncAnthropic(
            base_url=self.url,
            api_key=key,
            max_retries=0,
            http_client=DefaultAsyncHttpxClient(verify=False),
            _strict_response_validation=True,
        )

    async def add_card(self, model_id, model, provider="anthropic", **fields):
        base_url = (
            model.url if provider in ("anthropic", "gemini", "bedrock") else f"{model.url}/v1"
        )
        card = {"provider": provider, "base_url": base_url, "api_key": MODEL_KEY}
        # With prices and a window on the card, the server need not look the model up.
        card |= {"prices": {"input": 3, "output": 15}, "context_window": 1_000_000}
        async with self.http() as http:
            response = await http.post(
                "/v1/oma/model_cards", json={"model_id": model_id, **card, **fields}
            )
        assert response.status_code == 200, response.text
        return response.json()


@contextlib.asynccontextmanager
async def serving(folder, model=None, **variables):
    """A server, with `model` as its card `mock`. It must stop cleanly and log no traceback."""
    server = await Server(folder, **variables).start()
    try:
        if model:
            await server.add_card("mock", model)
        yield server
    finally:
        status = await server.stop()
    assert status == 0
    assert "Traceback" not in server.output, server.output
