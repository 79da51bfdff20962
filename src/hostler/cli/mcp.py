"""hostler mcp"""

import typer

app = typer.Typer(help="Add, try and sign in to MCP servers.")
