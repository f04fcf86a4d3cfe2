"""The paper's logistic-weighted nearest neighbours."""

from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from forecast.arrays import Floats
from forecast.models.binary import BinaryClassifier
from forecast.models.columns import standardise
from forecast.models.predictors import Neighbours
from forecast.models.weights import relative_weights


class WeightedKNN(BinaryClassifier):
    """Vote shares of the k nearest rows, by the paper's equation 8 on standardised factors.

    With ``weighted=False`` this is plain KNN. A vote share is not yet a probability:
    ``BestModel(force="logistic-knn")`` adds selection, the choice of k, and calibration.
    """

    def __init__(self, *, k: int = 5, weighted: bool = True) -> None:
        self.k = k
        self.weighted = weighted

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        table, labels = self._checked(X, y)
        self.weights_ = np.full(table.shape[1], 1 / table.shape[1])
        if self.weighted:
            self.weights_ = relative_weights(table, labels)[0]
        mean, spread = standardise(table)
        scale = np.sqrt(self.weights_) / spread
        self.neighbours_ = Neighbours(
            columns=np.arange(table.shape[1]),
            mean=mean,
            scale=scale,
            rows=(table - mean) * scale,
            labels=labels,
            k=self.k,
        )
        return self

    def _chance(self, X: Floats) -> Floats:
        return replace(self.neighbours_, k=self.k).score(X)
