"""The state of the region's canopy, for the bulletin."""

from dataclasses import dataclass

import numpy as np

from forecast.arrays import Floats, years_earlier
from forecast.canopy.series import CanopySource
from forecast.locations import Locations

RECENT_DAYS = 30
_SEASONS = 5


@dataclass(frozen=True)
class Condition:
    """From each point's newest clear image of the last 30 days. ``seen`` is the share of the crop
    that has one, and ``past_ndvi`` holds earlier seasons on the same date."""

    seen: float
    ndvi: float
    cover: float
    age_days: float
    past_ndvi: tuple[float, ...] = ()

    @classmethod
    def of(
        cls, imagery: CanopySource, places: Locations, weight: Floats, issue: int
    ) -> "Condition":
        now, *past = (
            _newest(imagery, places, weight, years_earlier(issue, back))
            for back in range(_SEASONS + 1)
        )
        return cls(*now, tuple(ndvi for seen, ndvi, _, _ in past if seen >= 0.5))


def _newest(
    imagery: CanopySource, places: Locations, weight: Floats, day: int
) -> tuple[float, float, float, float]:
    canopy = imagery.at(places, day - RECENT_DAYS, day - 1)
    clear = np.isfinite(canopy.indices["ndvi"])
    seen = np.flatnonzero(clear.any(axis=0) & (weight > 0))
    if not len(seen):
        return 0, np.nan, np.nan, np.nan
    row = len(clear) - 1 - clear[::-1, seen].argmax(axis=0)
    values = (
        canopy.indices["ndvi"][row, seen],
        canopy.indices["fvc"][row, seen],
        day - canopy.days[row],
    )
    ndvi, cover, age = np.average(values, axis=1, weights=weight[seen]).tolist()
    return float(weight[seen].sum() / weight.sum()), ndvi, cover, age
