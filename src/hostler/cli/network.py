"""hostler network"""

import typer

app = typer.Typer(help="Grant private hosts, and read the gateway's audit trail.")
