"""The forecast for the grid, a tile of cells at a time: the usual variety and sowing date."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from math import ceil, prod
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from forecast.arrays import Bools, Floats, Ints
from forecast.fields import Fields
from forecast.grid import TILE, Grid
from forecast.region.sampling import assess_by_sampling
from forecast.region.tile_places import TilePlaces, near_sites
from forecast.risk.classes import risk_level
from forecast.risk.forecaster import Assessment, Forecaster, Status, group_sums

MapWork = Callable[[Callable[[Any, Any], Any], Any, Iterable[Any]], Iterable[Any]]
"""Takes ``work, shared, items``, and yields each ``work(shared, item)`` in order."""

BANDS = ("value", "status", "risk", "heading", "flowering", "unfamiliar", "weather_only")

PAIRS_AT_ONCE = 500_000
"""Of a place and a station near it. More take memory, and outgrow the processor's cache."""

_PATCH_M, _PATCH_HEIGHT_M = 250, 10


@dataclass(frozen=True)
class TileForecast:
    """Values per cell, NaN where there is none, and their sums per district."""

    bands: dict[str, Floats]
    sums: pd.DataFrame


@dataclass(frozen=True)
class GridForecast:
    """Every cell's ``BANDS``. Tiles are held compressed, at about four bytes a cell."""

    grid: Grid
    _tiles: dict[tuple[int, int], bytes] = field(default_factory=dict, repr=False)

    def add(self, part: Grid, inside: Bools, tile: TileForecast) -> None:
        """Keep a tile's forecast. ``inside`` marks the cells of the part that it is for."""
        block = np.full((len(BANDS), *inside.shape), np.nan, np.float32)
        for band, name in zip(block, BANDS, strict=True):
            band[inside] = tile.bands[name]
        self._tiles[part.row, part.column] = pa.compress(block, "zstd", asbytes=True)

    def parts(self) -> list[Grid]:
        """The tiles that touch a district."""
        return [self.grid.part(row, column, TILE) for row, column in self._tiles]

    def read(self, part: Grid) -> Floats:
        """A tile as (``BANDS``, rows, columns), NaN where there is no value."""
        shape = len(BANDS), part.height, part.width
        if (packed := self._tiles.get((part.row, part.column))) is None:
            return np.full(shape, np.nan, np.float32)
        unpacked = pa.decompress(packed, 4 * prod(shape), "zstd")
        return np.frombuffer(unpacked, np.float32).reshape(shape)

    def thinned(self, names: Sequence[str], side: int) -> Floats:
        """Some bands of the whole grid, with cells left out until at most ``side`` lie across."""
        step = max(self.grid.height / side, self.grid.width / side, 1)
        rows = np.arange(0, self.grid.height - 0.5, step).astype(int)
        columns = np.arange(0, self.grid.width - 0.5, step).astype(int)
        values = np.full((len(names), len(rows), len(columns)), np.nan, np.float32)
        for part in self.parts():
            down = np.flatnonzero(rows // TILE == part.row // TILE)
            across = np.flatnonzero(columns // TILE == part.column // TILE)
            if len(down) and len(across):
                bands = self.read(part)[list(map(BANDS.index, names))]
                kept = bands.take(rows[down] % TILE, axis=1).take(columns[across] % TILE, axis=2)
                values[:, down[0] : down[-1] + 1, across[0] : across[-1] + 1] = kept
        return values


def forecast_tile(forecasters: Sequence[Forecaster], cells: Fields) -> list[TileForecast]:
    """A tile's forecast for each disease of one crop. They share its dates and its kriged weather.

    Parameters
    ----------
    forecasters
        One for each disease.
    cells
        The tile's cells, not yet dated.
    """
    values = np.full((len(forecasters), len(BANDS), len(cells)), np.nan, np.float32)
    values[:, BANDS.index("status")] = Status.NO_CROP
    sums: list[list[pd.DataFrame]] = [[] for _ in forecasters]
    cropped = np.flatnonzero(cells.weight > 0)
    cells = replace(cells, places=TilePlaces.of(cells.places))
    near = int(near_sites(forecasters[0].stations.xy, cells.places.xy).sum())
    step = max(PAIRS_AT_ONCE // max(near, 1), 2048)
    has_index = [each.disease.index is not None for each in forecasters]
    for rows in np.array_split(cropped, ceil(len(cropped) / step)) if len(cropped) else ():
        dated = {}
        for by_index in set(has_index):
            fields, of_cell = _patches(cells[rows]) if by_index else (cells[rows], slice(None))
            dated[by_index] = forecasters[0].calendar.dated(fields), of_cell
        for number, forecaster in enumerate(forecasters):
            fields, of_cell = dated[has_index[number]]
            result = assess_by_sampling(forecaster, fields)
            bands = _bands(forecaster, fields, result)
            for band, name in zip(values[number], BANDS, strict=True):
                band[rows] = bands[name][of_cell]
            sums[number].append(group_sums(forecaster, fields, result))
    return [
        TileForecast(dict(zip(BANDS, bands, strict=True)), pd.concat(parts or [pd.DataFrame()]))
        for bands, parts in zip(values, sums, strict=True)
    ]


def _patches(cells: Fields) -> tuple[Fields, Ints | slice]:
    """One field for each patch of cells that share a district, a square of 250 m and a height to
    within 10 m; and the number of each cell's patch.

    An index reads only kriged weather, which cannot tell such cells apart.
    """
    places = cells.places
    east, north = np.floor(places.xy / _PATCH_M).T
    level = np.floor(np.nan_to_num(places.elevation, nan=-1000) / _PATCH_HEIGHT_M)
    keys = [(key - key.min()).astype(int) for key in (east, north, level, cells.district)]
    patch = pd.factorize(np.ravel_multi_index(keys, [key.max() + 1 for key in keys]))[0]
    size = np.bincount(patch)
    if len(size) == len(cells):
        return cells, slice(None)
    x, y, lat, height, district = (
        np.bincount(patch, values) / size
        for values in (*places.xy.T, places.lat, places.elevation, cells.district)
    )
    centres = TilePlaces(np.column_stack([x, y]), lat, height)
    return Fields.at(centres, district=district, crop=np.bincount(patch, cells.weight)), patch


def _bands(forecaster: Forecaster, cells: Fields, result: Assessment) -> dict[str, Floats]:
    made, level = np.isfinite(result.value), risk_level(result.score, forecaster.model.thresholds)
    closed = forecaster.closed(cells.stage("flowering")) & made
    heads = forecaster.season.crop.kind.has_heading
    return {
        "value": result.value,
        "status": np.where(closed, Status.PAST_WINDOW, result.status),
        "risk": np.where(level >= 0, level, np.nan),
        "heading": np.where(heads, cells.stage("heading") - forecaster.issue, np.nan),
        "flowering": cells.stage("flowering") - forecaster.issue,
        "unfamiliar": np.where(made, result.unfamiliar, np.nan),
        "weather_only": np.where(made, result.weather_only, np.nan),
    }
