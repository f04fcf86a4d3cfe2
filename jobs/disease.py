"""One disease's forecast for one morning."""

from datetime import datetime
from pathlib import Path

from data_sources.surveys import read_scouts
from data_sources.tables.table import Layout
from forecast.arrays import day_number
from forecast.diseases import DISEASES
from forecast.forecaster import Forecaster
from forecast.knowledge import Inputs
from forecast.outcome import Outcome
from forecast.weather.history import History
from jobs.grid import forecast_region
from jobs.project import Project
from reports.saved_models import newest_model


def forecast_disease(
    project: Project, key: str, known: Inputs, history: History, moment: datetime, folder: Path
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
