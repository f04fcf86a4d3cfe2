"""Places to forecast for. Grid cells, survey points and stations are all just locations."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
from pyproj import CRS, Transformer

from forecast.arrays import Floats


@lru_cache(maxsize=16)
def from_degrees(crs: str) -> Transformer:
    return Transformer.from_crs(4326, crs, always_xy=True)


def on_land(elevation: Any) -> Any:
    """Whether an elevation [m] is possible. Files often mark a void with one that is not."""
    return (elevation >= -450) & (elevation <= 8900)


@dataclass(frozen=True)
class Locations:
    """Projected position [m], latitude [degrees] and elevation [m, NaN if unknown]."""

    xy: Floats
    lat: Floats
    elevation: Floats

    @classmethod
    def from_degrees(cls, crs: CRS, lat: Any, lon: Any, elevation: Any = np.nan) -> Self:
        lat, lon = np.asarray(lat, dtype=float), np.asarray(lon, dtype=float)
        x, y = from_degrees(crs.srs).transform(lon.tolist(), lat.tolist())
        return cls(np.column_stack([x, y]), lat, np.zeros(len(lat)) + np.asarray(elevation, float))

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        return cls(
            np.concatenate([part.xy for part in parts]),
            np.concatenate([part.lat for part in parts]),
            np.concatenate([part.elevation for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.xy)

    def __getitem__(self, which: Any) -> Self:
        return type(self)(self.xy[which], self.lat[which], self.elevation[which])
