"""hostler vaults"""

import typer

app = typer.Typer(help="Keep secrets for agents to use.")
