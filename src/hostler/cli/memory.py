"""hostler memory"""

import typer

app = typer.Typer(help="Read, write and search memory stores.")
