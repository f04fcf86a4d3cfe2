"""A fitted plan that takes spectra from any source, and declines those it cannot judge."""

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from forecast.arrays import Bools, Floats, Ints
from forecast.errors import InputError
from forecast.models.columns import standardise
from forecast.spectra.plan import NO_ANSWER, Plan
from forecast.spectra.preprocess import TRIMS, preprocess
from forecast.spectra.reflectance import plausible
from forecast.spectra.samples import Samples
from forecast.spectra.spectra import Spectra, describe

UNFAMILIAR = -2
REASONS = {NO_ANSWER: "missing or impossible values", UNFAMILIAR: "unlike the training spectra"}


class _Reach:
    """Twice the distance from the nearest class mean within which 99% of the training rows lie."""

    def __init__(self, X: Floats, y: Ints, spread: Floats | float = 1) -> None:
        self._spread = spread
        self._centres = np.array([X[y == code].mean(axis=0) for code in np.unique(y)]) / spread
        self._limit = 2 * np.quantile(self._distance(X), 0.99)

    def _distance(self, X: Floats) -> Floats:
        return np.asarray(cdist(X / self._spread, self._centres).min(axis=1))

    def holds(self, X: Floats) -> Bools:
        return np.asarray(self._distance(X) <= self._limit)


class Detector:
    """A classifier gives a class for anything: soil, a panel, noise. So a spectrum is judged only
    if both its reflectance and its features are within reach of the training spectra's."""

    def __init__(self, plan: Plan, samples: Samples) -> None:
        trimmed = preprocess(samples.spectra, [step for step in plan.steps if step in TRIMS])
        self.plan, self.nm = plan, trimmed.nm
        self._fitted = plan.fit(replace(samples, spectra=trimmed))
        self._spectra = _Reach(trimmed.values, samples.y)
        X = np.nan_to_num(plan.features(trimmed))
        self._features = _Reach(X, samples.y, standardise(X)[1])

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
        if len(rows := np.flatnonzero(self._spectra.holds(spectra.values))):
            rows = rows[self._features.holds(self.plan.features(spectra.rows(rows)))]
        if len(rows):
            codes[rows] = self._fitted.predict(spectra.rows(rows))
        return codes
