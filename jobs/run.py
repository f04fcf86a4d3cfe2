"""The daily run in three steps: forecast, archive and draw. Each can be taken without the next."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pandas as pd
from joblib import parallel_config

from data_sources.sources import row_digests
from data_sources.storage import file_digest, locked, sweep
from data_sources.tables.table import TableSource
from forecast.arrays import day_number
from forecast.knowledge import Inputs
from forecast.region.conditions import WeatherSummary
from forecast.region.forecast import RECENT_DAYS, Forecast, Provenance
from forecast.region.run import forecast_crops
from forecast.tables import typed
from jobs import memory
from jobs.canopy import field_canopy, with_verdicts
from jobs.compute import one_blas_thread, workers
from jobs.day import Day
from jobs.diary import archive_diary
from jobs.fields import listed, registered, remembered, warn_of_faults
from jobs.languages import region_wording
from jobs.readers import readers_languages
from jobs.scouting import warn_if_unsupported
from jobs.workspace import Workspace
from reports.archive.field_records import save_canopy
from reports.archive.forecasts import corrected_revision, recent_damage, write_forecast
from reports.archive.revisions import Revision, new_revision, newest_bulletin, revisions
from reports.archive.schema import SCHEMAS
from reports.bulletin.content import Bulletin
from reports.languages.wording import Wording, wordings

log = logging.getLogger("phytocast")


def run(workspace: Workspace, issue_date: date | None = None, now: datetime | None = None) -> Path:
    """Forecast one morning, archive it and draw its bulletin. Returns the bulletin's path.

    The revision joins the archive only once it is whole, pictures included.
    """
    with locked(workspace.home):
        sweep(workspace.home / "cache", deep=True)
        return publish(workspace, forecast(workspace, issue_date, now))


def publish(workspace: Workspace, made: Forecast) -> Path:
    """Archive a forecast with its drawn bulletin, and return that. Hold the home folder's lock."""
    memory.give_back_if_large()
    for damage in recent_damage(workspace.home, made.issue_date):
        log.warning("%s", damage)
    with _archiving(workspace, made) as (revision, bulletin):
        bulletin.draw(revision.folder, _readers_wordings(workspace, made))
    return newest_bulletin(workspace.home, made.issue_date)


@one_blas_thread()
def forecast(
    workspace: Workspace, issue_date: date | None = None, now: datetime | None = None
) -> Forecast:
    """Forecast one morning, today by default, from only what was known by then."""
    found = {}
    with workers(workspace.settings.compute) as pool, parallel_config(n_jobs=pool.cores):
        day = Day.of(workspace, issue_date, now)
        register = registered(workspace, day.diary_moment)
        canopy = field_canopy(workspace, register, day.known, day.issue_date) if register else None
        if register and canopy is not None:
            register = with_verdicts(register, canopy, day.issue_date)
        provenance = _provenance(workspace, day.known)
        day = replace(day, known=replace(day.known, stations=()))  # the history has them, checked
        memory.give_back_if_large()
        region, overview = workspace.region, workspace.land.overview
        weather = WeatherSummary.of(day.history, region, overview, day_number(day.issue_date))
        crops = [(crop, [day.adviser(key) for key in keys]) for crop, keys in day.by_crop()]
        for result in forecast_crops(crops, pool.map, register, workspace.progress):
            outdated = bool(result.card and workspace.changed_since(result.card))
            found[result.disease.key] = replace(result, model_is_outdated=outdated)
            warn_if_unsupported(workspace, result.forecaster, result.advice)
    diseases = {key: found[key] for key in workspace.settings.disease}
    days = day.history.days
    made = Forecast(
        name=workspace.settings.region.name,
        issue_date=day.issue_date,
        kind=day.kind,
        region=region,
        station_days=days[days["date"] >= pd.Timestamp(day.issue_date - timedelta(RECENT_DAYS))],
        dropped_log=day.history.dropped,
        weather=weather,
        diseases=diseases,
        provenance=provenance,
        canopy=canopy,
    )
    if register:
        warn_of_faults(made.fields)
    return made


@one_blas_thread()
def forecast_fields(
    workspace: Workspace, source: TableSource, issue_date: date | None = None
) -> pd.DataFrame:
    """One morning's rows of ``field_risk`` for any fields, with no grid and nothing written."""
    finder, tables = listed(workspace, source), []
    day = Day.of(workspace, issue_date, None)
    register = remembered(workspace, finder, day.diary_moment)
    for key in workspace.settings.disease:
        adviser = day.adviser(key)
        tables.append(register.forecast(adviser, day.crop(key).morning))
        warn_if_unsupported(workspace, adviser.forecaster, tables[-1])
    rows = pd.concat(tables).assign(issue_date=day.issue_date, kind=day.kind)
    warn_of_faults(rows)
    return typed(rows, SCHEMAS["fields"]).to_pandas()


def archive(workspace: Workspace, made: Forecast) -> Revision:
    """Add a forecast to the archive as a new revision, with its bulletin's words but no PDF."""
    with locked(workspace.home):
        with _archiving(workspace, made):
            pass
        return revisions(workspace.home, made.issue_date)[-1]


def draw(workspace: Workspace, made: Forecast, folder: Path) -> Path:
    """Write a forecast's bulletin to a folder outside the archive, and return its path."""
    workspace.require_writable(pdf := folder / "bulletin.pdf")
    bulletin = Bulletin(made, workspace.home, region_wording(workspace))
    bulletin.write_words(folder)
    pdf.unlink(missing_ok=True)  # another forecast's must not pass for this one's
    bulletin.draw(folder)
    return pdf if pdf.exists() else pdf.with_suffix(".txt")


@contextmanager
def _archiving(workspace: Workspace, made: Forecast) -> Iterator[tuple[Revision, Bulletin]]:
    """A draft revision that holds all but pictures. Hold the home folder's lock."""
    home, say = workspace.home, region_wording(workspace)
    with new_revision(home, made.issue_date, made.kind) as revision:
        write_forecast(home, made, revision)
        archive_diary(workspace)
        if made.canopy is not None:
            save_canopy(home, made.canopy, replacing=made.kind == "issued")
        corrects = corrected_revision(home, revision) if made.kind == "issued" else None
        bulletin = Bulletin(made, home, say, revision.number, corrects)
        bulletin.write_words(revision.folder)
        yield revision, bulletin


def _readers_wordings(workspace: Workspace, made: Forecast) -> list[Wording]:
    """The languages beside the region's that need a PDF. Nobody waits for a hindcast's."""
    wanted = set(readers_languages(workspace).values()) if made.kind == "issued" else set()
    wanted.discard(workspace.settings.region.language)
    says = wordings(workspace.path.parent) if wanted else {}
    return [say for language, say in says.items() if language in wanted]


def settings_as_archived(workspace: Workspace) -> str:
    """As JSON. Analysts read them, so whatever holds an address or an account is left out."""
    return workspace.settings.model_dump_json(exclude={"mail": True, "diary": {"trusted"}})


def _provenance(workspace: Workspace, known: Inputs) -> Provenance:
    settings, sources = workspace.settings, workspace.sources
    read, paths = sources.file_digests(), filter(Path.is_file, workspace.files())
    files = {str(path): read.get(path) or file_digest(path) for path in paths}
    return Provenance(
        created=datetime.now(UTC),
        settings=settings_as_archived(workspace),
        inputs=files | row_digests(known),
        sources=sources.notes(known),
        credits=tuple(dict.fromkeys([*settings.region.credits, *sources.credits(known)])),
        crop_is_a_guess=settings.crop_is_a_guess,
        synthetic=settings.region.synthetic,
    )
