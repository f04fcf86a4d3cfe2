"""Stored scenes read back as canopy indices, at any locations."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import rasterio
from rasterio.errors import RasterioError
from rasterio.windows import Window

from forecast.arrays import Floats, Ints, day_number, day_numbers
from forecast.canopy.series import INDEX_NAMES, Canopy, indices_of
from forecast.errors import InputError
from forecast.locations import Locations
from forecast.region import Grid

_BLOCK = 512  # cells a side read at once, however far the locations are scattered
_FINE = 100  # outranks any cover


@dataclass(frozen=True)
class Imagery:
    """The scenes known at some moment. Holds no open file, so it can be sent to a worker."""

    scenes: tuple[pd.DataFrame, ...]  # a table per source
    grid: Grid

    def at(self, places: Locations, first: int, last: int) -> Canopy:
        """The indices of the cell that holds each location, from day ``first`` to ``last``.

        Where scenes of one day overlap, one counts: Sentinel-2 before MODIS, then the one that saw
        most of the cell, then the newest processing.
        """
        xy = np.nan_to_num(places.xy, nan=-1e12, posinf=-1e12, neginf=-1e12)
        rows = ((self.grid.north - xy[:, 1]) // self.grid.size).astype(int)
        columns = ((xy[:, 0] - self.grid.west) // self.grid.size).astype(int)
        found: dict[int, Floats] = {}  # each day's indices and, last, their rank
        with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR"):
            for scene in self._during(first, last):
                for which, layers in _read(scene, rows - scene.row, columns - scene.column):
                    for day, own, values in _by_day(scene, which, layers):
                        if first <= day <= last:
                            if day not in found:
                                found[day] = np.full((len(values), len(xy)), np.nan, np.float32)
                            better = ~(found[day][-1, own] > values[-1])
                            found[day][:, own[better]] = values[:, better]
        days = np.array(sorted(found), dtype=int)
        shape = (len(days), len(INDEX_NAMES) + 1, len(xy))
        stack = np.array([found[day] for day in days], dtype=np.float32).reshape(shape)
        indices = {name: stack[:, each] for each, name in enumerate(INDEX_NAMES)}
        return Canopy(days, indices, stack[:, -1] < _FINE)

    def _during(self, first: int, last: int) -> list[Any]:
        found = []
        for table in self.scenes:
            during = (day_numbers(table["date"]) >= first) & (day_numbers(table["first"]) <= last)
            found += table[during & (table["height"] > 0)].itertuples()
        return sorted(found, key=lambda scene: scene.version)


def _read(scene: Any, rows: Ints, columns: Ints) -> Iterator[tuple[Ints, dict[str, Floats]]]:
    """Groups of locations within a scene, and its layers there."""
    inside = (rows >= 0) & (rows < scene.height) & (columns >= 0) & (columns < scene.width)
    if not inside.any():
        return
    block = rows // _BLOCK * scene.width + columns // _BLOCK
    try:
        with rasterio.open(scene.path) as raster:
            for each in np.unique(block[inside]):
                which = np.flatnonzero(inside & (block == each))
                row, column = rows[which], columns[which]
                window = Window(column.min(), row.min(), np.ptp(column) + 1, np.ptp(row) + 1)
                values = raster.read(window=window)[:, row - row.min(), column - column.min()]
                yield which, dict(zip(raster.descriptions, values, strict=True))
    except RasterioError:
        raise InputError(
            f"{scene.path} is damaged. Delete the folder that holds its scenes folder, and fetch."
        ) from None


def _by_day(
    scene: Any, which: Ints, layers: dict[str, Floats]
) -> Iterator[tuple[int, Ints, Floats]]:
    """A composite without a day for each pixel is dated to its middle."""
    indices, blank = indices_of(layers), np.full(len(which), np.nan, np.float32)
    rank = np.round(10 * layers["cover"]) + _FINE * (scene.sensor != "modis")
    values = np.array([*(indices.get(name, blank) for name in INDEX_NAMES), rank], np.float32)
    middle = (day_number(scene.first) + day_number(scene.date) + 1) // 2
    days = np.where(np.isfinite(rank), layers.get("day", middle), np.nan)
    for day in np.unique(days[np.isfinite(days)]):
        yield int(day), which[days == day], values[:, days == day]
