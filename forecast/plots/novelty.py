"""Recognise plots unlike any that a model learnt from, on which its answer would be a guess."""

import numpy as np

from forecast.arrays import Bools, Floats

_LIGHT, _NOISE = 0.1, 0.03  # ordinary changes of all bands together, and of one band alone
_LEAST_LIMIT = 4.0
_FAR = 1.5
_LEAST_BATCH = 5


def unfamiliar(known: Floats, new: Floats) -> Bools:
    """Both tables hold the plots' mean reflectance, one column a band.

    Distance is Mahalanobis's, on logarithms. A plot is unfamiliar when it lies half as far out
    again as the farthest known one. All are when most lie beyond nearly every known plot, which
    is what another scale, camera, crop or growth stage looks like.
    """
    known, new = (np.log(np.maximum(table, 0) + 0.005) for table in (known, new))
    covariance = np.cov(known, rowvar=False) + _LIGHT**2 + _NOISE**2 * np.eye(known.shape[1])

    def distance(table: Floats) -> Floats:
        offset = table - known.mean(axis=0)
        return np.asarray(np.sqrt((offset * np.linalg.solve(covariance, offset.T).T).sum(axis=1)))

    usual, found = distance(known), distance(new)
    edge = max(float(np.quantile(usual, 0.99)), _LEAST_LIMIT)
    if len(new) >= _LEAST_BATCH and np.median(found) > edge:
        return np.ones(len(new), dtype=bool)
    return np.asarray(found > _FAR * max(usual.max(), _LEAST_LIMIT))
