"""hostler serve"""

from typing import Annotated

import typer

from hostler.cli.options import DataDirOption


def serve(
    data_dir: DataDirOption = None,
    host: Annotated[str | None, typer.Option(help="Default: 127.0.0.1.")] = None,
    port: Annotated[int | None, typer.Option(help="Default: 8787.")] = None,
) -> None:
    """Serve the Anthropic and OpenAI agent APIs."""
    from hostler.cli.local import serving

    serving.main(data_dir=data_dir, host=host, port=port)
