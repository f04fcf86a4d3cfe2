"""Square crops at random places within a plot, which are what the CNN sees."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from forecast.arrays import Floats

CROPS_PER_PLOT = 32
CROP_SIZE = 16
_PLACES = 1024


def random_crops(chip: Floats, size: int) -> Floats:
    """Shape (crops, bands, size, size).

    Every chip tries the same relative places, so a plot's crops line up across flights. Where
    too few crops fit inside the plot, the fullest are completed with the plot's own mean.
    """
    short = [(0, 0), *((0, max(size - length, 0)) for length in chip.shape[1:])]
    chip = np.pad(chip, short, constant_values=np.nan)
    windows = sliding_window_view(chip, (size, size), axis=(1, 2))
    places = np.random.default_rng(0).random((_PLACES, 2)) * windows.shape[1:3]
    rows, columns = places.astype(int).T
    gaps = np.isnan(windows[0, rows, columns]).sum(axis=(1, 2))
    fullest = np.argsort(gaps, kind="stable")[:CROPS_PER_PLOT]
    crops = windows[:, rows[fullest], columns[fullest]].swapaxes(0, 1)
    mean = np.nanmean(chip, axis=(1, 2), keepdims=True)
    return np.where(np.isnan(crops), mean, crops).astype(np.float16)
