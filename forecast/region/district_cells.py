"""The sample of cells that stands for a district."""

from collections.abc import Iterator
from dataclasses import replace
from math import ceil

import numpy as np
import pandas as pd

from forecast.arrays import Ints, group_numbers
from forecast.fields import Fields

_RANDOM_CELLS = 256
_CELLS_AT_ONCE = 1_250


def random_cells(cells: Fields) -> Fields:
    """Up to 256 cropped cells a district. Drawing from the union of draws gives the same cells as
    drawing from the whole, because each cell's rank comes from its position alone."""
    cropped = np.flatnonzero(cells.weight > 0)
    x, y = cells.places.xy[cropped].T
    order = cropped[np.argsort(pd.util.hash_array(x + np.pi * y))]
    return replace(cells, canopy=None)[order[_ranks(cells.district[order]) < _RANDOM_CELLS]]


def sample_cells(cells: Fields) -> Fields:
    """Up to 32 cells that stand for each district, each weighted by the crop that it stands for.

    The district's ``random_cells`` are halved again and again, by height and by position, and one
    is taken from each part. That errs far less than 32 taken at random would.
    """
    cells = random_cells(cells)
    (x, y), height, part = cells.places.xy.T, cells.places.elevation, cells.district
    for axis in (height, x, y, height, x + y):
        order, upper = np.argsort(axis, kind="stable"), np.zeros(len(cells), dtype=bool)
        upper[order] = 2 * _ranks(part[order]) >= np.bincount(part)[part[order]]
        part = group_numbers(part, upper)
    chosen = np.flatnonzero(_ranks(part) == 0)
    weights = np.bincount(part, cells.weight).astype(float)
    return replace(cells[chosen], crop=weights[part[chosen]])


def compact_batches(sample: Fields) -> Iterator[Fields]:
    """A ``sample`` in batches of whole districts. Each is compact, so few stations are near it."""
    centres = pd.DataFrame(sample.places.xy).groupby(sample.district).mean()
    if count := min(ceil(len(sample) / _CELLS_AT_ONCE), len(centres)):
        for batch in _close_together(centres, count):
            yield sample[np.isin(sample.district, batch)]


def _close_together(centres: pd.DataFrame, count: int) -> list[pd.Index]:
    """The districts with these ``centres`` in so many batches, by halving the longer side."""
    if count == 1:
        return [centres.index]
    along = centres.sort_values((centres.max() - centres.min()).idxmax(), kind="stable")
    half, split = count // 2, len(centres) * (count // 2) // count
    return _close_together(along[:split], half) + _close_together(along[split:], count - half)


def _ranks(group: Ints) -> Ints:
    """Each row's place among those of its group, from 0."""
    sizes, ranks = np.bincount(group), np.empty(len(group), dtype=int)
    order = np.argsort(group.astype(np.min_scalar_type(len(sizes))), kind="stable")  # a radix sort
    ranks[order] = np.arange(len(group)) - np.repeat(sizes.cumsum() - sizes, sizes)
    return ranks
