"""Read every setting and input, and say what was understood and what is missing."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from data_sources.points import distance_from
from data_sources.weather_files import unused_columns
from forecast.arrays import as_date, day_number
from forecast.assess import MOST_MISSING_DAYS
from forecast.diseases import DISEASES
from forecast.knowledge import Inputs
from forecast.models.published import PUBLISHED
from forecast.weather.history import FORECAST_LIFE_DAYS, History
from forecast.weather.reanalysis import STAND_IN
from forecast.weather.summary import SHOWN
from forecast.weather.surfaces import REACH_M
from forecast.weather.variables import MEASURED, SITE, VARIABLES
from jobs.disease import disease_of
from jobs.fetch import source_states
from jobs.project import Project
from jobs.settings.services import PlanetaryComputerSettings
from jobs.settings.sources import WeatherFiles
from jobs.weather_tables import entry_files
from jobs.whereabouts import locate
from reports.saved_models import newest_model

_SEASONS_FOR_A_CLIMATE = 20


@dataclass
class Findings:
    understood: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)


def check(project: Project) -> Findings:
    """Input that cannot be read raises InputError, as it would in a run. Nothing is fetched."""
    found, now = Findings(), project.now()
    _region(project, found)
    known, today = project.known(now), day_number(now.date())
    history, dropped = project.history(known)
    _stations(project, known, history, len(dropped), found)
    _recent_weather(project, history, today, found)
    _imagery(project, known, found)
    for key in project.settings.disease:
        _disease(project, key, history, today, found)
    for state in source_states(project):
        if state.last_attempt is None:
            found.missing.append(f"{state.name} has never been fetched. Run `phytocast fetch`.")
        elif state.last_error:
            when = f"{state.last_attempt:%Y-%m-%d %H:%M}"
            found.missing.append(f"{state.name} failed on {when}: {state.last_error}")
        found.missing += [f"{state.name} skipped {note}" for note in state.skipped]
    return found


def _span(dates: pd.Series) -> str:
    return f"{dates.min():%Y-%m-%d} to {dates.max():%Y-%m-%d}"


def _region(project: Project, found: Findings) -> None:
    own, districts = project.settings.region, project.land.region.districts
    place = locate(own.boundaries, project.region, own.timezone)
    hectares = districts.area.sum() / 1e4
    area = f"{hectares / 100:,.0f} km²" if hectares >= 1000 else f"{hectares:.0f} ha"
    found.understood.append(
        f"Region {own.name}: districts {len(districts)}, {area} "
        f"around {place}, cells of {own.resolution_m:g} m, time zone {own.timezone}."
    )
    if not own.crop_mask and (unknown := districts["crop_ha"].isna().sum()):
        found.missing.append(
            f"Districts with no crop area: {unknown}. Set region.crop_area_column or crop_mask."
        )
    if not own.elevation:
        found.missing.append("No elevation: hills get the stations' temperatures.")
    if project.settings.crop_is_a_guess:
        found.missing.append("[crop] is a guess. Correct it, then delete crop_is_a_guess.")


def _stations(
    project: Project, known: Inputs, history: History, dropped: int, found: Findings
) -> None:
    tables = [t[[*SITE, "date", "source", *MEASURED]] for t in (*known.stations, *known.fetched)]
    rows = pd.concat(tables).dropna(subset=list(MEASURED), how="all") if tables else None
    for name, own in rows.groupby("source", sort=False) if rows is not None else ():
        variables = ", ".join(each for each in MEASURED if own[each].notna().any())
        found.understood.append(
            f"Stations from {name}: {own['station'].nunique()}, {_span(own['date'])}; {variables}."
        )
    for entry in project.settings.stations:
        if isinstance(entry, WeatherFiles):
            file = entry_files(entry)[0]
            if unused := unused_columns(file, entry.weather_layout):
                found.understood.append(
                    f"Columns of {file.name} that are not read: {', '.join(unused)}."
                )
    if len(history.days) and (never := [n for n in SHOWN if history.days[n].isna().all()]):
        labels = " or ".join(VARIABLES[name].label for name in never)
        found.missing.append(f"No source has any {labels}, on any date.")
    sites = history.days[SITE].drop_duplicates()
    sites = sites[~sites["station"].str.startswith(STAND_IN)]
    near = sites["station"][distance_from(project.region, sites["lat"], sites["lon"]) <= REACH_M]
    if len(near):
        found.understood.append(
            f"Distinct stations within 100 km: {near.nunique()}. Quality control dropped "
            f"{dropped:,} values."
        )
    else:
        found.missing.append("No station within 100 km has any weather.")
    for table in filter(len, known.reanalysis):
        found.understood.append(
            f"Reanalysis: points {table['station'].nunique()}, {_span(table['date'])}."
        )


def _recent_weather(project: Project, history: History, today: int, found: Findings) -> None:
    probe, weight = project.overview
    days = np.arange(today - MOST_MISSING_DAYS - 1, today)
    for name, values in history.observed(SHOWN, days[0], days[-1]).at(probe, days).items():
        if share := np.average(np.isnan(values).all(axis=0), weights=weight):
            found.missing.append(
                f"No {VARIABLES[name].label} in the last {len(days)} days for {share:.0%} of the "
                "region."
            )
    if (issued := history.forecast_issued(today)) is None:
        found.missing.append("No weather forecast: days ahead come from past seasons.")
    elif today - issued > FORECAST_LIFE_DAYS:
        found.missing.append(f"The newest weather forecast, of {as_date(issued)}, is too old.")
    else:
        members = history.forecast(SHOWN, today).members
        found.understood.append(f"Weather forecast of {as_date(issued)}: members {members}.")


def _imagery(project: Project, known: Inputs, found: Findings) -> None:
    if not project.settings.imagery:
        found.missing.append("No imagery: forecasts rest on the weather alone.")
    for entry, scenes in zip(project.settings.imagery, known.scenes, strict=True):
        if len(clear := scenes[scenes["height"] > 0]):
            found.understood.append(
                f"Scenes from {entry.label}: {len(scenes)}, of which {len(clear)} show clear land "
                f"in the region, {_span(clear['date'])}. The 0.1 offset was removed from "
                f"{(clear['offset'] > 0).sum()}."
            )
        elif not (isinstance(entry, PlanetaryComputerSettings) and any(map(len, known.scenes))):
            found.missing.append(f"No scene from {entry.label} shows clear land in the region.")
        found.missing += [f"Skipped {n}" for n in project.store.unreadable.get(entry.label, ())]


def _disease(project: Project, key: str, history: History, today: int, found: Findings) -> None:
    own = project.settings.disease[key]
    disease = disease_of(project, key) if own.crop or project.settings.crop else None
    if disease is None:
        found.missing.append(f"No crop for {key}. Add [crop], with kind and sowing.")
    else:
        season = project.crop(key).season_on(today)
        flowering = season.expected_flowering
        seasons = len(history.years_back(flowering - 15, flowering + 15))
        found.understood.append(
            f"Crop for {key}: {project.crop_settings(key).kind.replace('_', ' ')}, sown about "
            f"{as_date(season.sowing())}. Past seasons with weather at flowering: {seasons}."
        )
        if seasons < _SEASONS_FOR_A_CLIMATE:
            found.missing.append(
                f"Outlooks for {key} rest on under {_SEASONS_FOR_A_CLIMATE} past seasons. Add or "
                "fetch [[reanalysis]]."
            )
    if own.surveys:
        surveys = project.surveys(key)
        dates = surveys["date"].fillna(surveys["flowering"]).dropna()
        found.understood.append(
            f"Surveys of {key}: {len(surveys)}{f', {_span(dates)}' if len(dates) else ''}."
        )
    if own.survey_weather:
        tables = project.read_weather(own.survey_weather)
        found.understood.append(f"Weather at surveys of {key}: rows {sum(map(len, tables)):,}.")
    if disease and disease.index:
        found.understood.append(f"{key} is followed by the index {disease.index.name}.")
    elif own.model in PUBLISHED:
        found.understood.append(f"Model for {key}: {own.model}, as published.")
    elif card := newest_model(project.home, key, as_date(today)):
        found.understood.append(f"Model for {key}: {card.id}.")
    else:
        step = "Run `phytocast train`." if own.surveys else "Add surveys to train one."
        stand_in = "the published one is used" if key in DISEASES else "it has no forecast"
        found.missing.append(f"No trained model for {key}: {stand_in}. {step}")
