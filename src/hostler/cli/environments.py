"""hostler environments"""

import typer

app = typer.Typer(help="List and build environments.")
