"""hostler notes"""

import typer

app = typer.Typer(help="Keep a folder of notes and a memory store in step.")
