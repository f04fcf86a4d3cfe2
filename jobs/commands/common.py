"""Options and output that the commands share."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

if TYPE_CHECKING:
    import pandas as pd

    from jobs.project import Project
    from jobs.workspace import Workspace


@dataclass(frozen=True)
class Paths:
    config: Path
    home: Path | None


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"


def _date(text: str) -> date:
    try:
        day = date.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a date. Write it as 2024-09-20.") from None
    if not 1900 <= day.year < 2200:
        raise typer.BadParameter(f"{text!r} is not between 1900 and 2199.")
    return day


def date_option(flag: str, help: str) -> Any:
    return typer.Option(flag, parser=_date, metavar="DATE", help=help)


First = Annotated[date, date_option("--from", "The first day.")]
Last = Annotated[date, date_option("--to", "The last day.")]
Decimal = Annotated[Literal[".", ","] | None, typer.Option(help="The decimal mark, if in doubt.")]
Csv = Annotated[Path, typer.Option("--out", help="The CSV file to write.")]
Output = Annotated[Format, typer.Option("--format", help="How to print the result.")]


def open_project(context: typer.Context) -> "Project":
    """The same object that a notebook opens."""
    from jobs.project import Project

    return Project.open(context.obj.config, context.obj.home, progress=show_progress)


def open_workspace(context: typer.Context) -> "Workspace":
    from jobs.workspace import Workspace

    return Workspace.open(context.obj.config, context.obj.home, show_progress)


def show_progress(steps: Sequence[Any], description: str) -> Iterable[Any]:
    """A bar on a terminal, and one line in a log."""
    if not sys.stderr.isatty():
        print(f"{description} ({len(steps)})", file=sys.stderr)
        return steps
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import track

    return track(steps, escape(description), console=Console(stderr=True), transient=True)


def tell(notes: Iterable[str]) -> None:
    for note in notes:
        print(note, file=sys.stderr)


def print_table(table: "pd.DataFrame", output: Format) -> None:
    from reports.exports import as_csv

    if output is Format.CSV:
        print(as_csv(table), end="")
    else:
        print(table.to_string(index=False, na_rep="") if len(table) else "  ".join(table.columns))
