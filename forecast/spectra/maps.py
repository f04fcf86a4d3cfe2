"""Classes for blocks of pixels, and their share in squares of a map."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pyproj import Geod, Transformer
from rasterio.transform import xy

from forecast.arrays import Floats, Ints, ratio
from forecast.spectra.detector import NO_ANSWER, REASONS, UNFAMILIAR, Detector
from forecast.spectra.indices import bare
from forecast.spectra.model import StressModel
from forecast.spectra.reflectance import plausible
from forecast.spectra.spectra import Spectra

BARE = -3


def square_sums(values: Any, side: int) -> Floats:
    """Sums over squares of the first two axes; those at the far edges may be smaller."""
    for axis in (0, 1):
        starts = np.arange(0, values.shape[axis], side)
        values = np.add.reduceat(values, starts, axis=axis, dtype=float)
    return np.asarray(values)


def classify_block(
    detector: Detector,
    pixels: Spectra,
    shape: tuple[int, int],
    *,
    least_ndvi: float,
    cell: int = 1,
    gain: Floats | None = None,
) -> Ints:
    """A code for each pixel. The plants in each square of ``cell`` pixels are judged together.

    ``gain`` is the between-year correction.
    """
    pixels = plausible(pixels)
    soil = bare(pixels, least_ndvi).reshape(shape)
    values = pixels.values.reshape(*shape, -1)
    plants = ~soil & np.isfinite(values).any(axis=2)
    if cell > 1:
        counted = plants[..., None] & np.isfinite(values)
        values = ratio(square_sums(np.where(counted, values, 0), cell), square_sums(counted, cell))
    wanted = square_sums(plants, cell) > 0
    codes = np.full(wanted.shape, NO_ANSWER)
    codes[wanted] = detector.predict(
        Spectra(pixels.nm, values[wanted] if gain is None else values[wanted] * gain)
    )
    codes = codes.repeat(cell, axis=0).repeat(cell, axis=1)[: shape[0], : shape[1]]
    return np.where(plants, codes, np.where(soil, BARE, NO_ANSWER))


def stored(codes: Any) -> Ints:
    """Codes as the file's values: 0 is no data, classes count from 1, 254 is soil or water and
    255 is unfamiliar."""
    return np.asarray((np.asarray(codes) + 1) % 256, dtype=np.uint8)


@dataclass(frozen=True)
class ClassMap:
    """``values`` are as ``stored`` gives them. ``crs`` is None for a cube with no place."""

    values: Ints
    model: StressModel
    crs: Any
    transform: Any

    def summary(self) -> pd.DataFrame:
        """Each ``value`` with its ``class``, its ``pixels`` and their ``percent`` of the map."""
        names = dict(enumerate(self.model.classes)) | {UNFAMILIAR: REASONS[UNFAMILIAR]}
        names |= {BARE: "soil or water", NO_ANSWER: "no data"}
        table = pd.DataFrame({"value": stored(list(names)).astype(int), "class": names.values()})
        table["pixels"] = [np.count_nonzero(self.values == value) for value in table["value"]]
        return table.assign(percent=(100 * table["pixels"] / self.values.size).round(1))

    def shares(self, code: int, metres: float) -> pd.DataFrame:
        """The percent of judged pixels in one class, at the centre of each square.

        A square is left out unless most of its plants were judged.
        """
        to_degrees = Transformer.from_crs(self.crs, 4326, always_xy=True).transform

        def degrees(row: float, columns: Any) -> Any:
            return to_degrees(*xy(self.transform, np.full(len(columns), row), columns, offset="ul"))

        pixel_m = Geod(ellps="WGS84").line_length(*degrees(0, [0, 1]))
        side, rows = max(round(metres / pixel_m), 1), []
        left = np.arange(0, self.values.shape[1], side)
        x = (left + np.minimum(left + side, self.values.shape[1])) / 2
        for top in range(0, len(self.values), side):
            strip = self.values[top : top + side]
            classed = (strip > 0) & (strip <= len(self.model.classes))
            found, judged, declined = (
                square_sums(part, side)[0]
                for part in (strip == stored(code), classed, strip == stored(UNFAMILIAR))
            )
            kept = judged > declined
            lon, lat = (along[kept] for along in degrees(top + len(strip) / 2, x))
            rows.append(np.column_stack([lat, lon, 100 * found[kept] / judged[kept], judged[kept]]))
        table = pd.DataFrame(np.vstack(rows), columns=["lat", "lon", "value", "spectra"])
        return table.astype({"spectra": int})
