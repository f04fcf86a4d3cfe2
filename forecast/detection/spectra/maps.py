"""Answers for blocks of pixels, and their share in squares of a map."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pyproj import Geod, Transformer
from rasterio.transform import xy

from forecast.arrays import Floats, Ints, percentages, ratio
from forecast.detection.shares import SUMS
from forecast.detection.spectra.detector import REASONS, Detector
from forecast.detection.spectra.indices import bare
from forecast.detection.spectra.model import StressModel
from forecast.detection.spectra.reflectance import plausible
from forecast.detection.spectra.spectra import Spectra
from forecast.learning.answers import JUDGED, NO_ANSWER, UNFAMILIAR

BARE = -3

NO_DATA, PLAIN, BEYOND, INCOMPLETE, SOIL, STRANGE = 0, 1, 2, 253, 254, 255
MARKS = {
    PLAIN: "judged",
    BEYOND: "beyond the training spectra",
    STRANGE: REASONS[UNFAMILIAR],
    INCOMPLETE: REASONS[NO_ANSWER],
    SOIL: "soil or water",
    NO_DATA: "no data",
}
"""What became of each pixel, in a map's second band."""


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
) -> tuple[NDArray[Any], Ints]:
    """Each pixel's class as ``stored`` gives it, or its amount; and its mark.

    The plants in each square of ``cell`` pixels are judged together. ``gain`` is the between-year
    correction.

    ``detector`` judges them, the block has this ``shape``, and a plant has at least ``least_ndvi``.
    """
    pixels = plausible(pixels)
    soil = bare(pixels, least_ndvi).reshape(shape)
    values = pixels.values.reshape(*shape, -1)
    plants = ~soil & np.isfinite(values).any(axis=2)
    if cell > 1:
        counted = plants[..., None] & np.isfinite(values)
        values = ratio(square_sums(np.where(counted, values, 0), cell), square_sums(counted, cell))
    wanted = square_sums(plants, cell) > 0
    answers = detector.answer(
        Spectra(pixels.nm, values[wanted] if gain is None else values[wanted] * gain)
    )

    def by_pixel(found: NDArray[Any], for_soil: float, for_nothing: float) -> NDArray[Any]:
        squares = np.zeros(wanted.shape, found.dtype)
        squares[wanted] = found
        squares = squares.repeat(cell, axis=0).repeat(cell, axis=1)[: shape[0], : shape[1]]
        return np.where(plants, squares, np.where(soil, for_soil, for_nothing))

    cases = [answers.beyond, answers.standing == JUDGED, answers.standing == UNFAMILIAR]
    marks = by_pixel(np.select(cases, [BEYOND, PLAIN, STRANGE], INCOMPLETE), SOIL, NO_DATA)
    if answers.predicted.dtype.kind == "f":
        return by_pixel(answers.predicted, np.nan, np.nan), marks
    return stored(by_pixel(answers.predicted, BARE, NO_ANSWER)), marks


def stored(codes: Any) -> Ints:
    """Codes as the file's values: 0 is no data, classes count from 1, 254 is soil or water and
    255 is unfamiliar."""
    return np.asarray((np.asarray(codes) + 1) % 256, dtype=np.uint8)


def some_plants(pixels: Spectra, least_ndvi: float, count: int) -> Floats:
    """About ``count`` of some ``pixels``, evenly spread, less those under ``least_ndvi``."""
    some = plausible(pixels[np.unique(np.linspace(0, len(pixels) - 1, count).astype(int))])
    return some.values[~bare(some, least_ndvi)]


@dataclass(frozen=True)
class CubeMap:
    """``values`` and ``marks`` are as ``classify_block`` gives them. ``crs`` is None for a cube
    with no place."""

    values: NDArray[Any]
    marks: Ints
    model: StressModel
    crs: Any
    transform: Any

    def summary(self) -> pd.DataFrame:
        """Each ``value`` with its ``class``, its ``pixels`` and their ``percent`` of the map.

        For amounts, these are of the marks.
        """
        names, counted = MARKS, self.marks
        if self.model.classes:
            names = dict(enumerate(self.model.classes, 1))
            names, counted = names | {k: MARKS[k] for k in (STRANGE, SOIL, NO_DATA)}, self.values
        table = pd.DataFrame({"value": names.keys(), "class": names.values()})
        table["pixels"] = [np.count_nonzero(counted == value) for value in names]
        return table.assign(percent=percentages(table["pixels"] / counted.size))

    def sums(self, codes: Sequence[int], metres: float) -> pd.DataFrame:
        """The ``SUMS`` of each square of so many ``metres`` that has plants, at its centre. They
        count the classes ``codes`` or, with none, add up the amounts.
        """
        to_degrees = Transformer.from_crs(self.crs, 4326, always_xy=True).transform

        def degrees(row: float, columns: Any) -> Any:
            return to_degrees(*xy(self.transform, np.full(len(columns), row), columns, offset="ul"))

        pixel_m = Geod(ellps="WGS84").line_length(*degrees(0, [0, 1]))
        side, rows = max(round(metres / pixel_m), 1), []
        left = np.arange(0, self.values.shape[1], side)
        x = (left + np.minimum(left + side, self.values.shape[1])) / 2
        for top in range(0, len(self.values), side):
            strip, marks = self.values[top : top + side], self.marks[top : top + side]
            total = 100 * np.isin(strip, stored(codes)) if codes else np.nan_to_num(strip)
            judged = np.isin(marks, [PLAIN, BEYOND])
            declined = np.isin(marks, [STRANGE, INCOMPLETE])
            sums = [
                square_sums(part, side)[0] for part in (total, judged, declined, marks == BEYOND)
            ]
            lon, lat = degrees(top + len(strip) / 2, x)
            rows.append(np.column_stack([lat, lon, *sums])[sums[1] + sums[2] > 0])
        return pd.DataFrame(np.vstack(rows), columns=["lat", "lon", *SUMS])
