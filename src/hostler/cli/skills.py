"""hostler skills"""

import typer

app = typer.Typer(help="Install and manage skills.")
