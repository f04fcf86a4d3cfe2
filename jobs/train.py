"""Train a model for each disease that has surveys."""

from dataclasses import replace
from datetime import UTC, date, datetime
from pathlib import Path

import pandas as pd

from data_sources.storage import locked
from data_sources.surveys import read_surveys
from forecast.arrays import as_date, day_number, day_numbers
from forecast.crop.season import Season
from forecast.diseases import DISEASES
from forecast.errors import InputError
from forecast.factors import SPAN
from forecast.knowledge import Inputs, morning_of
from forecast.locations import Locations
from forecast.models.card import Epidemic, ModelCard
from forecast.training import fit
from forecast.training.cases import Cases
from forecast.training.surveys import flowering_days, last_visits, season_years
from forecast.training.weather import source_differences
from forecast.varieties import resistance_score
from forecast.weather.history import History
from forecast.weather.records import daily_series
from jobs.project import Project
from jobs.settings.disease import DiseaseSettings
from reports.saved_models import save_model
from reports.training_report import training_report


def train(project: Project, before: date | None = None) -> list[Path]:
    """Learn from what was known on the morning of ``before``. Returns the models' folders."""
    today = project.now().date()
    before = min(before or today, today)
    surveyed = {key: own.surveys for key, own in project.settings.disease.items() if own.surveys}
    if not surveyed:
        raise InputError(
            f"{project.path} names no surveys. Add surveys under [disease.fhb], or just run: "
            "without training, the published model is used."
        )
    return [_train(project, key, path, before) for key, path in surveyed.items()]


def _train(project: Project, key: str, path: Path, before: date) -> Path:
    own, crop, region = project.settings.disease[key], project.crop(key), project.region
    layout = replace(own.layout, columns={"value": own.value_column, **own.columns})
    inputs = Inputs(
        survey_weather=tuple(project.read_weather(own.survey_weather))
        if own.survey_weather
        else (),
        surveys=read_surveys(path, layout, region),
    )
    epidemic = _epidemic(own, layout.columns["value"])
    try:
        surveys, left_out = _usable(project, key, inputs, before, epidemic)
        # Weather is cut where the surveys end, so that the model can serve any later morning.
        known_from = min(before, _last_needed(surveys))
        known = inputs.known(morning_of(known_from))
        stations, dropped = project.history(project.known(morning_of(known_from)))
        table = History(daily_series(known.survey_weather), (), region.crs, "ordinary")
        places, issue = _places(project, surveys), day_number(known_from)
        surveys["flowering_day"] = flowering_days(
            surveys, places, crop, stations, issue, project.overview
        )
        dated = surveys["flowering_day"].notna().to_numpy()
        cases = Cases.gather(DISEASES[key], surveys[dated], places[dated], stations, table)
        model, skills = fit.train(cases, stations, project.progress)
    except InputError as error:
        raise InputError(f"{path}, as known on {before}: {error}") from None

    left_out["no flowering date"] = (~dated).sum()
    left_out["gaps in the weather around flowering"] = dated.sum() - len(cases.surveys)
    years = {
        as_date(Season(crop, year).expected_flowering).year for year in cases.surveys["season"]
    }
    seasons = tuple(sorted(years))
    card = ModelCard(key, model, epidemic, seasons, skills, known_from, before, datetime.now(UTC))
    flowering, names = cases.column("flowering_day"), list(cases.weather.years)
    report = training_report(
        card,
        int(cases.weather.from_stations.sum()),
        left_out,
        source_differences(stations, table, names, cases.places, flowering),
        synthetic=project.settings.region.synthetic,
    )
    with locked(project.home):
        project.log_dropped(dropped)
        return save_model(project.home, card, report)


def _epidemic(own: DiseaseSettings, column: str) -> Epidemic:
    if own.epidemic_at is not None:
        return Epidemic(column, own.epidemic_at, inclusive=True)
    return Epidemic(column, own.epidemic_above or 0, inclusive=False)


def _usable(
    project: Project, key: str, inputs: Inputs, before: date, epidemic: Epidemic
) -> tuple[pd.DataFrame, dict[str, int]]:
    """The labelled surveys that a model may learn from, and how many were left out for what."""
    crop, known = project.crop(key), inputs.known(morning_of(before)).surveys
    assert inputs.surveys is not None
    assert known is not None
    valued = known.dropna(subset="value")
    last = last_visits(valued.assign(season=season_years(valued, crop)))
    surveys = last[~last["sprayed"]].copy()
    over = (
        surveys["value"] >= epidemic.limit
        if epidemic.inclusive
        else surveys["value"] > epidemic.limit
    )
    surveys["epidemic"] = over.astype(int)
    surveys["resistance"] = surveys["resistance"].fillna(resistance_score(crop.variety))
    fit.require_enough(surveys["epidemic"].to_numpy())
    return surveys, {
        "not yet known": len(inputs.surveys) - len(known),
        "no value": len(known) - len(valued),
        "visited again later": len(valued) - len(last),
        "sprayed": len(last) - len(surveys),
    }


def _last_needed(surveys: pd.DataFrame) -> date:
    """The first morning on which every survey, and the weather of its windows, was known."""
    flowering = day_numbers(surveys["flowering"].fillna(surveys["date"]))
    return as_date(max(day_numbers(surveys["known_at"]).max(), flowering.max() + SPAN[-1] + 1))


def _places(project: Project, surveys: pd.DataFrame) -> Locations:
    position = surveys["lat"], surveys["lon"], surveys["elevation_m"]
    return project.land.with_heights(Locations.from_degrees(project.region.crs, *position))
