"""Kriged weather and canopy indices at points or on the grid, and the kriging's own error."""

from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from data_sources.imagery.scenes import Imagery
from data_sources.points import read_points
from data_sources.tables.table import TableSource
from forecast.arrays import as_dates, day_number
from forecast.datasets import weather_at, weather_grid
from forecast.errors import InputError
from forecast.grid import Locations
from forecast.knowledge import Inputs
from forecast.weather import skill
from forecast.weather.bias import STAND_IN
from forecast.weather.history import History
from jobs.workspace import Workspace
from reports.exports import write_table

MOST_ROWS = 20_000_000

_POINTS_AT_ONCE = 20_000


def weather_at_points(
    workspace: Workspace, source: TableSource, first: date, last: date, *, variance: bool = False
) -> xr.Dataset:
    """Daily weather over ``date`` and ``name``; NaN where no station is in reach."""
    points, days = _points(workspace, source), _days(first, last)
    if len(points) * len(days) > MOST_ROWS:
        raise InputError(
            f"That is over {MOST_ROWS:,} rows. Ask for fewer points or days at a time."
        )
    history, places = _history(workspace), workspace.land.locate(points)
    weather = weather_at(
        history, points["name"], places, days, variance=variance, progress=workspace.progress
    )
    north, east = {"units": "degrees_north"}, {"units": "degrees_east"}
    return weather.assign_coords(
        lat=("name", points["lat"], north), lon=("name", points["lon"], east)
    )


def weather_on_grid(workspace: Workspace, first: date, last: date) -> xr.Dataset:
    """The same over ``date``, ``y`` and ``x``."""
    return weather_grid(_history(workspace), workspace.land, _days(first, last))


def weather_skill(workspace: Workspace, first: date, last: date, within_km: float) -> pd.DataFrame:
    """Leave out each station within some distance of the region; all others are neighbours."""
    days, history = _days(first, last), _history(workspace)
    network = history.network
    scored = workspace.region.distance_to(network.places.xy) <= within_km * 1000
    measured = history.days[~history.days["station"].str.startswith(STAND_IN)]
    observed = network.matrices(measured, skill.SCORED, np.array(days))
    table = skill.compare(network, observed, scored, workspace.progress)
    if table.empty:
        raise InputError(
            f"From {first} to {last}, no station within {within_km:g} km of the region has "
            "readings beside another's. Choose other dates, or raise --within."
        )
    return table


@dataclass(frozen=True)
class CanopyExport:
    """``unseen`` names the points with no clear day, and ``skipped`` the unreadable scenes."""

    table: pd.DataFrame
    unseen: list[str]
    skipped: list[str]


def canopy_at(
    workspace: Workspace, points_file: Path, first: date, last: date, out: Path
) -> CanopyExport:
    """Write a row per point and clear day, with the indices of the point's grid cell."""
    if not workspace.settings.imagery:
        raise InputError(
            f'{workspace.path} names no imagery. Add [[imagery]] with source = "files" and a path.'
        )
    days = _days(first, last)
    workspace.require_writable(out, points_file)
    points, scenes = _points(workspace, points_file), workspace.sources.scenes()
    skipped = [note for notes in workspace.sources.unreadable.values() for note in notes]
    if not any(map(len, scenes)):
        raise InputError(
            f"No scene can be used. {skipped[0] if skipped else 'Run `phytocast fetch` first.'}"
        )
    imagery = Imagery(Inputs(scenes=scenes).known(workspace.now()).scenes, workspace.region.grid)
    tables = []
    for start in range(0, len(points), _POINTS_AT_ONCE):
        batch = points.iloc[start : start + _POINTS_AT_ONCE]
        places = Locations.from_degrees(workspace.region.crs, batch["lat"], batch["lon"])
        canopy = imagery.at(places, days[0], days[-1])
        point, day = np.nonzero(np.isfinite(canopy.indices["ndvi"]).T)
        columns = {"name": batch["name"].to_numpy()[point], "date": as_dates(canopy.days[day])}
        columns |= {
            name: v[day, point].astype(float).round(4) for name, v in canopy.indices.items()
        }
        columns["sensor"] = np.where(canopy.coarse[day, point], "modis", "sentinel-2")
        tables.append(pd.DataFrame(columns))
    table = pd.concat(tables, ignore_index=True)
    write_table(table, out)
    return CanopyExport(table, list(points["name"][~points["name"].isin(table["name"])]), skipped)


def _points(workspace: Workspace, source: TableSource) -> pd.DataFrame:
    return read_points(source, workspace.region, workspace.settings.region.layout)


def _days(first: date, last: date) -> range:
    if not first <= last <= first + timedelta(days=36_600):
        raise InputError(
            f"The last day, {last}, must be on or after the first, {first}, and within a century."
        )
    return range(day_number(first), day_number(last) + 1)


def _history(workspace: Workspace) -> History:
    workspace.require_stations()
    history = workspace.history(workspace.sources.known(workspace.now()))
    workspace.log_dropped(history)
    return history
