"""Commands that learn from surveys or from any table of factors, and that make forecasts."""

import sys
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from forecast.errors import InputError
from jobs.commands.common import (
    Csv,
    Decimal,
    Format,
    Output,
    date_option,
    open_project,
    print_table,
    show_progress,
    tell,
)

if TYPE_CHECKING:
    from jobs.project import Project

app = typer.Typer()

tables = typer.Typer(no_args_is_help=True, help="Fit and apply a model on any table of factors.")
app.add_typer(tables, name="model")


@app.command()
def demo(context: typer.Context, folder: Annotated[Path, typer.Argument()] = Path("demo")) -> None:
    """Invent a region, forecast it, keep a diary and audit the advice. Prints the PDF's path."""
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
    for folder in open_project(context).train(before):
        print((folder / "report.md").read_text(encoding="utf-8"))
        print(f"Saved in {folder}")


@app.command()
def factors(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="Fields or surveys, with positions and dates.")],
    out: Csv,
    disease: Annotated[
        str | None, typer.Option(help="Whose factors; by default the first's.")
    ] = None,
) -> None:
    """Every factor at fields or surveys, one row each, with a dictionary of the columns."""
    from reports.exports import write_table

    project = open_project(context)
    project.workspace.require_writable(out, file)
    beside = out.with_name(f"{out.stem}-dictionary.csv")
    project.workspace.require_writable(beside, file)
    table = project.factors(file, disease)
    dictionary = project.factor_dictionary(table)
    write_table(table, out)
    write_table(dictionary, beside)
    weather = table[dictionary["name"][dictionary["kind"] == "weather"]]
    if gaps := int(weather.isna().any(axis=1).sum()):
        tell([f"{gaps} of {len(table)} rows lack weather in some window: those cells are empty."])
    tell([f"The columns are described in {beside}"])
    print(out)


@app.command()
def study(
    context: typer.Context,
    day: Annotated[date, date_option("--date", "The date of the surveys.")],
    last: Annotated[
        date | None, date_option("--to", "Their last date, if the visit took several days.")
    ] = None,
    hindsight: Annotated[
        bool,
        typer.Option("--hindsight", help="Allow weather and scenes from after the survey."),
    ] = False,
    flowering: Annotated[
        date | None, date_option("--flowering", "When fields with no date of their own flowered.")
    ] = None,
    severity: Annotated[
        list[float] | None,
        typer.Option(help="An amount of disease above which a worse class begins. Repeatable."),
    ] = None,
    model: Annotated[str, typer.Option(help="The model to set beside the paper's.")] = "auto",
    disease: Annotated[
        str | None, typer.Option(help="Whose surveys; by default the first that has any.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="The folder to write in; by default studies/DATE.")
    ] = None,
) -> None:
    """Repeat the head blight paper's study on the surveys of one date. Prints its report."""
    folder = open_project(context).study(
        day,
        last=last,
        hindsight=hindsight,
        flowering=flowering,
        severity=severity or (),
        model=model,
        disease=disease,
        out=out,
    )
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
    if not (first or last):
        print(open_project(context).run(day))
        return
    if day or not first or not last or last < first:
        raise InputError("Give either --date, or --from with a --to on or after it.")
    open_project(context).replay(first, last, each=lambda bulletin: print(bulletin, flush=True))


@app.command()
def verify(
    context: typer.Context,
    output: Output = Format.TABLE,
    weather: Annotated[
        bool, typer.Option("--weather", help="Score only the weather forecast, at the stations.")
    ] = False,
    first: Annotated[date | None, date_option("--from", "Its first issue date to score.")] = None,
    last: Annotated[date | None, date_option("--to", "The last of them.")] = None,
) -> None:
    """Audit the fields' advice, and score the forecasts by surveys and the weather by stations."""
    from jobs.diary import has_own_entries

    project = open_project(context)
    settings = project.workspace.settings
    surveyed = any(disease.surveys for disease in settings.disease.values())
    weather = weather or bool(
        settings.forecasts and not (surveyed or has_own_entries(project.workspace))
    )
    if weather or (settings.forecasts and output is Format.TABLE):
        if output is Format.TABLE:
            print("The weather forecast at the stations, by days of lead")
        print_table(project.verify_weather(first, last).round(3), output)
        print(end="" if weather else "\n")
    if not weather:  # last, where the eye falls
        _print_verification(project, output)


def _print_verification(project: "Project", output: Format) -> None:
    from forecast.learning.scores import FEWEST_SURVEYS
    from forecast.training.audit import tally, totals_table
    from forecast.training.verification import by_lead, reliability
    from reports.archive.field_records import whole_table
    from reports.languages.wording import Wording
    from reports.web.audit import totals_of, worded_totals

    rows, record = project.verify(), whole_table(project.home, "advice_record")
    if len(rows):
        print_table(by_lead(rows).round(3), output)
        if output is Format.TABLE:
            print("\nReliability, over all leads")
            print_table(reliability(rows).round(2), output)
        if (surveys := rows["line"].nunique()) < FEWEST_SURVEYS:
            print(f"{surveys} surveys are too few to support a claim of skill.", file=sys.stderr)
    if len(record) and output is Format.TABLE:
        print("\n" * bool(len(rows)) + "The registered fields. The view advice_record has each.")
        print_table(tally(record), output)
        print("\nWhat the advice was worth. In brackets are 95% intervals, by season.")
        for card in worded_totals(totals_of(record), {}, say := Wording()):
            print(f"\n{card['title']}")
            for name, figure in card["figures"].items():
                print(f"  {say(f'web.audit.{name}')}: {figure}")
    elif len(record) and not len(rows):
        print_table(totals_table(record).round(2), output)


@tables.command()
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


@tables.command()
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
