"""Canopy indices at points."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from data_sources.points import read_points
from forecast.arrays import as_dates, day_number
from forecast.errors import InputError
from forecast.knowledge import Inputs
from forecast.locations import Locations
from jobs.project import Project
from reports.exports import write_table

_POINTS_AT_ONCE = 20_000


@dataclass(frozen=True)
class CanopyExport:
    """``unseen`` names the points with no clear day, and ``skipped`` the unreadable scenes."""

    table: pd.DataFrame
    unseen: list[str]
    skipped: list[str]


def canopy_at(
    project: Project, points_file: Path, first: date, last: date, out: Path
) -> CanopyExport:
    """Write a row per point and clear day, with the indices of the point's grid cell."""
    if not project.settings.imagery:
        raise InputError(
            f'{project.path} names no imagery. Add [[imagery]] with source = "files" and a path.'
        )
    if last < first:
        raise InputError(f"--to {last} is before --from {first}. Swap them.")
    project.require_writable(out, points_file)
    points, scenes = read_points(points_file, project.region), project.store.scenes()
    skipped = [note for notes in project.store.unreadable.values() for note in notes]
    if not any(map(len, scenes)):
        raise InputError(
            f"No scene can be used. {skipped[0] if skipped else 'Run `phytocast fetch` first.'}"
        )
    imagery = project.imagery(Inputs(scenes=scenes).known(project.now()))
    tables = []
    for start in range(0, len(points), _POINTS_AT_ONCE):
        some = points.iloc[start : start + _POINTS_AT_ONCE]
        places = Locations.from_degrees(project.region.crs, some["lat"], some["lon"])
        canopy = imagery.at(places, day_number(first), day_number(last))
        point, day = np.nonzero(np.isfinite(canopy.indices["ndvi"]).T)
        columns = {"name": some["name"].to_numpy()[point], "date": as_dates(canopy.days[day])}
        columns |= {
            name: v[day, point].astype(float).round(4) for name, v in canopy.indices.items()
        }
        columns["sensor"] = np.where(canopy.coarse[day, point], "modis", "sentinel-2")
        tables.append(pd.DataFrame(columns))
    table = pd.concat(tables, ignore_index=True)
    write_table(table, out)
    return CanopyExport(table, list(points["name"][~points["name"].isin(table["name"])]), skipped)
