"""Commands that read the archive."""

import typer

from forecast.errors import InputError
from jobs.commands.common import Format, Output, print_table

app = typer.Typer()


@app.command()
def query(context: typer.Context, sql: str, output: Output = Format.TABLE) -> None:
    """Read the archive with one SQL SELECT. Start with the view district_risk."""
    from reports.archive.query import query

    home = context.obj.home or context.obj.config.parent
    if not (home / "archive").is_dir() and not context.obj.config.is_file():
        raise InputError(f"{home} holds no archive. Name the home folder with --home DIR.")
    print_table(query(home, sql), output)
