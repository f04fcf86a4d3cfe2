"""Kriged weather at points, and the kriging's own error."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd

from data_sources.points import read_points
from forecast.arrays import as_dates, day_number
from forecast.errors import InputError
from forecast.locations import Locations
from forecast.weather import skill
from forecast.weather.history import History
from forecast.weather.reanalysis import STAND_IN
from forecast.weather.surfaces import Probe
from forecast.weather.variables import MEASURED, VARIABLES
from jobs.project import Project
from reports.exports import write_table

MOST_ROWS = 20_000_000


def weather_at(
    project: Project, points_file: Path, first: date, last: date, out: Path, *, variance: bool
) -> pd.DataFrame:
    """Write and return a row per point and day; values are empty where no station is in reach."""
    project.require_writable(out, points_file)
    points, days = read_points(points_file, project.region), _days(first, last)
    if len(points) * len(days) > MOST_ROWS:
        raise InputError(
            f"That is over {MOST_ROWS:,} rows. Ask for fewer points or days at a time."
        )
    history = _history(project)
    position = points["lat"], points["lon"], points["elevation_m"]
    probe = Probe(project.land.with_heights(Locations.from_degrees(project.region.crs, *position)))
    names = [name for name in VARIABLES if name in MEASURED or history.days[name].notna().any()]
    columns = {}
    for name in project.progress(names, "Kriging"):
        surfaces = history.observed([name], days[0], days[-1]).surfaces[name]
        columns[name] = surfaces.at(probe).T.ravel()
        if variance:
            columns[f"{name}_variance"] = surfaces.variance(probe).T.ravel()
    rows = pd.MultiIndex.from_product([points["name"], as_dates(days)], names=["name", "date"])
    table = pd.DataFrame(columns, index=rows).round(3).reset_index()
    write_table(table, out)
    return table


def weather_skill(project: Project, first: date, last: date, within_km: float) -> pd.DataFrame:
    """Leave out each station within some distance of the region; all others are neighbours."""
    days, history = _days(first, last), _history(project)
    network = history.network
    scored = project.region.distance_to(network.places.xy) <= within_km * 1000
    measured = history.days[~history.days["station"].str.startswith(STAND_IN)]
    observed = network.matrices(measured, skill.SCORED, np.array(days))
    table = skill.compare(network, observed, scored, project.progress)
    if table.empty:
        raise InputError(
            f"From {first} to {last}, no station within {within_km:g} km of the region has "
            "readings beside another's. Choose other dates, or raise --within."
        )
    return table


def _days(first: date, last: date) -> range:
    if not first <= last <= first + timedelta(days=36_600):
        raise InputError(f"--to {last} must be on or after --from {first}, and within a century.")
    return range(day_number(first), day_number(last) + 1)


def _history(project: Project) -> History:
    project.require_stations()
    history, dropped = project.history(project.known(project.now()))
    project.log_dropped(dropped)
    return history
