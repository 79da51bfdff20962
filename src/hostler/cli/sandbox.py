"""hostler sandbox"""

import typer

app = typer.Typer(help="Look into a session's sandbox.")
