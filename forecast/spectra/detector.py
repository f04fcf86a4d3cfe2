"""A fitted plan that takes spectra from any source, and declines those it cannot judge."""

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from forecast.arrays import Floats, Ints
from forecast.errors import InputError
from forecast.spectra.plan import NO_ANSWER, Plan
from forecast.spectra.preprocess import TRIMS, preprocess
from forecast.spectra.reflectance import plausible
from forecast.spectra.samples import Samples
from forecast.spectra.spectra import Spectra, describe

UNFAMILIAR = -2
REASONS = {NO_ANSWER: "missing or impossible values", UNFAMILIAR: "unlike the training spectra"}


class _Reach:
    """Twice the distance from the nearest class mean within which 99% of the training rows lie."""

    def __init__(self, X: Floats, y: Ints) -> None:
        self.centres = np.array([X[y == code].mean(axis=0) for code in np.unique(y)])
        self.limit = 2 * np.quantile(self.distance(X), 0.99)

    def distance(self, X: Floats) -> Floats:
        return np.asarray(cdist(X, self.centres).min(axis=1))


class Detector:
    def __init__(self, plan: Plan, samples: Samples) -> None:
        trimmed = preprocess(samples.spectra, [step for step in plan.steps if step in TRIMS])
        self.plan, self.nm = plan, trimmed.nm
        self._fitted = plan.fit(replace(samples, spectra=trimmed))
        self._reach = _Reach(trimmed.values, samples.y)

    def require(self, nm: Floats) -> None:
        """These wavelengths must span the model's, and not be much coarser."""
        offered = Spectra(nm, np.empty((0, len(nm))))
        if not (covered := offered.covers(self.nm)).all():
            raise InputError(
                f"The model needs {describe(self.nm)}, and these spectra lack "
                f"{describe(self.nm[~covered])}. Fit a model on the wavelengths that both have, "
                "with --range."
            )
        used = offered.between(self.nm[0] - 1, self.nm[-1] + 1).nm
        if 2 * len(used) < len(self.nm):
            raise InputError(
                f"The model was fitted on {len(self.nm)} bands where these spectra have "
                f"{len(used)}. Resample the training spectra to this sensor with "
                "`spectra convert --sensor`, and fit again."
            )

    def predict(self, spectra: Spectra) -> Ints:
        """Class codes, or a key of ``REASONS``."""
        spectra = Spectra(self.nm, plausible(spectra).bridged().at(self.nm))
        codes = np.where(np.isfinite(spectra.values).all(axis=1), UNFAMILIAR, NO_ANSWER)
        if (familiar := self._reach.distance(spectra.values) <= self._reach.limit).any():
            codes[familiar] = self._fitted.predict(spectra.rows(familiar))
        return codes
