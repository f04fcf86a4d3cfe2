"""Scenes in the store: a GeoTIFF of each one's clear cells and a record, read back as indices."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import rasterio
from rasterio.windows import Window

from data_sources.imagery.scenes import Gridded, Scene
from data_sources.storage import digest
from data_sources.storage.geotiff import open_raster, write_geotiff
from data_sources.store import SourceFolder, read_json, to_local, write_json
from forecast.arrays import Floats, Ints, day_number, day_numbers
from forecast.canopy.series import INDEX_NAMES, Canopy, indices_of
from forecast.grid import Grid, Locations

WINDOW = ["row", "column", "height", "width"]
_COLUMNS = ["id", "group", "version", "sensor", "first", "date", "known_at", "offset", *WINDOW]


def record_path(folder: SourceFolder, scene_id: str) -> Path:
    return folder.path / "scenes" / f"{digest(scene_id)}.json"


def save_scene(
    folder: SourceFolder, scene: Scene, cells: Gridded | None, known_at: pd.Timestamp
) -> None:
    """The record is written last, so a scene that has one is whole. All cloud leaves only that."""
    path = record_path(folder, scene.id)
    record: dict[str, Any] = {name: getattr(scene, name) for name in _COLUMNS[:6]}
    record |= {"known_at": known_at, "offset": None, **dict.fromkeys(WINDOW, 0)}
    if cells is not None:
        part = cells.part
        record |= {"offset": cells.offset, **{name: getattr(part, name) for name in WINDOW}}
        write_geotiff(path.with_suffix(".tif"), cells.layers, part.crs, part.transform, np.nan)
    write_json(path, record)


def stored_scenes(
    folder: SourceFolder, timezone: str, ids: list[str] | None = None
) -> pd.DataFrame:
    """A row per scene, or per one of ``ids``. ``height`` is 0 where no cell was clear."""
    paths = sorted((folder.path / "scenes").glob("*.json"))
    if ids is not None:
        paths = [record_path(folder, each) for each in ids]
    table = pd.DataFrame([read_json(path) for path in paths], columns=_COLUMNS)
    return table.assign(
        path=[str(path.with_suffix(".tif").absolute()) for path in paths],
        first=pd.to_datetime(table["first"]),
        date=pd.to_datetime(table["date"]),
        known_at=to_local(pd.to_datetime(table["known_at"], utc=True, format="ISO8601"), timezone),
    ).astype(dict.fromkeys(WINDOW, int))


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
    damaged = f"{scene.path} is damaged. Delete the folder that holds its scenes folder, and fetch."
    with open_raster(scene.path, lambda _: damaged) as raster:
        for each in np.unique(block[inside]):
            which = np.flatnonzero(inside & (block == each))
            row, column = rows[which], columns[which]
            window = Window(column.min(), row.min(), np.ptp(column) + 1, np.ptp(row) + 1)
            values = raster.read(window=window)[:, row - row.min(), column - column.min()]
            yield which, dict(zip(raster.descriptions, values, strict=True))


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
