"""A recipe's plan, and its fit, which classifies spectra and declines those it cannot judge."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.utils.validation import has_fit_parameter

from forecast.arrays import Bools, Floats, Ints
from forecast.errors import InputError
from forecast.learning.labelled import Labelled
from forecast.learning.logistic import standardise
from forecast.spectra.classifiers import build
from forecast.spectra.indices import NARROWBAND, index_values
from forecast.spectra.preprocess import TRIMS, preprocess
from forecast.spectra.reflectance import plausible
from forecast.spectra.separability import DesignedIndex
from forecast.spectra.spectra import Spectra, describe, wavelength_name

NO_ANSWER = -1
DESIGNED = "designed index"
_BATCH = 5000  # bounds the kernel matrix


@dataclass(frozen=True)
class Plan:
    """``bands`` are wavelengths after ``steps``; None is all of them.

    Indices are defined on reflectance, so of the steps they see only trimming and smoothing.
    ``seconds`` are none or two other plans, which overrule this one where they agree.
    ``skipped`` says what was ruled out, and ``trail`` what each stage of selection kept.
    """

    recipe: str
    steps: tuple[str, ...]
    bands: tuple[float, ...] | None = None
    indices: tuple[str, ...] = ()
    designed: DesignedIndex | None = None
    classifier: str = "svm"
    settings: Mapping[str, float] = field(default_factory=dict)
    seed: int = 0
    seconds: tuple["Plan", ...] = ()
    skipped: tuple[str, ...] = ()
    trail: Mapping[str, str] = field(default_factory=dict)

    def features(self, spectra: Spectra) -> Floats:
        columns = []
        if self.bands != ():
            changed = preprocess(spectra, self.steps)
            columns.append(changed.values if self.bands is None else changed.at(self.bands))
        if self.indices or self.designed:
            reflectance = as_reflectance(spectra, self.steps)
            found, _ = index_values(reflectance, (NARROWBAND[name] for name in self.indices))
            columns += [found[name] for name in self.indices]
            columns += [self.designed(reflectance)] if self.designed else []
        return np.column_stack(columns)

    @property
    def feature_names(self) -> list[str]:
        """Empty for a plan that uses the whole spectrum."""
        bands = [f"{wavelength_name(nm)} nm" for nm in self.bands or ()]
        return [*bands, *self.indices, *[DESIGNED] * bool(self.designed)]

    def fit(self, samples: Labelled[Spectra]) -> "Fitted":
        X = self.features(samples.X)
        known = np.isfinite(X).all(axis=1)
        X, samples = X[known], samples[known]
        model = build(self.classifier, self.settings, self.seed, len(X))
        grouped = {"groups": samples.groups} if has_fit_parameter(model, "groups") else {}
        classes, codes = np.unique(samples.y, return_inverse=True)
        seconds = [plan.fit(samples) for plan in self.seconds]
        return Fitted(self, classes, model.fit(X, codes, **grouped), seconds)


def as_reflectance(spectra: Spectra, steps: tuple[str, ...]) -> Spectra:
    return preprocess(spectra, [step for step in steps if step in (*TRIMS, "smooth")])


@dataclass(frozen=True)
class Fitted:
    plan: Plan
    classes: Ints
    model: Any
    seconds: list["Fitted"]

    def predict(self, spectra: Spectra) -> Ints:
        """Class codes; ``NO_ANSWER`` where a feature is undefined."""
        X = self.plan.features(spectra)
        codes, known = np.full(len(X), NO_ANSWER), np.flatnonzero(np.isfinite(X).all(axis=1))
        for rows in np.split(known, range(_BATCH, len(known), _BATCH)) if len(known) else ():
            codes[rows] = self.classes[self.model.predict(X[rows])]
        if self.seconds:
            second = self.seconds[0].predict(spectra)
            disputed = np.flatnonzero((second != codes) & (second != NO_ANSWER))
            if len(disputed):
                upheld = disputed[self.seconds[1].predict(spectra[disputed]) == second[disputed]]
                codes[upheld] = second[upheld]
        return codes


UNFAMILIAR = -2
REASONS = {NO_ANSWER: "missing or impossible values", UNFAMILIAR: "unlike the training spectra"}


class _TrainingRange:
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

    def __init__(self, plan: Plan, samples: Labelled[Spectra]) -> None:
        trimmed = preprocess(samples.X, [step for step in plan.steps if step in TRIMS])
        self.plan, self.nm = plan, trimmed.nm
        self._fitted = plan.fit(replace(samples, X=trimmed))
        self._spectra = _TrainingRange(trimmed.values, samples.y)
        X = np.nan_to_num(plan.features(trimmed))
        self._features = _TrainingRange(X, samples.y, standardise(X)[1])

    def require(self, nm: Floats) -> None:
        """These wavelengths must span the model's, and not be much coarser."""
        offered = Spectra(nm, np.empty((0, len(nm))))
        if not (covered := offered.covers(self.nm)).all():
            raise InputError(
                f"The model needs {describe(self.nm)}, and these spectra lack "
                f"{describe(self.nm[~covered])}. Fit a model on the wavelengths that both have."
            )
        used = offered.between(self.nm[0] - 1, self.nm[-1] + 1).nm
        if 2 * len(used) < len(self.nm):
            raise InputError(
                f"The model was fitted on {len(self.nm)} bands where these spectra have "
                f"{len(used)}. Resample the training spectra to this sensor, and fit again."
            )

    def predict(self, spectra: Spectra) -> Ints:
        """Class codes, or a key of ``REASONS``."""
        spectra = Spectra(self.nm, plausible(spectra).bridged().at(self.nm))
        codes = np.where(np.isfinite(spectra.values).all(axis=1), UNFAMILIAR, NO_ANSWER)
        if len(rows := np.flatnonzero(self._spectra.holds(spectra.values))):
            rows = rows[self._features.holds(self.plan.features(spectra[rows]))]
        if len(rows):
            codes[rows] = self._fitted.predict(spectra[rows])
        return codes
