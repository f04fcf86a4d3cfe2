"""The forecast for one tile of cells: the usual variety, sown on the usual date."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from forecast.arrays import Floats, Ints
from forecast.assess import Status
from forecast.districts import district_sums
from forecast.forecaster import Forecaster
from forecast.region import Cells
from forecast.weather.surfaces import Probe

SAMPLED_CELLS = 32


@dataclass(frozen=True)
class TileForecast:
    """Values per cell, and their sums per district."""

    status: Ints
    probability: Floats
    heading: Floats
    flowering: Floats
    sums: pd.DataFrame


def forecast_tile(forecaster: Forecaster, cells: Cells, dtype: Any = np.float32) -> TileForecast:
    status = np.full(len(cells), Status.NO_CROP)
    probability, heading, flowering = np.full((3, len(cells)), np.nan)
    cropped = cells.weight > 0
    if not cropped.any():
        return TileForecast(status, probability, heading, flowering, pd.DataFrame())
    cells = cells[cropped]
    probe = Probe(cells.places, dtype)
    stages = forecaster.stages(cells, probe, ("usual",))["usual"]
    result = forecaster.assess(probe, stages)
    closed = stages.flowering + forecaster.disease.spray_days < forecaster.issue
    closed &= np.isfinite(result.probability)
    status[cropped] = np.where(closed, Status.PAST_WINDOW, result.status)
    probability[cropped] = result.probability
    heading[cropped], flowering[cropped] = stages.heading, stages.flowering
    sums = district_sums(forecaster, cells, stages, result)
    return TileForecast(status, probability, heading, flowering, sums)


def sample_cells(cells: Cells) -> Cells:
    """Up to 32 cropped cells a district. Sampling the union of samples gives the same cells as
    sampling the whole, because each cell's rank comes from its position alone."""
    cells = cells[cells.weight > 0]
    rank = pd.util.hash_pandas_object(pd.DataFrame(cells.places.xy), index=False)
    return cells[rank.groupby(cells.district).rank(method="first") <= SAMPLED_CELLS]
