"""The `hostler` command."""

import sys

import typer

from hostler.cli import serve
from hostler.core.errors import HostlerError

app = typer.Typer(
    help="A self-hosted home for long-running AI agents.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # they would print local variables, keys among them
)
app.callback()(lambda: None)
app.command()(serve.serve)


def main() -> None:
    try:
        app(prog_name="hostler")
    except HostlerError as error:
        sys.exit(f"hostler: {error.message}")
