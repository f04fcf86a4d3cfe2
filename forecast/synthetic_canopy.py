"""The invented region's crop as a satellite would see it."""

import numpy as np
from scipy.special import expit

from forecast.arrays import Floats

BANDS = ("blue", "green", "red", "red_edge", "red_edge_2", "red_edge_3", "nir")
_SOIL = np.array([0.06, 0.09, 0.12, 0.14, 0.16, 0.17, 0.18])
_LEAF = np.array([0.025, 0.055, 0.025, 0.09, 0.33, 0.44, 0.47])


def _patches(seed: list[int], lat: Floats, lon: Floats, size: float) -> Floats:
    """A smooth pattern from −1 to 1, with patches of about ``size`` degrees."""
    waves = np.random.default_rng(seed).normal(size=(8, 3))
    total = sum(np.sin((a * lat + b * lon) / size + 9 * c) for a, b, c in waves)
    return np.asarray(np.tanh(total / 2.5))


def density(year: int, lat: Floats, lon: Floats) -> Floats:
    """How thick the crop is, from −1 to 1. A thick one stays wet for longer."""
    return _patches([year, 0], lat, lon, 0.07)


def reflectance(year: int, days_since_sowing: int, lat: Floats, lon: Floats) -> Floats:
    """``BANDS`` along the first axis; NaN under cloud."""
    age = days_since_sowing - 8 * _patches([year, 1], lat, lon, 0.15)
    cover = expit((age - 32) / 6) * (0.78 + 0.18 * density(year, lat, lon))
    values = _SOIL[:, None, None] + np.multiply.outer(_LEAF - _SOIL, cover)
    cloud = _patches([year, 2, days_since_sowing], lat, lon, 0.12) > 0.45
    return np.where(cloud, np.nan, values)
