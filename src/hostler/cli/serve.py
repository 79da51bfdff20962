"""hostler serve"""

from typing import Annotated

import typer

from hostler.cli.options import DataDirOption
from hostler.settings import load_settings


def serve(
    data_dir: DataDirOption = None,
    host: Annotated[str | None, typer.Option(help="Default: 127.0.0.1.")] = None,
    port: Annotated[int | None, typer.Option(help="Default: 8787.")] = None,
) -> None:
    """Serve the Anthropic and OpenAI agent APIs."""
    settings = load_settings(data_dir=data_dir, host=host, port=port)

    from hostler.cli.local import owner, serving

    owner.run_until_signal(lambda: serving.serve(settings))
