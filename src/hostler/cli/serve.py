"""hostler serve"""

import logging
import os
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from hostler.settings import Settings, load_settings


def serve(
    data_dir: Annotated[Path | None, typer.Option(help="Where everything is kept.")] = None,
    host: Annotated[str | None, typer.Option(help="Default: 127.0.0.1.")] = None,
    port: Annotated[int | None, typer.Option(help="Default: 8787.")] = None,
) -> None:
    """Serve the Anthropic and OpenAI agent APIs."""
    import uvloop

    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    uvloop.run(_serve(load_settings(data_dir=data_dir, host=host, port=port)))


async def _serve(settings: Settings) -> None:
    import asyncio

    from hostler import server
    from hostler.sandbox.base import SandboxUnavailable

    async def check_sandbox() -> None:
        try:
            await runtime.sandboxes.check()
        except SandboxUnavailable as error:
            print(f"Agents cannot run commands here. {error}", file=sys.stderr, flush=True)

    server.raise_file_limit()
    key_file = settings.data_dir / server.ADMIN_KEY_FILE
    first_start = not key_file.exists()
    with server.listen(settings.host, settings.port) as listener:
        async with server.open_engine(settings) as runtime:
            if settings.api_key:
                key = '"$HOSTLER_API_KEY"'
            elif first_start:
                key = key_file.read_text().strip()
            else:
                key = f'"$(cat {shlex.quote(str(key_file))})"'
            welcome = _welcome(settings, listener.getsockname()[1], key)
            checking = asyncio.create_task(check_sandbox())
            await server.HttpServer(runtime, lambda: print(welcome, flush=True)).serve([listener])
            await checking


def _welcome(settings: Settings, port: int, key: str) -> str:
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    url = (settings.public_url or f"http://{host}:{port}").rstrip("/")
    lines = [
        f"Hostler is serving at {url}, with its data in {settings.data_dir}",
        "",
        "Point your SDK at it, in the shell where your program runs:",
        f"  export ANTHROPIC_BASE_URL={url} ANTHROPIC_API_KEY={key}",
        f"  export OPENAI_BASE_URL={url}/openai/v1 OPENAI_API_KEY={key}",
    ]
    if not (os.environ.get("ANTHROPIC_API_KEY") or os.environ.get("OPENAI_API_KEY")):
        lines += [
            "",
            "Agents need a model: restart with your provider's ANTHROPIC_API_KEY or",
            "OPENAI_API_KEY set, or add a card with POST /v1/oma/model_cards.",
        ]
    return "\n".join(lines)
