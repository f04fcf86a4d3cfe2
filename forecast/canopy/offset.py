"""The physical check behind Sentinel-2's radiometric offset.

Processing baseline 04.00 added 0.1 to every reflectance. Catalogues and users remove it or not,
and their metadata is sometimes wrong, so the pixels have the last word.
"""

import numpy as np

from forecast.arrays import Bools, Floats

OFFSET = 0.1
_FEWEST_PIXELS = 5


def offset_to_remove(visible: Floats, green_crop: Bools, declared: float | None) -> float | None:
    """0.1 or 0; None if neither the pixels nor the metadata can tell.

    ``visible`` is (bands, clear pixels), blue and red as stored. Nothing reflects less than 0, so
    values well under 0.1 cannot hold the offset. Green leaves reflect well under 0.1, so where the
    darkest of them do not, it is there. Bright bare ground proves nothing either way.
    """
    darkest = visible.min(axis=0)
    if (darkest < OFFSET - 0.015).mean() > 0.05:
        return 0.0
    leaves = darkest[green_crop]
    if len(leaves) >= _FEWEST_PIXELS and OFFSET <= np.quantile(leaves, 0.05) < 2 * OFFSET:
        return OFFSET
    return declared
