"""Commands on spectra."""

import typer

app = typer.Typer(no_args_is_help=True, help="Detect crop stress in spectra.")
