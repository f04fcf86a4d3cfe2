"""Scores of predicted classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from forecast.arrays import Floats, Ints, ratio


@dataclass(frozen=True)
class Confusion:
    """Rows of ``counts`` are the reference, columns the prediction. Undefined scores are NaN."""

    classes: tuple[Any, ...]
    counts: Ints

    @classmethod
    def of(cls, reference: ArrayLike, predicted: ArrayLike) -> "Confusion":
        classes, coded = np.unique(np.array([reference, predicted]), return_inverse=True)
        counts = np.bincount(coded[0] * len(classes) + coded[1], minlength=len(classes) ** 2)
        return cls(tuple(classes.tolist()), counts.reshape(len(classes), len(classes)))

    @property
    def accuracy(self) -> float:
        return float(ratio(np.trace(self.counts), self.counts.sum()))

    @property
    def kappa(self) -> float:
        chance = ratio(self.counts.sum(axis=0) @ self.counts.sum(axis=1), self.counts.sum() ** 2)
        return float(ratio(self.accuracy - chance, 1 - chance))

    @property
    def producers_accuracy(self) -> Floats:
        """Recall, per class."""
        return ratio(np.diag(self.counts), self.counts.sum(axis=1))

    @property
    def users_accuracy(self) -> Floats:
        """Precision, per class."""
        return ratio(np.diag(self.counts), self.counts.sum(axis=0))

    @property
    def f1(self) -> Floats:
        return ratio(2 * np.diag(self.counts), self.counts.sum(axis=0) + self.counts.sum(axis=1))

    @property
    def specificity(self) -> Floats:
        others = self.counts.sum() - self.counts.sum(axis=1)
        return 1 - ratio(self.counts.sum(axis=0) - np.diag(self.counts), others)
