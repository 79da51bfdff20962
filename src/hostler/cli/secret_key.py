"""hostler secret-key"""

import typer

app = typer.Typer(help="Manage the key that encrypts stored secrets.")
