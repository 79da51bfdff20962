"""hostler worker"""

import os
from typing import Annotated

import typer

from hostler.cli.options import DataDirOption
from hostler.core.errors import Invalid

KEY_VARIABLES = ("HOSTLER_ENVIRONMENT_KEY", "ANTHROPIC_ENVIRONMENT_KEY")


def worker(
    server: Annotated[str, typer.Option("--server", metavar="URL", help="The server's address.")],
    sessions: Annotated[int, typer.Option(min=1, max=1000, help="The most at once.")] = 16,
    hosts: Annotated[
        list[str] | None,
        typer.Option("--allow-host", help="Reach only these, and package registries."),
    ] = None,
    lease: Annotated[
        int,
        typer.Option(min=1, max=86_400, help="Seconds of silence after which it counts as lost."),
    ] = 60,
    data_dir: DataDirOption = None,
) -> None:
    """Run a self-hosted environment's tools here. Its key is HOSTLER_ENVIRONMENT_KEY."""
    from hostler.cli.worker import main

    key = next(filter(None, map(os.environ.get, KEY_VARIABLES)), "").strip()
    if not (key and key.isascii() and key.isprintable()):
        raise Invalid(
            f"Set {KEY_VARIABLES[0]}. To make one on the server: "
            "hostler environments keys create ENVIRONMENT"
        )
    main.run(main.Options(server, key, sessions, hosts or None, lease, data_dir))
