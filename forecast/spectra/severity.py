"""The leaf blast disease index and its grades (leaf blast, eq. 1 and Table 1)."""

import numpy as np

from forecast.arrays import Floats, ratio

HIGHEST_LEVEL = 5


def disease_index(leaves: Floats) -> Floats:
    """From 0 to 100. Column k of ``leaves`` counts a site's leaves at level k, up to the highest.

    The printed equation gives 0 to 1, but the grades are in percent.
    """
    levels = np.arange(leaves.shape[1])
    return 100 * ratio(leaves @ levels, leaves.sum(axis=1) * levels[-1])


def grade(index: float) -> str:
    """The paper leaves out an index of exactly 10, and any from 30 up. Both count as severe."""
    if np.isnan(index):
        return ""
    return "asymptomatic" if index == 0 else "mild" if index < 10 else "severe"
