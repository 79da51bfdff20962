"""hostler storage"""

import typer

app = typer.Typer(help="See and free the room that checkpoints and files take.")
