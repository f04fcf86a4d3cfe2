"""From spectra as read to a complete matrix that can be learned from."""

import numpy as np

from forecast.arrays import Bools
from forecast.errors import InputError
from forecast.spectra.preprocess import in_water_bands
from forecast.spectra.reflectance import plausible
from forecast.spectra.spectra import Spectra, describe

_TOLERATED = 0.05


def clean(spectra: Spectra) -> tuple[Spectra, Bools, list[str]]:
    """The spectra without their bad bands, which rows are complete, and what was done.

    A band goes if it is constant, or missing or impossible in over 5% of the spectra. Spikes in
    the water bands mark field spectra, and then all those bands go: the next ones will spike
    elsewhere in them.
    """
    measured, spectra = np.isfinite(spectra.values), plausible(spectra)
    missing = np.isnan(spectra.values)
    if not (lit := missing.mean(axis=1) < 1).any():
        raise InputError("No spectrum has any reflectance between 0 and 1.")
    values, water = spectra.values[lit], in_water_bands(spectra.nm)
    constant = np.fmax.reduce(values) == np.fmin.reduce(values)
    bad = constant | (missing[lit].mean(axis=0) > _TOLERATED)
    if (missing & measured)[lit][:, water & (spectra.nm > 1000)].any(axis=1).mean() > _TOLERATED:
        bad |= water
    if (~bad).sum() < 3:
        raise InputError("Fewer than three bands vary and have values in nearly every spectrum.")
    kept = spectra.bands(~bad).bridged()
    complete = np.asarray(np.isfinite(kept.values).all(axis=1))
    notes = []
    if bad.any():
        notes.append(
            f"{bad.sum()} empty, constant or noisy bands went, leaving {describe(kept.nm)}."
        )
    if not complete.all():
        notes.append(f"Spectra left out as empty or incomplete: {(~complete).sum()}.")
    return kept, complete, notes
