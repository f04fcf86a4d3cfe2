"""One disease's forecast for one morning."""

from dataclasses import replace
from datetime import datetime
from pathlib import Path

from data_sources.surveys import read_scouts
from data_sources.tables.table import Layout
from forecast.arrays import day_number
from forecast.canopy.condition import Condition
from forecast.crop.calendar import Calendar, Morning
from forecast.diseases import Disease
from forecast.errors import InputError
from forecast.forecaster import Forecaster, ProbabilityForecaster
from forecast.index_forecaster import IndexForecaster
from forecast.knowledge import Inputs
from forecast.models.base import RiskModel
from forecast.models.card import ModelCard
from forecast.models.published import PUBLISHED
from forecast.models.trained import TrainedModel
from forecast.outcome import Outcome
from forecast.weather.history import History
from jobs.grid import forecast_region
from jobs.project import Project
from reports.archive.past import previous_issue, track_record
from reports.saved_models import newest_model


def disease_of(project: Project, key: str) -> Disease:
    crop = project.crop_settings(key)
    try:
        return project.settings.disease[key].definition(key, crop)
    except ValueError as error:
        raise InputError(f"{project.path}: disease.{key}: {error}") from None


def morning(
    project: Project, key: str, known: Inputs, history: History, moment: datetime
) -> Morning:
    own, scouts = project.crop_settings(key), None
    if own.scouts:
        table = read_scouts(own.scouts, Layout(date_order=own.date_order), project.region)
        scouts = Inputs(scouts=table).known(moment).scouts
    districts = len(project.region.districts)
    imagery = project.imagery(known) if project.settings.imagery else None
    return Morning(day_number(moment.date()), history, project.overview, imagery, scouts, districts)


def forecast_disease(
    project: Project, key: str, known: Inputs, history: History, moment: datetime, folder: Path
) -> Outcome:
    disease, start = disease_of(project, key), morning(project, key, known, history, moment)
    calendar = Calendar.fit(project.crop(key), start)
    forecaster: Forecaster
    card = alongside = None
    if disease.index:
        forecaster = IndexForecaster.fit(disease, disease.index, calendar, start)
    else:
        model, card = _model(project, disease, moment)
        forecaster = ProbabilityForecaster.fit(disease, model, calendar, start)
        if card and not card.tested_across_seasons and disease.published:
            alongside = ProbabilityForecaster.fit(disease, disease.published[0], calendar, start)
    tables = forecast_region(project, forecaster, start, folder)
    probe, weight = project.overview
    return replace(
        Outcome.of(forecaster, card, *tables, start, alongside),
        canopy=Condition.of(start.imagery, probe.places, weight, start.issue)
        if start.imagery
        else None,
        previous=previous_issue(project.home, key, moment.date()),
        record=track_record(project.home, key, moment.date()),
    )


def _model(
    project: Project, disease: Disease, moment: datetime
) -> tuple[RiskModel, ModelCard | None]:
    if (named := project.settings.disease[disease.key].model) in PUBLISHED:
        return PUBLISHED[named], None
    if card := newest_model(project.home, disease.key, moment.date()):
        return card.model, card
    return (disease.published[0] if disease.published else TrainedModel.untrained()), None
