"""Canopy indices through time at some locations."""

from collections.abc import Mapping
from dataclasses import dataclass

from forecast.arrays import Bools, Floats, Ints
from forecast.indices.canopy import CANOPY_INDICES, cover_from_ndvi
from forecast.indices.index import computable

INDEX_NAMES = tuple(index.name for index in CANOPY_INDICES)


@dataclass(frozen=True)
class Canopy:
    """``days`` are the day numbers, ascending, on which any location was clear.

    Each index is (days, locations): NaN under cloud, or where the sensor lacks its bands.
    ``coarse`` marks the values from MODIS, whose pixels mix the crop with its surroundings.
    """

    days: Ints
    indices: dict[str, Floats]
    coarse: Bools


def indices_of(bands: Mapping[str, Floats]) -> dict[str, Floats]:
    """The indices that these bands allow. A product's own ``ndvi`` counts as a band."""
    values = {index.name: index(bands) for index in computable(CANOPY_INDICES, bands)[0]}
    if "ndvi" in bands:
        values |= {"ndvi": bands["ndvi"], "fvc": cover_from_ndvi(bands["ndvi"])}
    return values
