"""Train a model for each disease that has surveys."""

from datetime import UTC, date, datetime
from pathlib import Path

import pandas as pd

from data_sources.storage import locked
from forecast.arrays import as_date, day_number, day_numbers
from forecast.crop.calendar import Morning
from forecast.crop.season import Season
from forecast.errors import InputError
from forecast.factors import SPAN
from forecast.knowledge import Inputs, morning_of
from forecast.locations import Locations
from forecast.models.card import ModelCard
from forecast.models.names import AUTO
from forecast.models.published import PUBLISHED
from forecast.training import fit
from forecast.training.cases import Cases
from forecast.training.nested import require_enough
from forecast.training.surveys import flowering_days, usable_surveys
from forecast.training.weather import source_differences
from forecast.weather.history import History
from forecast.weather.records import daily_series
from jobs.disease import disease_of
from jobs.project import Project
from reports.saved_models import save_model
from reports.training.surveys import training_report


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
    return [_train(project.growing(key), key, path, before) for key, path in surveyed.items()]


def _train(project: Project, key: str, path: Path, before: date) -> Path:
    own, region = project.settings.disease[key], project.region
    disease, crop = disease_of(project, key), project.crop(key)
    inputs = Inputs(
        survey_weather=tuple(project.read_weather(own.survey_weather))
        if own.survey_weather
        else (),
        surveys=project.surveys(key),
    )
    try:
        surveys, left_out = usable_surveys(inputs, morning_of(before), crop, own.epidemic)
        require_enough(surveys["epidemic"].to_numpy())
        # Weather is cut where the surveys end, so that the model can serve any later morning.
        known_from = min(before, _last_needed(surveys))
        known = inputs.known(morning_of(known_from))
        sources = project.known(morning_of(known_from))
        stations, dropped = project.history(sources)
        imagery = project.imagery(sources) if project.settings.imagery else None
        table = History(daily_series(known.survey_weather), (), region.crs, "ordinary")
        places, issue = survey_places(project, surveys), day_number(known_from)
        surveys["flowering_day"] = flowering_days(
            surveys, places, crop, Morning(issue, stations, project.overview, imagery)
        )
        dated = surveys["flowering_day"].notna().to_numpy()
        cases = Cases.gather(disease, surveys[dated], places[dated], stations, table, imagery)
        force = AUTO if own.model in PUBLISHED else own.model
        training = fit.train(disease, cases, stations, force, project.progress)
    except InputError as error:
        raise InputError(f"{path}, as known on {before}: {error}") from None

    left_out["no flowering date"] = (~dated).sum()
    left_out["gaps in the weather around flowering"] = dated.sum() - len(cases.surveys)
    years = {
        as_date(Season(crop, year).expected_flowering).year for year in cases.surveys["season"]
    }
    seasons = tuple(sorted(years))
    facts = own.epidemic, len(cases.surveys), seasons, training.skills, known_from, before
    card = ModelCard(key, training.model, *facts, datetime.now(UTC))
    flowering, names = cases.column("flowering_day"), list(cases.weather.years)
    report = training_report(
        card,
        training,
        int(cases.weather.from_stations.sum()),
        left_out,
        source_differences(stations, table, names, cases.places, flowering),
        synthetic=project.settings.region.synthetic,
    )
    with locked(project.home):
        project.log_dropped(dropped)
        return save_model(project.home, card, report)


def _last_needed(surveys: pd.DataFrame) -> date:
    """The first morning on which every survey, and the weather of its windows, was known."""
    flowering = day_numbers(surveys["flowering"].fillna(surveys["date"]))
    return as_date(max(day_numbers(surveys["known_at"]).max(), flowering.max() + SPAN[-1] + 1))


def survey_places(project: Project, surveys: pd.DataFrame) -> Locations:
    position = surveys["lat"], surveys["lon"], surveys["elevation_m"]
    return project.land.with_heights(Locations.from_degrees(project.region.crs, *position))
