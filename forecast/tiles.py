"""The forecast for one tile of cells: the usual variety, sown on the usual date."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from forecast.arrays import Floats
from forecast.assess import Assessment, Status
from forecast.canopy.series import Canopy
from forecast.crop.stages import Stages
from forecast.districts import district_sums
from forecast.forecaster import Forecaster, ProbabilityForecaster
from forecast.ground import Ground
from forecast.models.base import risk_level
from forecast.region import Cells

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


def forecast_tile(
    forecaster: Forecaster, cells: Cells, canopy: Canopy | None = None, exact: bool = False
) -> TileForecast:
    """``exact`` runs every member at every cell, in double precision."""
    bands = dict(zip(BANDS, np.full((len(BANDS), len(cells)), np.nan, np.float32), strict=True))
    bands["status"][:] = Status.NO_CROP
    whole = Ground(cells.places, cells.district, canopy, np.float64 if exact else np.float32)
    cropped, sums = np.flatnonzero(cells.weight > 0), [pd.DataFrame()]
    step = max(_PAIRS_AT_ONCE // max(forecaster.observed.sites, 200), 2048)
    for start in range(0, len(cropped), step):
        ground = whole[which := cropped[start : start + step]]
        stages = forecaster.calendar.stages(ground, ("usual",))["usual"]
        result = (
            forecaster.assess(ground, stages) if exact else _quickly(forecaster, ground, stages)
        )
        made, level = np.isfinite(result.value), risk_level(result.score, forecaster.thresholds)
        closed = forecaster.closed(stages.flowering) & made
        own = {
            "value": result.value,
            "status": np.where(closed, Status.PAST_WINDOW, result.status),
            "risk": np.where(level >= 0, level, np.nan),
            "heading": stages.heading - forecaster.issue,
            "flowering": stages.flowering - forecaster.issue,
            "unfamiliar": np.where(made, result.unfamiliar, np.nan),
            "weather_only": np.where(made, result.weather_only, np.nan),
        }
        for name, values in own.items():
            bands[name][which] = values
        sums.append(district_sums(forecaster, cells[which], stages, result))
    return TileForecast(bands, pd.concat(sums))


def _quickly(forecaster: Forecaster, ground: Ground, stages: Stages) -> Assessment:
    """Every member runs at one cell of each group of like cells within a kilometre, and the first
    member at all cells. A cell takes its group's result, plus what it differs by in that member."""
    if not isinstance(forecaster, ProbabilityForecaster) or forecaster.future.size <= _FEW_MEMBERS:
        return forecaster.assess(ground, stages)
    first = replace(forecaster, future=replace(forecaster.future, most=1)).assess(ground, stages)
    if not (first.unobserved_share > 0).any():
        return first
    likeness = [
        *(ground.places.xy // _BLOCK_M).T,
        ground.places.elevation // _BLOCK_HEIGHT_M,
        stages.heading,
        stages.flowering,
        first.status,
        first.filled_days,
        first.weather_only,
    ]
    group = pd.factorize(
        pd.util.hash_pandas_object(pd.DataFrame(np.transpose(likeness)), index=False)
    )[0]
    order, sizes = np.argsort(group, kind="stable"), np.bincount(group)
    chosen = order[sizes.cumsum() - 1 - sizes // 2]  # the middle cell of each
    full = forecaster.assess(ground[chosen], stages.of(chosen))
    spread_out = {name: values[group] for name, values in vars(full).items() if name != "details"}
    value = np.clip(
        spread_out["value"] + np.nan_to_num(first.value - first.value[chosen][group]), 0, 1
    )
    return Assessment(**spread_out | {"value": value, "score": value})


def sample_cells(cells: Cells) -> Cells:
    """Up to 32 cropped cells a district. Sampling the union of samples gives the same cells as
    sampling the whole, because each cell's rank comes from its position alone."""
    cropped = np.flatnonzero(cells.weight > 0)
    rank = pd.util.hash_pandas_object(pd.DataFrame(cells.places.xy[cropped]), index=False)
    order = cropped[np.lexsort((rank, cells.district[cropped]))]
    district = cells.district[order]
    return cells[order[np.arange(len(order)) - np.searchsorted(district, district) < SAMPLED_CELLS]]
