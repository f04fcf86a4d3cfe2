"""Choice of factors by L1 logistic regression and Fisher score."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from forecast.arrays import Bools, Floats
from forecast.models.columns import fisher_score, standardise
from forecast.models.logistic import lasso

_ROWS_PER_FACTOR = 10
_COPY = 0.999  # the correlation at which one factor only repeats another


class L1FisherSelector(SelectorMixin, BaseEstimator):
    """Relax an L1 penalty until enough factors enter, then keep those best by Fisher score.

    Keeps at most ``max_factors``, and no more than one per ten rows, but always one.
    """

    def __init__(self, *, max_factors: int = 8) -> None:
        self.max_factors = max_factors

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        table, labels = validate_data(self, X, y, dtype=np.float64)
        mean, spread = standardise(table)
        scaled, labels = (table - mean) / spread, np.unique(labels, return_inverse=True)[1]
        wanted = int(np.clip(len(table) // _ROWS_PER_FACTOR, 1, self.max_factors))
        self.scores_ = fisher_score(scaled, labels)
        entered = _entering(scaled, labels == labels.max(), wanted)
        kept: list[int] = []
        for column in np.argsort(-self.scores_, kind="stable"):
            if entered[column] and len(kept) < wanted:
                likeness = np.abs(scaled[:, column] @ scaled[:, kept]) / len(table)
                kept += [column] * bool((likeness < _COPY).all())
        self.support_ = np.isin(np.arange(table.shape[1]), kept or [self.scores_.argmax()])
        return self

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _entering(scaled: Floats, y: Bools, wanted: int) -> Bools:
    entered = np.zeros(scaled.shape[1], dtype=bool)
    steepest = np.abs(scaled.T @ (y - y.mean())).max()  # a penalty above this admits nothing
    if steepest < 1e-9:
        return entered
    for relaxed in np.geomspace(1.5, 20, 8):
        entered = lasso(scaled, y, relaxed / steepest)[1:] != 0
        if entered.sum() >= wanted:
            break
    return entered
