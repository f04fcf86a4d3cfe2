"""A stress model: everything needed to fit its detector again, and to say how good it is."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.stats import binomtest
from sklearn.metrics import pairwise_distances_argmin_min

from forecast.arrays import Bools, Floats, Ints
from forecast.spectra.detector import Detector
from forecast.spectra.plan import Plan
from forecast.spectra.samples import Samples
from forecast.spectra.spectra import Spectra


@dataclass(frozen=True)
class YearCorrection:
    """The columns of years and references, and each year's healthy mean. The first is the base."""

    year: str
    reference: str
    healthy: Mapping[str, Floats] = field(default_factory=dict)

    @property
    def base(self) -> Floats:
        return next(iter(self.healthy.values()))


@dataclass(frozen=True)
class StressModel:
    """``held_out`` is each sample's class as predicted by the fold that left it out."""

    label: str
    classes: tuple[str, ...]
    samples: Samples
    plan: Plan
    held_out: Ints
    years: YearCorrection | None = None

    @cached_property
    def detector(self) -> Detector:
        return Detector(self.plan, self.samples)

    def probe(self) -> Ints:
        """Predictions that tell whether two fits agree. They are made on blends of training
        spectra, since any forest gets the spectra themselves right."""
        spectra = self.samples.spectra
        a, b = np.random.RandomState(0).randint(len(spectra), size=(2, 500))  # a frozen stream
        blends = 0.7 * spectra.values[a] + 0.3 * spectra.values[b]
        return self.detector.predict(Spectra(spectra.nm, blends))

    def trained_on(self, spectra: Spectra) -> Bools:
        """Which of these spectra, on the model's bands, are among its samples."""
        known = self.samples.spectra.values
        return np.asarray(
            pairwise_distances_argmin_min(np.nan_to_num(spectra.values), known)[1] < 1e-5
        )

    @property
    def cautions(self) -> list[str]:
        return cautions(self.samples.y, self.held_out, self.classes)


def cautions(y: Ints, predicted: Ints, classes: tuple[str, ...]) -> list[str]:
    """What someone must know before acting on a model that scored so."""
    right, counts = predicted == y, np.bincount(y)
    found = []
    guess = counts.max() / len(y)
    if guess < 1 and binomtest(right.sum(), len(y), guess, "greater").pvalue > 0.05:
        found.append(
            f"No skill was shown: {right.mean():.0%} right is not clearly better than the "
            f"{guess:.0%} from always answering {classes[counts.argmax()]!r}. Do not act on it."
        )
    for code in np.flatnonzero(counts):
        if (recall := right[y == code].mean()) < 0.5:
            found.append(f"The model misses most {classes[code]!r} spectra: it found {recall:.0%}.")
    return found
