"""Vegetation indices of spectra."""

from collections.abc import Iterable

import numpy as np

from forecast.arrays import Bools, Floats
from forecast.indices.index import Index, computable
from forecast.indices.narrowband import CANOPY_NDVI
from forecast.spectra.preprocess import derivative
from forecast.spectra.spectra import RuledOutError, Spectra

LEAST_NDVI = 0.3
"""Below this, a pixel is soil or water."""


def index_values(spectra: Spectra, indices: Iterable[Index]) -> tuple[dict[str, Floats], list[str]]:
    """Each index that the wavelengths give, and the names of those that they do not."""
    indices = list(indices)
    found = {band: _band(spectra, band) for index in indices for band in index.bands}
    bands = {name: values for name, values in found.items() if values is not None}
    possible, skipped = computable(indices, bands)
    return {index.name: index(bands) for index in possible}, skipped


def _band(spectra: Spectra, name: str) -> Floats | None:
    first, _, last = name[1:].partition("_")
    nm = np.arange(int(first), int(last or first) + 1)
    source = derivative(spectra) if name.startswith("d") else spectra
    return source.at(nm).mean(axis=1) if source.covers(nm).all() else None


def canopy_ndvi(spectra: Spectra) -> Floats:
    """From the mean of the red (640–690 nm) and near-infrared (770–880 nm) bands."""
    red, nir = spectra.between(640, 690).values, spectra.between(770, 880).values
    if not (red.shape[1] and nir.shape[1]):
        raise RuledOutError(
            "Masking soil and water needs a band in 640–690 nm and one in 770–880 nm. "
            "To do without the mask, set --min-ndvi -1."
        )
    return CANOPY_NDVI({"r800": nir.mean(axis=1), "r670": red.mean(axis=1)})


def bare(spectra: Spectra, least_ndvi: float) -> Bools:
    """Which spectra are of soil or water."""
    return canopy_ndvi(spectra) < least_ndvi if least_ndvi > -1 else np.zeros(len(spectra), bool)
