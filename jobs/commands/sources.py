"""Commands that set up a region and bring its inputs up to date."""

import typer

app = typer.Typer()
