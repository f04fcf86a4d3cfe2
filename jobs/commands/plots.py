"""Commands on drone images of plots."""

import typer

app = typer.Typer(no_args_is_help=True, help="Grade disease in drone images.")
