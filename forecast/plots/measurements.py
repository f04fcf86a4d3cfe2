"""A trial's plots, as measured on each flight."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forecast.arrays import Bools, Floats
from forecast.plots.features import FeatureSet

FUSED = "all flights"

View = tuple[int, ...]
"""The flights that one model sees."""


class Cover(StrEnum):
    OK = "ok"
    UNCOVERED = "uncovered"
    EMPTY = "empty"
    PARTIAL = "partly covered"
    TINY = "too small"


def views(flights: tuple[str, ...]) -> dict[str, View]:
    """Each flight alone and then all together. The last view always has every flight."""
    each: dict[str, View] = {name: (number,) for number, name in enumerate(flights)}
    return each | ({FUSED: tuple(range(len(flights)))} if len(flights) > 1 else {})


def side_by_side(values: Floats, view: View) -> Floats:
    """From (flights, plots, features) to one row a plot."""
    return np.hstack([values[flight] for flight in view])


@dataclass(frozen=True)
class Measurements:
    """Arrays start with the axes (flights, plots). ``resolution`` is a pixel's side in metres."""

    ids: tuple[str, ...]
    flights: tuple[str, ...]
    features: FeatureSet
    resolution: float | None
    values: Floats
    pixels: NDArray[np.int64]
    cover: NDArray[Any]
    crops: Floats | None = None

    def usable(self, view: View) -> Bools:
        return np.asarray((self.cover[list(view)] == Cover.OK).all(axis=0))

    def crops_of(self, view: View, plots: NDArray[Any]) -> Floats:
        """Shape (plots, crops, flights, bands, rows, columns)."""
        assert self.crops is not None
        return np.stack([self.crops[flight, plots] for flight in view], axis=2)

    def table(self) -> pd.DataFrame:
        """One row for each flight and plot."""
        head = {
            "id": self.ids * len(self.flights),
            "flight": np.repeat(self.flights, len(self.ids)),
            "cover": self.cover.ravel().astype(str),
            "pixels": self.pixels.ravel(),
        }
        values = pd.DataFrame(np.vstack(list(self.values)), columns=self.features.names)
        return pd.concat([pd.DataFrame(head), values], axis=1)
