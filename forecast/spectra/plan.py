"""What a recipe decided, as plain data from which the classifier can be fitted again."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.utils.validation import has_fit_parameter

from forecast.arrays import Floats, Ints
from forecast.indices.narrowband import NARROWBAND
from forecast.spectra.features import index_values
from forecast.spectra.preprocess import TRIMS, preprocess
from forecast.spectra.rbvi import DesignedIndex
from forecast.spectra.samples import Samples
from forecast.spectra.spectra import Spectra, wavelength_name
from forecast.spectra.tuning import build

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

    def fit(self, samples: Samples) -> "Fitted":
        X = self.features(samples.spectra)
        known = np.isfinite(X).all(axis=1)
        X, samples = X[known], samples.rows(known)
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
                upheld = disputed[
                    self.seconds[1].predict(spectra.rows(disputed)) == second[disputed]
                ]
                codes[upheld] = second[upheld]
        return codes
