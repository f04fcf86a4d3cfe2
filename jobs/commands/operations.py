"""Commands that run and deliver unattended."""

import typer

app = typer.Typer()
