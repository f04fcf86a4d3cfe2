"""Cells as a forecast reads them."""

from typing import Any

import numpy as np

from forecast.arrays import Bools, Ints
from forecast.canopy.series import Canopy
from forecast.locations import Locations
from forecast.weather.surfaces import Probe


class Ground(Probe):
    """Locations with their district (−1 for none) and, if there are images, their canopy."""

    def __init__(
        self,
        places: Locations,
        district: Ints | None = None,
        canopy: Canopy | None = None,
        dtype: Any = np.float64,
    ) -> None:
        super().__init__(places, dtype)
        self.district = np.full(len(places), -1) if district is None else district
        self.canopy = canopy

    def __getitem__(self, which: Ints | Bools) -> "Ground":
        canopy = self.canopy and self.canopy.of(which)
        return Ground(self.places[which], self.district[which], canopy, self.dtype)
