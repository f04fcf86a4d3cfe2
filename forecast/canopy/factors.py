"""Canopy factors: an index's mean over the clear days of a window before flowering.

Windows follow the crop, not the calendar, so a model carries over to the next season.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from forecast.arrays import Floats, mean_of_known
from forecast.canopy.series import INDEX_NAMES, Canopy


@dataclass(frozen=True)
class CanopyFactor:
    """``start`` and ``end`` are days from flowering, inclusive."""

    index: str
    start: int
    end: int

    @property
    def name(self) -> str:
        return f"{self.index}_flowering{self.start:+d}{self.end:+d}"

    @property
    def label(self) -> str:
        return f"{self.index.upper()} {-self.start} to {-self.end} days before flowering"


CANOPY_LIBRARY = tuple(
    CanopyFactor(index, *window) for index in INDEX_NAMES for window in [(-45, -26), (-25, -8)]
)
"""The later window closes in time for the advice to prepare."""


def canopy_values(
    factors: Sequence[CanopyFactor], canopy: Canopy | None, flowering: Floats, issue: float
) -> Floats:
    """(locations, factors); NaN where the window had no clear day, or has not yet closed.

    MODIS counts only where Sentinel-2 saw nothing in the window.
    """
    values = np.full((len(flowering), len(factors)), np.nan)
    if canopy is None:
        return values
    since = canopy.days[:, None] - flowering
    for column, factor in enumerate(factors):
        series = canopy.indices[factor.index]
        inside = (since >= factor.start) & (since <= factor.end) & np.isfinite(series)
        inside &= ~(canopy.coarse & (inside & ~canopy.coarse).any(axis=0))
        inside &= flowering + factor.end < issue
        values[:, column] = mean_of_known(np.where(inside, series, np.nan))
    return values
