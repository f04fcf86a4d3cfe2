"""Commands on any table of factors."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from jobs.commands.common import Csv, Decimal, show_progress

app = typer.Typer(no_args_is_help=True, help="Fit and apply a model on any table of factors.")


@app.command()
def fit(
    table: Path,
    label: Annotated[str, typer.Option(help="The column that marks epidemics.")],
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    group: Annotated[
        str | None, typer.Option(help="The column to hold out by, such as year.")
    ] = None,
    positive: Annotated[
        str | None, typer.Option(help="The label of an epidemic, if not 1.")
    ] = None,
    ignore: Annotated[list[str] | None, typer.Option(help="A column that is no factor.")] = None,
    model: Annotated[str, typer.Option(help="A model to force, such as logistic-knn.")] = "auto",
    humidity: Annotated[
        str | None, typer.Option(help="The 14 days' mean humidity, to enter the US model.")
    ] = None,
    decimal: Decimal = None,
) -> None:
    """Compare models on held-out rows, save the best, and print the report."""
    from data_sources.tables.table import Layout
    from jobs.model import fit_table

    report, pdf = fit_table(
        table,
        out,
        Layout(decimal=decimal, from_options=True),
        show_progress,
        label=label,
        group=group,
        positive=positive,
        ignore=ignore or [],
        model=model,
        humidity=humidity,
    )
    print(report.text())
    print(f"Saved as {out}, with figures in {pdf}")


@app.command()
def predict(
    model: Path,
    table: Path,
    out: Csv,
    decimal: Decimal = None,
) -> None:
    """Add a probability and a risk class to each row."""
    from data_sources.tables.table import Layout
    from jobs.model import predict_table

    if blank := predict_table(model, table, out, Layout(decimal=decimal, from_options=True)):
        print(f"{blank} rows lack too many factors, and have no probability.", file=sys.stderr)
    print(out)
