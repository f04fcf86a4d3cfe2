"""The daily run in three steps: forecast, archive and draw. Each can be taken without the next."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime
from pathlib import Path

from data_sources.sources import row_digests
from data_sources.storage import file_digest, locked
from forecast.arrays import day_number
from forecast.conditions import WeatherSummary
from forecast.diseases import PUBLISHED
from forecast.errors import InputError
from forecast.knowledge import Inputs, Kind, morning_of
from forecast.regional import Forecast, Provenance, RegionalCrop, forecast_disease
from jobs.compute import workers
from jobs.workspace import Workspace
from reports.archive.forecasts import corrected_revision, write_forecast
from reports.archive.revisions import Revision, new_revision, newest_bulletin, revisions
from reports.bulletin.content import Bulletin
from reports.models import newest_model


def run(workspace: Workspace, issue_date: date | None = None, now: datetime | None = None) -> Path:
    """Forecast one morning, archive it and draw its bulletin. Returns the bulletin's path.

    The revision joins the archive only once it is whole, pictures included.
    """
    with locked(workspace.home):
        made = forecast(workspace, issue_date, now)
        with _archiving(workspace, made) as (revision, bulletin):
            bulletin.draw(revision.folder)
        return newest_bulletin(workspace.home, made.issue_date)


def forecast(
    workspace: Workspace, issue_date: date | None = None, now: datetime | None = None
) -> Forecast:
    """Forecast one morning, today by default, from only what was known by then."""
    now = now or workspace.now()
    issue_date = issue_date or now.date()
    if issue_date > now.date():
        raise InputError(f"{issue_date} is in the future: it is {now.date()} in the region.")
    kind: Kind = "issued" if issue_date == now.date() else "hindcast"
    workspace.require_stations()
    known = workspace.sources.known(now if kind == "issued" else morning_of(issue_date))
    history, settings = workspace.history(known), workspace.settings
    crops: dict[object, RegionalCrop] = {}
    diseases = {}
    with workers(settings.compute) as pool:
        for key, own in settings.disease.items():
            disease = workspace.disease(key)
            grown = workspace.crop_settings(key), own.crop_area_column
            if grown not in crops:
                crops[grown] = RegionalCrop.of(
                    workspace.land_of(key), workspace.morning(key, known, history)
                )
            model = PUBLISHED.get(own.model) or newest_model(workspace.home, key, issue_date)
            diseases[key] = forecast_disease(
                disease, crops[grown], model, pool.map, workspace.progress
            )
    region, overview = workspace.region, workspace.land.overview
    weather = WeatherSummary.of(history, region, overview, day_number(issue_date))
    provenance = _provenance(workspace, known)
    return Forecast(
        settings.region.name, issue_date, kind, region, history, weather, diseases, provenance
    )


def archive(workspace: Workspace, made: Forecast) -> Revision:
    """Add a forecast to the archive as a new revision, with its bulletin's words but no PDF."""
    with locked(workspace.home):
        with _archiving(workspace, made):
            pass
        return revisions(workspace.home, made.issue_date)[-1]


def draw(workspace: Workspace, made: Forecast, folder: Path) -> Path:
    """Write a forecast's bulletin to a folder outside the archive, and return its path."""
    workspace.require_writable(pdf := folder / "bulletin.pdf")
    bulletin = Bulletin(made, workspace.home, workspace.settings.region.language)
    bulletin.write_words(folder)
    pdf.unlink(missing_ok=True)  # another forecast's must not pass for this one's
    bulletin.draw(folder)
    return pdf if pdf.exists() else pdf.with_suffix(".txt")


@contextmanager
def _archiving(workspace: Workspace, made: Forecast) -> Iterator[tuple[Revision, Bulletin]]:
    """A draft revision that holds all but pictures. Hold the home folder's lock."""
    home, language = workspace.home, workspace.settings.region.language
    with new_revision(home, made.issue_date, made.kind) as revision:
        write_forecast(home, made, revision)
        corrects = corrected_revision(home, revision) if made.kind == "issued" else None
        bulletin = Bulletin(made, home, language, revision.number, corrects)
        bulletin.write_words(revision.folder)
        yield revision, bulletin


def _provenance(workspace: Workspace, known: Inputs) -> Provenance:
    settings, sources = workspace.settings, workspace.sources
    files = {str(path): file_digest(path) for path in workspace.files() if path.is_file()}
    return Provenance(
        created=datetime.now(UTC),
        # Analysts read these, and [mail] holds addresses and an account's name.
        settings=settings.model_dump_json(exclude={"mail"}),
        inputs=files | row_digests(known),
        sources=sources.notes(known),
        credits=tuple(dict.fromkeys([*settings.region.credits, *sources.credits(known)])),
        crop_is_a_guess=settings.crop_is_a_guess,
        synthetic=settings.region.synthetic,
    )
