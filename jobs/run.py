"""The daily run: forecast, archive, and write the bulletin."""

import json
from datetime import UTC, date, datetime
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from data_sources.storage import locked
from data_sources.surveys import read_scouts
from data_sources.tables.table import Layout
from forecast.arrays import day_number
from forecast.diseases import DISEASES
from forecast.errors import InputError
from forecast.forecaster import Forecaster
from forecast.knowledge import Inputs, morning_of
from forecast.outcome import Outcome
from forecast.weather.history import History
from forecast.weather.summary import WeatherSummary
from forecast.weather.variables import MEASURED
from jobs.grid import forecast_region
from jobs.project import Project
from reports.archive.revisions import Kind, new_revision, newest_bulletin
from reports.archive.schema import outcome_tables
from reports.bulletin.pdf import Bulletin, write_bulletin
from reports.saved_models import newest_model


def run(project: Project, issue_date: date | None = None, now: datetime | None = None) -> Path:
    """Forecast one morning, today by default, and return the bulletin's path."""
    now = now or project.now()
    issue_date = issue_date or now.date()
    if issue_date > now.date():
        raise InputError(f"{issue_date} is in the future: it is {now.date()} in the region.")
    kind: Kind = "issued" if issue_date == now.date() else "hindcast"
    moment = now if kind == "issued" else morning_of(issue_date)
    project.require_stations()
    known = Inputs(project.stations, project.forecasts).known(moment)
    history, dropped = project.history(known)
    with locked(project.home), new_revision(project.home, issue_date, kind) as revision:
        outcomes = [
            _forecast(project, disease, history, moment, revision.folder)
            for disease in project.settings.disease
        ]
        tables = [outcome_tables(outcome) for outcome in outcomes]
        revision.write({name: pd.concat([each[name] for each in tables]) for name in tables[0]})
        revision.write({"runs": _record(project, outcomes), "dropped": dropped})
        region, issue = project.region, day_number(issue_date)
        weather = WeatherSummary.of(history, dropped, region, project.overview, issue)
        own, sources = project.settings.region, _last_days(project, known)
        write_bulletin(
            Bulletin(own.name, own.synthetic, region, outcomes, weather, sources), revision
        )
    return newest_bulletin(project.home, issue_date)


def _forecast(
    project: Project, key: str, history: History, moment: datetime, folder: Path
) -> Outcome:
    own, scouts = project.crop_settings(key), None
    if own.scouts:
        table = read_scouts(own.scouts, Layout(date_order=own.date_order), project.region)
        scouts = Inputs(scouts=table).known(moment).scouts
    card = newest_model(project.home, key, moment.date())
    forecaster = Forecaster.fit(
        DISEASES[key],
        card.model if card else DISEASES[key].published,
        project.crop(key),
        day_number(moment.date()),
        history,
        scouts,
        project.overview,
        len(project.region.districts),
    )
    return forecast_region(project, forecaster, card, folder)


def _last_days(project: Project, known: Inputs) -> dict[str, date | None]:
    last: dict[str, date | None] = {entry.label: None for entry in project.settings.stations}
    for table in known.stations:
        if len(table := table.dropna(subset=list(MEASURED), how="all")):
            source, day = table["source"].iloc[0], table["date"].max().date()
            last[source] = max(day, last[source] or day)
    return last


def _record(project: Project, outcomes: list[Outcome]) -> pd.DataFrame:
    models = {
        each.forecaster.disease.key: each.card.id if each.card else each.forecaster.model.name
        for each in outcomes
    }
    record = {
        "created_at": datetime.now(UTC).replace(tzinfo=None),
        "region": project.settings.region.name,
        "synthetic": project.settings.region.synthetic,
        "version": version("phytocast"),
        "settings": project.settings.model_dump_json(),
        "models": json.dumps(models),
        "inputs": json.dumps(project.fingerprints()),
    }
    return pd.DataFrame([record])
