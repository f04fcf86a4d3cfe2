"""Commands that make forecasts."""

import sys
from datetime import date, timedelta
from pathlib import Path
from typing import Annotated

import typer

from forecast.errors import InputError
from jobs.commands.common import (
    Format,
    Output,
    date_option,
    open_project,
    print_table,
    show_progress,
)

app = typer.Typer()


@app.command()
def demo(context: typer.Context, folder: Annotated[Path, typer.Argument()] = Path("demo")) -> None:
    """Make a synthetic region, train on it and forecast it. Prints the bulletin's path."""
    from jobs.demo import run_demo

    print(run_demo(folder, context.obj.home, show_progress))


@app.command()
def train(
    context: typer.Context,
    before: Annotated[
        date | None, date_option("--before", "Use only what was known that morning.")
    ] = None,
) -> None:
    """Fit and save a model from the surveys. Prints its report."""
    from jobs.train import train

    for folder in train(open_project(context), before):
        print((folder / "report.md").read_text(encoding="utf-8"))
        print(f"Saved in {folder}")


@app.command()
def run(
    context: typer.Context,
    day: Annotated[date | None, date_option("--date", "The issue date; by default today.")] = None,
    first: Annotated[
        date | None, date_option("--from", "The first of several issue dates.")
    ] = None,
    last: Annotated[date | None, date_option("--to", "The last of them.")] = None,
) -> None:
    """Forecast, archive and write the bulletin. A past date is recorded as a hindcast."""
    from jobs.run import run
    from jobs.web import keep_level

    days = [day]
    if first or last:
        if day or not first or not last or last < first:
            raise InputError("Give either --date, or --from with a --to on or after it.")
        days = [first + timedelta(days=offset) for offset in range((last - first).days + 1)]
    project = open_project(context)
    if last and last > project.now().date():
        raise InputError(f"--to {last} is in the future.")
    for each in days:
        print(run(project, each), flush=True)
    keep_level(project.home)


@app.command()
def verify(context: typer.Context, output: Output = Format.TABLE) -> None:
    """Score the archive against the surveys, by days before flowering."""
    from forecast.training.scores import FEWEST_SURVEYS
    from forecast.verification import by_lead, reliability
    from jobs.verify import verify
    from jobs.web import keep_level

    rows = verify(project := open_project(context))
    keep_level(project.home)
    print_table(by_lead(rows).round(3), output)
    if output is Format.TABLE:
        print("\nReliability, over all leads")
        print_table(reliability(rows).round(2), output)
    if (surveys := rows["line"].nunique()) < FEWEST_SURVEYS:
        print(f"{surveys} surveys are too few to support a claim of skill.", file=sys.stderr)
