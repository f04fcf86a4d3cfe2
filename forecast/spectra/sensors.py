"""Spectra as another sensor would see them."""

from collections.abc import Sequence

import numpy as np

from forecast.arrays import Floats, ratio
from forecast.spectra.spectra import RuledOutError, Spectra

_COVERED = 0.95


def gaussian_responses(centres_nm: Floats, fwhm_nm: Floats) -> Spectra:
    nm = np.arange(200.0, 2601.0)
    return Spectra(nm, 0.5 ** ((2 * (nm - centres_nm[:, None]) / fwhm_nm[:, None]) ** 2))


def resample(
    spectra: Spectra, responses: Spectra, names: Sequence[str]
) -> tuple[Spectra, list[str]]:
    """Response-weighted means at each band's centre, and the names of the bands left out.

    ``responses`` has a row for each band. A band needs values under 95% of its response.
    """
    weights = np.nan_to_num(responses.values).clip(min=0) * np.gradient(responses.nm)
    weights = ratio(weights, weights.sum(axis=1, keepdims=True))
    values = spectra.at(responses.nm)
    covered = np.isfinite(values) @ weights.T
    means = ratio(np.nan_to_num(values) @ weights.T, np.where(covered >= _COVERED, covered, 0))
    core = weights * (responses.values >= np.nanmax(responses.values, axis=1, keepdims=True) / 2)
    centres = ratio(core @ responses.nm, core.sum(axis=1)).round(1)
    kept = [band for band in np.argsort(centres) if np.isfinite(means[:, band]).any()]
    if not kept:
        raise RuledOutError("The spectra cover none of the sensor's bands.")
    left_out = [name for band, name in enumerate(names) if band not in kept]
    return Spectra(centres, means).bands(kept), left_out
