"""Classes for blocks of pixels, and their share in squares of a map."""

from typing import Any

import numpy as np

from forecast.arrays import Floats, Ints, ratio
from forecast.spectra.detector import Detector
from forecast.spectra.features import bare
from forecast.spectra.plan import NO_ANSWER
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
