"""Commands on kriged weather."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from jobs.commands.common import (
    Csv,
    First,
    Format,
    Last,
    Output,
    open_project,
    print_table,
)

app = typer.Typer(no_args_is_help=True, help="Kriged station weather.")


@app.command()
def at(
    context: typer.Context,
    points: Annotated[
        Path, typer.Argument(help="A table of name, lat, lon and maybe elevation_m.")
    ],
    first: First,
    last: Last,
    out: Csv,
    variance: Annotated[bool, typer.Option("--variance", help="Add kriging variances.")] = False,
) -> None:
    """Daily weather at points."""
    from jobs.weather import weather_at

    table = weather_at(open_project(context), points, first, last, out, variance=variance)
    if empty := table.iloc[:, 2:].isna().all(axis=1).sum():
        print(f"{empty} of {len(table)} rows are empty: no station within 100 km.", file=sys.stderr)
    print(out)


@app.command()
def skill(
    context: typer.Context,
    first: First,
    last: Last,
    within: Annotated[float, typer.Option(min=0, help="Score stations this many km around.")] = 100,
    output: Output = Format.TABLE,
) -> None:
    """Leave-one-station-out error, beside PyKrige's plain ordinary kriging."""
    from jobs.weather import weather_skill

    print_table(weather_skill(open_project(context), first, last, within).round(3), output)
