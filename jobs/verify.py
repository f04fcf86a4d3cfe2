"""Score the archived forecasts against the surveys that came after them."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from data_sources.storage import locked
from forecast.arrays import as_dates, day_number, day_numbers
from forecast.assess import Status
from forecast.crop.calendar import Calendar, Morning
from forecast.errors import InputError
from forecast.forecaster import ProbabilityForecaster
from forecast.ground import Ground
from forecast.knowledge import Inputs, morning_of
from forecast.locations import Locations
from forecast.models.base import RiskModel, risk_names
from forecast.models.published import PUBLISHED
from forecast.training.surveys import flowering_days, usable_surveys
from forecast.verification import LEADS
from forecast.weather.history import History
from jobs.disease import disease_of, morning
from jobs.project import Project
from jobs.train import survey_places
from reports.archive.past import recent_weather, save_verification
from reports.archive.revisions import Revision, revisions
from reports.saved_models import saved_card


def verify(project: Project) -> pd.DataFrame:
    """A row per survey in the region, lead and kind of forecast. The table joins the archive.

    Each archived morning's model and weather are read again at the survey's own position, variety
    and flowering date. Of a date's revisions of one kind, the newest counts.
    """
    newest = {(each.issue_date, each.kind): each for each in revisions(project.home)}
    tables: list[pd.DataFrame] = []
    for key, own in project.settings.disease.items():
        if own.surveys:
            seen = project.growing(key)
            surveys, places = _surveys(seen, key)
            issues = surveys["flowering_day"].to_numpy()[:, None] - np.array(LEADS)
            due = [each for each in newest.values() if day_number(each.issue_date) in issues]
            for revision in project.progress(due, f"Verifying {key}"):
                rows = (issues == day_number(revision.issue_date)).any(axis=1)
                tables += _verified(seen, key, revision, surveys[rows], places[rows])
    if not tables:
        raise InputError(
            "No forecast in the archive was made 14, 7, 3 or 0 days before, or 3 or 7 days after, "
            "the flowering of a survey in the region. Add surveys, or replay their season with "
            "`run --from DATE --to DATE`."
        )
    table = pd.concat(tables, ignore_index=True)
    with locked(project.home):
        save_verification(project.home, table)
    return table


def _surveys(project: Project, key: str) -> tuple[pd.DataFrame, Locations]:
    own, crop, now = project.settings.disease[key], project.crop(key), project.now()
    inputs = Inputs(surveys=project.surveys(key))
    surveys = usable_surveys(inputs, now, crop, own.epidemic)[0]
    places = survey_places(project, surveys)
    surveys["district_id"] = project.region.district_of(places.xy)
    surveys["flowering_day"] = day_numbers(surveys["flowering"])
    if surveys["flowering"].isna().any():
        known = project.known(now)
        start = morning(project, key, known, project.history(known)[0], now)
        surveys["flowering_day"] = flowering_days(surveys, places, crop, start)
    kept = ((surveys["district_id"] >= 0) & surveys["flowering_day"].notna()).to_numpy()
    return surveys[kept], places[kept]


def _verified(
    project: Project, key: str, revision: Revision, surveys: pd.DataFrame, places: Locations
) -> Iterator[pd.DataFrame]:
    run = revision.read("runs").iloc[0]
    name = json.loads(run["models"]).get(key, "untrained")
    if name == "untrained":
        return
    model: RiskModel = PUBLISHED.get(name) or saved_card(project.home, key, name).model
    start = _as_it_was(project, key, revision, run["created_at"])
    calendar = Calendar.fit(project.crop(key), start)
    forecaster = ProbabilityForecaster.fit(disease_of(project, key), model, calendar, start)
    canopy = start.canopy(places, forecaster.season)
    ground = Ground(places, surveys["district_id"].to_numpy(), canopy)
    flowering = surveys["flowering_day"].to_numpy()
    (stages,) = calendar.flowering_on(ground, [flowering])
    result = forecaster.assess(ground, stages, surveys["resistance"].to_numpy())
    modelled = calendar.flowering_from(ground, day_numbers(surveys["sowing"]))
    yield surveys[["lat", "lon", "known_at"]].assign(
        issue_date=revision.issue_date,
        revision=revision.number,
        kind=revision.kind,
        disease=key,
        district=project.region.districts["name"].to_numpy()[ground.district],
        model=model.name,
        line=surveys.index,
        flowering=as_dates(flowering),
        lead=(flowering - start.issue).astype(int),
        status=[Status(code).name.lower() for code in result.status],
        probability=result.value,
        risk=risk_names(result.score, model.thresholds),
        epidemic=surveys["epidemic"] == 1,
        flowering_error=modelled - day_numbers(surveys["flowering"]),
    )


def _as_it_was(project: Project, key: str, revision: Revision, created: datetime) -> Morning:
    """Recent station days come from the archive, since users' files may have been filled since."""
    zone = ZoneInfo(project.settings.region.timezone)
    moment = created.replace(tzinfo=UTC).astimezone(zone).replace(tzinfo=None)
    if revision.kind == "hindcast" or moment.date() != revision.issue_date:
        moment = morning_of(revision.issue_date)
    known = project.known(moment)
    history = project.history(known)[0]
    days = recent_weather(revision, history.days)
    history = History(days, history.forecasts, history.crs, history.method)
    return morning(project, key, known, history, moment)
