"""What is measured on a chip: reflectance of shape (bands, rows, columns), NaN outside the plot.

Textures come from grey-level co-occurrence matrices (Haralick et al. 1973). These are symmetric and
normalised, and offsets are scikit-image's: so many pixels along the angle, rows counted downwards.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product

import numpy as np

from forecast.arrays import Bools, Floats, Ints, ratio
from forecast.canopy.indices import Index, computable
from forecast.plots.indices import BROADBAND

PROPERTIES = ("contrast", "dissimilarity", "homogeneity", "asm", "energy", "correlation")
DISTANCES = (1, 3, 5)
ANGLES = (0, 45, 90, 135)
MOST_LEVELS = 256

_OFFSETS = [
    (round(distance * np.sin(angle)), round(distance * np.cos(angle)))
    for distance in DISTANCES
    for angle in np.radians(ANGLES)
]
_MARGIN = max(DISTANCES)


def grey_levels(reflectance: Floats, levels: int) -> Ints:
    """Equal steps of reflectance from 0 to 1, whatever the plot, band or flight. NaN gives 0."""
    return np.asarray(np.fmin(np.fmax(reflectance * levels, 0), levels - 1).astype(np.uint8))


def textures(grey: Ints, inside: Bools) -> Floats:
    """Shape (properties, distances, angles), from the pairs whose two pixels are both inside.

    An offset with no such pair gives NaN. A flat image has correlation 1.
    """
    # No property changes when all levels shift, so the matrix need only span those in use.
    used = grey[inside]
    lowest = int(used.min())
    span = min(-(-(int(used.max()) - lowest + 1) // 16) * 16, MOST_LEVELS)
    # A margin of outside pixels turns each offset into one shift of the flattened image.
    # Outside pixels hold `span`, which puts their pairs in a last row that is never read.
    height, width = grey.shape
    padded = np.full((height + _MARGIN + 1, width + _MARGIN), span, dtype=np.uint16)
    np.subtract(grey, np.uint16(lowest), out=padded[:height, :width], where=inside)
    level, size = padded.ravel(), height * padded.shape[1]

    # Only the lower triangle is counted: a pair's row is its higher level, its column the lower.
    starts, weights = _triangle(span)
    start, cell = starts.take(level), np.empty(size, dtype=np.intp)
    counts = np.empty((len(_OFFSETS), len(weights)))
    for row, (down, across) in zip(counts, _OFFSETS, strict=True):
        shift = down * padded.shape[1] + across
        cell[:] = np.maximum(start[:size], start[shift:][:size]) + np.minimum(
            level[:size], level[shift:][:size]
        )
        row[:] = np.bincount(cell, minlength=len(row))[: len(row)]

    total, *sums = (counts @ weights).T
    contrast, dissimilarity, homogeneity, mean, square = ratio(np.array(sums), total)
    diagonal = counts[:, starts[1:] - 1]  # any other count is shared between two cells
    asm = ratio(np.vecdot(counts, counts) + np.vecdot(diagonal, diagonal), 2 * total**2)
    variance = square - mean**2
    correlation = 1 - contrast / (2 * np.where(variance < 1e-9, np.inf, variance))
    found = [contrast, dissimilarity, homogeneity, asm, np.sqrt(asm), correlation]
    return np.reshape(found, (len(PROPERTIES), len(DISTANCES), len(ANGLES)))


@cache
def _triangle(span: int) -> tuple[Ints, Floats]:
    """Where each row of a lower triangle starts, and what a count in each cell adds to the sums."""
    i, j = np.tril_indices(span)
    gap = i - j
    sums = [np.ones(len(i)), gap**2, gap, 1 / (1 + gap**2), (i + j) / 2, (i**2 + j**2) / 2]
    return np.arange(span + 1).cumsum().astype(np.uint16), np.column_stack(sums)


BANDS = ("blue", "green", "red", "red_edge", "nir")


@dataclass(frozen=True)
class FeatureSet:
    """The bands' means, their deviations, the indices and the textures, in that order."""

    bands: tuple[str, ...]
    levels: int = MOST_LEVELS

    @cached_property
    def indices(self) -> list[Index]:
        return computable(BROADBAND, self.bands)[0]

    @property
    def impossible_indices(self) -> list[str]:
        return computable(BROADBAND, self.bands)[1]

    @cached_property
    def names(self) -> list[str]:
        glcm = product(self.bands, PROPERTIES, DISTANCES, ANGLES)
        return [
            *self.bands,
            *(f"{band}_sd" for band in self.bands),
            *(index.name for index in self.indices),
            *(f"{band}_{name}_d{distance}_a{angle}" for band, name, distance, angle in glcm),
        ]

    @property
    def is_texture(self) -> Bools:
        return np.arange(len(self.names)) >= 2 * len(self.bands) + len(self.indices)

    def measure(self, chip: Floats) -> Floats:
        """Indices are those of the mean reflectance: by pixel, many have poles in soil or shade."""
        inside = np.asarray(np.isfinite(chip).all(axis=0))
        pixels = [band[inside] for band in chip]
        means = [band.mean(dtype=float) for band in pixels]
        named = dict(zip(self.bands, map(np.asarray, means), strict=True))
        return np.concatenate(
            [
                means,
                [band.std(dtype=float) for band in pixels],
                [index(named) for index in self.indices],
                *(textures(grey, inside).ravel() for grey in grey_levels(chip, self.levels)),
            ]
        )
