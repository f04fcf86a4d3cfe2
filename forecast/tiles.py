"""The forecast for the grid, a tile of cells at a time: the usual variety and sowing date."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from forecast.advice import risk_level
from forecast.arrays import Bools, Floats
from forecast.assess import Assessment, Status
from forecast.districts import district_sums
from forecast.fields import DATE_ERROR, Fields
from forecast.forecaster import Forecaster, ProbabilityForecaster
from forecast.grid import TILE, Grid

SAMPLED_CELLS = 32
BANDS = ("value", "status", "risk", "heading", "flowering", "unfamiliar", "weather_only")

_BLOCK_M, _BLOCK_HEIGHT_M = 1000, 100
_FEW_MEMBERS = 4
_PAIRS_AT_ONCE = 1_700_000  # of a cell and a site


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
        block[:, inside] = [tile.bands[name] for name in BANDS]
        self._tiles[part.row, part.column] = pa.compress(block, "zstd", asbytes=True)

    def parts(self) -> list[Grid]:
        """The tiles that touch a district."""
        return [self.grid.part(row, column, TILE) for row, column in self._tiles]

    def read(self, part: Grid) -> Floats:
        """A tile as (``BANDS``, rows, columns), NaN where there is no value."""
        block = np.full((len(BANDS), part.height, part.width), np.nan, np.float32)
        if (packed := self._tiles.get((part.row, part.column))) is None:
            return block
        unpacked = pa.decompress(packed, block.nbytes, "zstd")
        return np.frombuffer(unpacked, np.float32).reshape(block.shape)

    def thinned(self, names: Sequence[str], side: int) -> Floats:
        """Some bands of the whole grid, with cells left out until at most ``side`` lie across."""
        step = max(self.grid.height / side, self.grid.width / side, 1)
        rows = np.arange(0, self.grid.height - 0.5, step).astype(int)
        columns = np.arange(0, self.grid.width - 0.5, step).astype(int)
        values = np.full((len(names), len(rows), len(columns)), np.nan, np.float32)
        for part in self.parts():
            down = np.flatnonzero(rows // TILE == part.row // TILE)
            across = np.flatnonzero(columns // TILE == part.column // TILE)
            kept = np.ix_(list(map(BANDS.index, names)), rows[down] % TILE, columns[across] % TILE)
            values[:, down[:, None], across] = self.read(part)[kept]
        return values


def forecast_tile(forecaster: Forecaster, cells: Fields, *, exact: bool = False) -> TileForecast:
    """A pure function of arrays. ``exact`` runs every member at every cell, in double precision."""
    return forecast_together([forecaster], cells, exact=exact)[0]


def forecast_together(
    forecasters: Sequence[Forecaster], cells: Fields, *, exact: bool = False
) -> list[TileForecast]:
    """The same for several diseases of one crop, which share its dates and its kriged weather."""
    values = np.full((len(forecasters), len(BANDS), len(cells)), np.nan, np.float32)
    values[:, BANDS.index("status")] = Status.NO_CROP
    cells = cells if exact else cells.in_single_precision()
    cropped, sums = np.flatnonzero(cells.weight > 0), [[pd.DataFrame()] for _ in forecasters]
    step = max(_PAIRS_AT_ONCE // max(*(each.sites for each in forecasters), 200), 2048)
    for start in range(0, len(cropped), step):
        rows = cropped[start : start + step]
        dated = forecasters[0].calendar.dated(cells[rows])
        for number, forecaster in enumerate(forecasters):
            result = forecaster.assess(dated) if exact else _quickly(forecaster, dated)
            bands = _bands(forecaster, dated, result)
            values[number][:, rows] = [bands[name] for name in BANDS]
            sums[number].append(district_sums(forecaster, dated, result))
    return [
        TileForecast(dict(zip(BANDS, own, strict=True)), pd.concat(parts))
        for own, parts in zip(values, sums, strict=True)
    ]


def _bands(forecaster: Forecaster, cells: Fields, result: Assessment) -> dict[str, Floats]:
    made, level = np.isfinite(result.value), risk_level(result.score, forecaster.thresholds)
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


def _quickly(forecaster: Forecaster, cells: Fields) -> Assessment:
    """Every member and date runs at one cell of each group of like cells within a kilometre, and
    the first at all cells. A cell takes its group's result, plus what it differs by in that one."""
    if not isinstance(forecaster, ProbabilityForecaster):
        return forecaster.assess(cells)
    unsure_dates = cells.date_error.any()
    if forecaster.ensemble.size <= _FEW_MEMBERS and not unsure_dates:
        return forecaster.assess(cells)
    on_time = replace(cells, traits={**cells.traits, DATE_ERROR: np.zeros(len(cells))})
    first = forecaster.with_members(0, 1).assess(on_time)
    if not (unsure_dates or (first.unobserved_share > 0).any()):
        return first
    likeness = [
        *(cells.places.xy // _BLOCK_M).T,
        cells.places.elevation // _BLOCK_HEIGHT_M,
        cells.stage("heading"),
        cells.stage("flowering"),
        cells.date_error,
        first.status,
        first.filled_days,
        first.weather_only,
    ]
    hashes = pd.util.hash_pandas_object(pd.DataFrame(np.transpose(likeness)), index=False)
    group = pd.factorize(hashes)[0]
    order, sizes = np.argsort(group, kind="stable"), np.bincount(group)
    chosen = order[sizes.cumsum() - 1 - sizes // 2]  # the middle cell of each
    full = forecaster.assess(cells[chosen])
    spread_out = {name: values[group] for name, values in vars(full).items() if name != "details"}
    difference = np.nan_to_num(first.value - first.value[chosen][group])
    value = np.clip(spread_out["value"] + difference, 0, 1)
    return Assessment(**spread_out | {"value": value, "score": value})


def sample_cells(cells: Fields) -> Fields:
    """Up to 32 cropped cells a district. Sampling the union of samples gives the same cells as
    sampling the whole, because each cell's rank comes from its position alone."""
    cropped = np.flatnonzero(cells.weight > 0)
    rank = pd.util.hash_pandas_object(pd.DataFrame(cells.places.xy[cropped]), index=False)
    order = cropped[np.lexsort((rank, cells.district[cropped]))]
    district = cells.district[order]
    place_in_district = np.arange(len(order)) - np.searchsorted(district, district)
    return replace(cells, canopy=None)[order[place_in_district < SAMPLED_CELLS]]
