"""The forecast for one tile of cells: the usual variety, sown on the usual date."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from forecast.arrays import Floats
from forecast.assess import Status
from forecast.districts import district_sums
from forecast.forecaster import Forecaster
from forecast.models.base import risk_level
from forecast.region import Cells
from forecast.weather.surfaces import Probe

SAMPLED_CELLS = 32


@dataclass(frozen=True)
class TileForecast:
    """Values per cell, NaN where there is none, and their sums per district."""

    bands: dict[str, Floats]
    sums: pd.DataFrame


def forecast_tile(forecaster: Forecaster, cells: Cells, dtype: Any = np.float32) -> TileForecast:
    names = ("value", "status", "risk", "heading", "flowering", "unfamiliar")
    bands = dict(zip(names, np.full((len(names), len(cells)), np.nan), strict=True))
    bands["status"][:] = Status.NO_CROP
    cropped = cells.weight > 0
    if not cropped.any():
        return TileForecast(bands, pd.DataFrame())
    cells = cells[cropped]
    probe = Probe(cells.places, dtype)
    stages = forecaster.calendar.stages(cells, probe, ("usual",))["usual"]
    result = forecaster.assess(probe, stages)
    made, level = np.isfinite(result.value), risk_level(result.score, forecaster.thresholds)
    own = {
        "value": result.value,
        "status": np.where(
            forecaster.closed(stages.flowering) & made, Status.PAST_WINDOW, result.status
        ),
        "risk": np.where(level >= 0, level, np.nan),
        "heading": stages.heading - forecaster.issue,
        "flowering": stages.flowering - forecaster.issue,
        "unfamiliar": np.where(made, result.unfamiliar, np.nan),
    }
    for name, values in own.items():
        bands[name][cropped] = values
    return TileForecast(bands, district_sums(forecaster, cells, stages, result))


def sample_cells(cells: Cells) -> Cells:
    """Up to 32 cropped cells a district. Sampling the union of samples gives the same cells as
    sampling the whole, because each cell's rank comes from its position alone."""
    cells = cells[cells.weight > 0]
    rank = pd.util.hash_pandas_object(pd.DataFrame(cells.places.xy), index=False)
    return cells[rank.groupby(cells.district).rank(method="first") <= SAMPLED_CELLS]
