"""The canopy indices of the head blight forecast, on Sentinel-2's bands."""

import numpy as np

from forecast.arrays import Floats
from forecast.indices.common import DVI, MCARI, NDVI, TVI
from forecast.indices.index import Index

BARE_NDVI, FULL_NDVI = 0.15, 0.90


def cover_from_ndvi(ndvi: Floats) -> Floats:
    """The share of ground under green canopy, from 0 to 1.

    The end points are fixed rather than taken from each image, so that seasons compare.
    """
    return np.clip((ndvi - BARE_NDVI) / (FULL_NDVI - BARE_NDVI), 0, 1)


FVC = Index(
    "fvc", lambda nir, red: cover_from_ndvi(NDVI.formula(nir, red)), "Gutman and Ignatov 1998"
)
PSRI = Index(
    "psri", lambda red, blue, red_edge_2: (red - blue) / red_edge_2, "Merzlyak et al. 1999"
)
REHBI = Index(
    "rehbi",
    lambda nir, red_edge_3, red: ((842 - 665) * (red_edge_3 - red) - (783 - 665) * (nir - red)) / 2,
    "formula unconfirmed",
)
"""The red-edge head blight index: the area of the triangle that the spectrum makes at 665, 783
and 842 nm. UNCONFIRMED: the forecast's paper does not print it, and no source was checked."""

CANOPY_INDICES = (NDVI, FVC, PSRI, REHBI, MCARI, DVI, TVI)
