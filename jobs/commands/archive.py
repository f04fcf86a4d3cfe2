"""Commands that read the archive."""

import sys
import threading
from contextlib import suppress
from datetime import date
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlsplit

import typer

from forecast.errors import InputError
from jobs.commands.common import date_option, open_project

if TYPE_CHECKING:
    from reports.archive import Archive

app = typer.Typer()


class ArchiveFormat(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"
    PARQUET = "parquet"


Form = Annotated[
    ArchiveFormat | None, typer.Option("--format", help="By default a table, or as --out.")
]
Out = Annotated[Path | None, typer.Option(help="Save to this file instead of printing.")]
Disease = Annotated[str | None, typer.Option(help="Only this disease, such as fhb.")]
First = Annotated[date | None, date_option("--from", "The first issue date.")]
Last = Annotated[date | None, date_option("--to", "The last issue date.")]


@app.command()
def query(context: typer.Context, sql: str, form: Form = None, out: Out = None) -> None:
    """Read the archive with one SQL SELECT. Start with the view district_risk, or SHOW TABLES."""
    from jobs.outputs import choose_format, deliver
    from reports.archive.query import query, query_arrow

    home, chosen = _home(context), choose_format(form, out)
    read = query_arrow if chosen in (ArchiveFormat.JSON, ArchiveFormat.PARQUET) else query
    deliver(read(home, sql), chosen, out, home)
    _label(home)


@app.command()
def history(
    context: typer.Context,
    district: Annotated[str | None, typer.Argument(help="A district's name.")] = None,
    lat: Annotated[float | None, typer.Option(help="Degrees north, for a point.")] = None,
    lon: Annotated[float | None, typer.Option(help="Degrees east, for a point.")] = None,
    season: Annotated[int | None, typer.Option(help="The year of flowering.")] = None,
    first: First = None,
    last: Last = None,
    disease: Disease = None,
    form: Form = None,
    out: Out = None,
) -> None:
    """Each day's forecast for a district, or for the point at --lat and --lon."""
    from jobs.outputs import choose_format, deliver, for_reading

    archive, chosen = _archive(context), choose_format(form, out)
    if district is not None and lat is None and lon is None:
        table = archive.district(district, disease, season=season, first=first, last=last)
    elif district is None and lat is not None and lon is not None:
        table = archive.point(lat, lon, disease, season=season, first=first, last=last)
    else:
        raise InputError("Give either a district's name, or both --lat and --lon.")
    deliver(
        for_reading(table) if chosen == ArchiveFormat.TABLE else table, chosen, out, archive.home
    )
    _label(archive.home)


@app.command()
def compare(
    context: typer.Context,
    before: Annotated[str, typer.Argument(help="An issue date, as 2024-09-13.")],
    after: Annotated[str, typer.Argument(help="Another.")],
    disease: Disease = None,
    form: Form = None,
    out: Out = None,
) -> None:
    """Every district on two issue dates, the largest rise first."""
    from jobs.outputs import choose_format, deliver, for_reading

    archive, chosen = _archive(context), choose_format(form, out)
    table = archive.compare(before, after, disease)
    deliver(
        for_reading(table) if chosen == ArchiveFormat.TABLE else table, chosen, out, archive.home
    )
    _label(archive.home)


@app.command()
def export(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="F.nc for the grids, F.geojson for the districts.")],
    day: Annotated[date | None, date_option("--date", "One issue date.")] = None,
    first: First = None,
    last: Last = None,
    disease: Disease = None,
) -> None:
    """Write CF NetCDF (by default of every date) or GeoJSON (by default of the newest)."""
    from jobs.outputs import export_districts, export_grids

    suffix = file.suffix.lower()
    if suffix not in (".nc", ".geojson"):
        raise InputError(f"End {file} in .nc or .geojson. For tables, use `query --out`.")
    if (first or last) and (day or suffix == ".geojson"):
        raise InputError("Give either --date or, for NetCDF only, --from and --to.")
    if suffix == ".nc":
        export_grids(_archive(context), file, disease, day or first, day or last)
    else:
        export_districts(_archive(context), file, day, disease)
    print(file)


@app.command()
def pages(context: typer.Context) -> None:
    """Bring the web pages up to date, and print the folder to copy to a web host."""
    from reports.web.site import refresh_pages

    print(refresh_pages(_home(context), context.obj.config.parent))


@app.command()
def serve(
    context: typer.Context,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="By default 8000; 0 takes any free port.")
    ] = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
) -> None:
    """Serve the web pages and, if diary.url is set, the private ones, until Ctrl-C."""
    from jobs.serving.server import LOOPBACK, page_server
    from reports.web.site import refresh_pages

    desk, project = None, open_project(context) if context.obj.config.is_file() else None
    if project and (url := project.workspace.settings.diary.url):
        from jobs.serving.desk import Desk

        desk, address = Desk(project), urlsplit(url)
        if port is None and address.hostname in LOOPBACK and address.scheme == "http":
            port = address.port  # no proxy stands between
        threading.Thread(target=desk.keep_ready, daemon=True).start()
    site = refresh_pages(_home(context), context.obj.config.parent)
    server = page_server(site, 8000 if port is None else port, host, desk)
    print(f"http://{f'[{host}]' if ':' in host else host}:{server.effective_port}/", flush=True)
    with suppress(KeyboardInterrupt):
        server.run()


def _home(context: typer.Context) -> Path:
    home: Path = context.obj.home or context.obj.config.parent
    if not (home / "archive").is_dir() and not context.obj.config.is_file():
        raise InputError(f"{home} holds no archive. Name the home folder with --home DIR.")
    return home


def _archive(context: typer.Context) -> "Archive":
    from reports.archive import Archive

    return Archive(_home(context))


def _label(home: Path) -> None:
    from reports.archive import Archive

    if (home / "archive").is_dir() and Archive(home).is_synthetic():
        print("SYNTHETIC DATA: not a forecast for any real place.", file=sys.stderr)
