"""What is measured on a chip: reflectance of shape (bands, rows, columns), NaN outside the plot."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from forecast.arrays import Bools, Floats
from forecast.indices.broadband import BROADBAND
from forecast.indices.index import Index, computable
from forecast.plots.texture import ANGLES, DISTANCES, MOST_LEVELS, PROPERTIES, grey_levels, textures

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
