"""Green-up: where the crop greened later than its weather explains, it was sown later."""

import numpy as np

from forecast.arrays import Bools, Floats, Ints, mean_of_known
from forecast.canopy.series import Canopy

BARE_NDVI, GREEN_NDVI = 0.4, 0.55
MOST_SHIFT_DAYS = 10

_LONGEST_GAP_DAYS = 30
_TRUST = 0.5  # a cell mixes fields, and late crops partly catch up
_FEWEST_POINTS, _GREENED_SHARE = 10, 0.6


def green_up_day(canopy: Canopy, last: int) -> tuple[Floats, Bools]:
    """When NDVI first rose through 0.55 after bare ground, by day ``last``, and where it was bare.

    NaN where it has not, or where cloud hid the rise for over 30 days.
    """
    ndvi = canopy.indices["ndvi"]
    day, before, before_day = np.full((3, ndvi.shape[1]), np.nan)
    bare, green = np.zeros((2, ndvi.shape[1]), dtype=bool)
    for today, value in zip(canopy.days[canopy.days <= last], ndvi, strict=False):
        rises = bare & ~green & (value >= GREEN_NDVI)
        seen = rises & (today - before_day <= _LONGEST_GAP_DAYS)
        share = (GREEN_NDVI - before[seen]) / (value - before)[seen]
        day[seen] = before_day[seen] + share * (today - before_day[seen])
        green |= rises
        bare |= value < BARE_NDVI
        clear = np.isfinite(value)
        before[clear], before_day[clear] = value[clear], today
    return day, bare


def warmth_until(day: Floats, tmean: Floats, days: Ints) -> Floats:
    """Thermal time [°C d] from the first of ``days``."""
    share = np.clip(day - days[:, None], 0, 1)
    return np.asarray((np.clip(tmean, 0, 30) * share).sum(axis=0))


def usual_warmth(warmth: Floats, bare: Bools) -> float:
    """The region's median at green-up; NaN until most of the sown land has been seen to green."""
    known = np.isfinite(warmth)
    enough = known.sum() >= max(_FEWEST_POINTS, _GREENED_SHARE * bare.sum())
    return float(np.median(warmth[known])) if enough else np.nan


def shift_days(extra_warmth: Floats, tmean: Floats, days: Ints, flowering: int) -> Floats:
    """The days that it takes, around flowering, to make up the thermal time. 0 where unknown."""
    pace = np.maximum(mean_of_known(tmean[np.abs(days - flowering) <= 10]), 5)
    shift = np.clip(_TRUST * extra_warmth / pace, -MOST_SHIFT_DAYS, MOST_SHIFT_DAYS)
    return np.asarray(np.nan_to_num(shift).round())
