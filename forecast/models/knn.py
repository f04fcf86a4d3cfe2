"""The paper's logistic-weighted nearest neighbours, and the whole procedure around them."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from scipy.spatial.distance import cdist
from scipy.special import expit, logit

from forecast.arrays import Floats, Ints
from forecast.models.binary import BinaryClassifier, standardise
from forecast.models.folds import folds
from forecast.models.selection import L1FisherSelector
from forecast.models.weights import relative_weights

_DISTANCES_AT_ONCE = 1_000_000


class WeightedKNN(BinaryClassifier):
    """Vote shares of the k nearest rows, by the paper's equation 8 on standardised factors.

    Every row tied for k-th place votes, so the order of the rows never matters. With
    ``weighted=False`` this is plain KNN.
    """

    def __init__(self, *, k: int = 5, weighted: bool = True) -> None:
        self.k = k
        self.weighted = weighted

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        table, self.labels_ = self._checked(X, y)
        self.weights_ = np.full(table.shape[1], 1 / table.shape[1])
        if self.weighted:
            self.weights_ = relative_weights(table, self.labels_)[0]
        self.mean_, spread = standardise(table)
        self.scale_ = np.sqrt(self.weights_) / spread
        self.rows_ = (table - self.mean_) * self.scale_
        return self

    def votes(self, X: Floats, ks: Sequence[int]) -> Floats:
        """The second class's share of the vote, as (ks, rows)."""
        places = [min(k, len(self.rows_)) - 1 for k in ks]
        shares = np.empty((len(ks), len(X)))
        step = max(_DISTANCES_AT_ONCE // len(self.rows_), 1)
        for start in range(0, len(X), step):
            rows = slice(start, start + step)
            distance = cdist((X[rows] - self.mean_) * self.scale_, self.rows_, "sqeuclidean")
            for which, reach in enumerate(np.sort(distance, axis=1)[:, places].T):
                near = distance <= reach[:, None] + 1e-9
                shares[which, rows] = near[:, self.labels_ == 1].sum(axis=1) / near.sum(axis=1)
        return shares

    def _chance(self, X: Floats) -> Floats:
        return np.asarray(self.votes(X, [self.k])[0])


class LogisticKNN(BinaryClassifier):
    """Select factors, weight them, choose k, and calibrate the vote into a probability.

    Both k and the calibration come from held-out votes, with selection and weighting redone in
    each fold. Pass ``groups`` to ``fit`` so that the folds hold out whole seasons.
    """

    def __init__(
        self,
        *,
        max_factors: int = 8,
        ks: tuple[int, ...] = (3, 5, 7, 11, 15, 21, 31),
        weighted: bool = True,
        n_folds: int = 10,
    ) -> None:
        self.max_factors = max_factors
        self.ks = ks
        self.weighted = weighted
        self.n_folds = n_folds

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        table, labels = self._checked(X, y)
        ks = [k for k in self.ks if k <= len(table) / 2] or [min(self.ks)]
        votes = np.full((len(ks), len(table)), np.nan)
        for train, test in folds(labels, groups, self.n_folds):
            columns, knn = self._fit_once(table[train], labels[train])
            votes[:, test] = knn.votes(table[np.ix_(test, columns)], ks)
        held = np.isfinite(votes[0])
        best = int(((votes[:, held] - labels[held]) ** 2).sum(axis=1).argmin())
        self.columns_, knn = self._fit_once(table, labels)
        self.knn_ = knn.set_params(k=ks[best])
        self.calibration_ = fit_calibration(votes[best, held], labels[held], labels.mean())
        return self

    def _fit_once(self, X: Floats, y: Ints) -> tuple[Ints, WeightedKNN]:
        columns = L1FisherSelector(max_factors=self.max_factors).fit(X, y).get_support(indices=True)
        return columns, WeightedKNN(weighted=self.weighted).fit(X[:, columns], y)

    def _chance(self, X: Floats) -> Floats:
        return calibrated(self.knn_.votes(X[:, self.columns_], [self.knn_.k])[0], self.calibration_)


def fit_calibration(votes: Floats, y: Ints, base_rate: float) -> tuple[float, float]:
    """Platt's sigmoid, as (intercept, slope). Votes with no skill give about the base rate.

    The slope cannot be negative, and Platt's softened labels keep it finite.
    """
    if len(np.unique(y)) < 2:
        return float(logit(base_rate)), 0.0
    events = y.sum()
    target = np.where(y == 1, (events + 1) / (events + 2), 1 / (len(y) - events + 2))

    def loss(line: Floats) -> float:
        score = line[0] + line[1] * votes
        return float(np.sum(np.logaddexp(0, score) - target * score))

    intercept, slope = minimize(loss, [logit(base_rate), 0], bounds=[(None, None), (0, None)]).x
    return float(intercept), float(slope)


def calibrated(votes: Floats, calibration: tuple[float, float]) -> Floats:
    return np.asarray(expit(calibration[0] + calibration[1] * votes))
