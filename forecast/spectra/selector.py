"""What the feature selectors share."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from forecast.arrays import Bools, Floats, Ints


class Selector(SelectorMixin, BaseEstimator):
    """A scikit-learn step that keeps the columns ``chosen_``. Its folds keep ``groups`` whole."""

    def fit(self, X: ArrayLike, y: ArrayLike, groups: Ints | None = None) -> Self:
        features, labels = validate_data(self, X, y, dtype=np.float64)
        self.chosen_ = self._choose(features, np.unique(labels, return_inverse=True)[1], groups)
        return self

    def _choose(self, X: Floats, y: Ints, groups: Ints | None) -> Ints:
        raise NotImplementedError

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.chosen_)
