"""hostler files"""

import typer

app = typer.Typer(help="Upload, list and download files.")
