"""A scene from any source: what is known of it before its pixels are read, and its pixels."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Literal

import numpy as np
import pandas as pd
import shapely

from forecast.arrays import Bools, Floats, day_number
from forecast.canopy.masks import VEGETATION, composite_days, modis_clear, sentinel_land
from forecast.region import Grid

Sensor = Literal["sentinel-2", "modis"]

SENTINEL_BANDS = {
    "B02": "blue",
    "B03": "green",
    "B04": "red",
    "B05": "red_edge",
    "B06": "red_edge_2",
    "B07": "red_edge_3",
    "B08": "nir",
}
COMPOSITE_DAYS = 16
_BRIGHTEST = 2.0


@dataclass(frozen=True)
class Pixels:
    """Reflectance with any offset still in it, and which pixels were ``seen`` and ``clear``."""

    bands: dict[str, Floats]
    seen: Bools
    clear: Bools
    green_crop: Bools | None = None
    day: Floats | None = None


@dataclass(frozen=True)
class Scene:
    """Scenes of one ``group`` are versions of one acquisition, from ``first`` to ``date``.

    ``footprint`` is in the grid's projection. ``read`` gives the pixels on a grid about as fine as
    ``pixel_m``, or None if none is clear. ``offset`` is what the metadata says is still to be
    subtracted, or None if it cannot be trusted.
    """

    id: str
    group: str
    version: str
    sensor: Sensor
    first: date
    date: date
    published: pd.Timestamp
    footprint: shapely.Geometry
    pixel_m: float
    read: Callable[[Grid], Pixels | None]
    offset: float | None = 0.0


def sentinel_pixels(bands: Mapping[str, Floats], scl: Floats | None) -> Pixels:
    """Fills come as 0, NaN or a huge number, whatever a file declares."""
    valid = np.all([(band > 0) & (band < _BRIGHTEST) for band in bands.values()], axis=0)
    if scl is not None:
        seen, clear = sentinel_land(scl)
        return Pixels(dict(bands), seen & (valid | ~clear), clear & valid, scl == VEGETATION)
    green_crop = np.zeros_like(valid)
    if "nir" in bands and "red" in bands:
        green_crop = bands["nir"] - bands["red"] > 0.25
    return Pixels(dict(bands), valid, valid, green_crop)


def modis_pixels(layers: Mapping[str, Floats], first: date) -> Pixels:
    """From a composite's scaled ``ndvi``, ``red`` and ``nir``, and any of its ``reliability``,
    ``quality`` and ``day`` of the year. Fills lie below each layer's valid range."""
    lowest = {"ndvi": -0.2, "red": 0.0, "nir": 0.0}
    bands = {name: layers[name] for name in lowest if name in layers}
    valid = np.all([(v >= lowest[name]) & (v <= 1) for name, v in bands.items()], axis=0)
    clear = valid.copy()
    if "reliability" in layers:
        clear &= modis_clear(layers["reliability"], layers.get("quality"))
    day = None
    if "day" in layers:
        day = composite_days(layers["day"], day_number(first))
        clear &= np.isfinite(day)
    return Pixels(bands, valid, clear, day=day)
