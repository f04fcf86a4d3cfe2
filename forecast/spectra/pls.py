"""Partial least squares discriminant analysis, for every number of components in one pass.

scikit-learn's PLS refits for each number, which makes CARS and nested folds too slow.
"""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import cholesky, solve_triangular
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from forecast.arrays import Floats, Ints
from forecast.models.columns import standardise
from forecast.models.folds import Fold


def pls(X: Floats, y: Ints, components: int) -> tuple[Floats, Floats]:
    """Rotations (features, components) and class loadings (classes, components) of centred ``X``.

    Dayal & MacGregor's (1997) kernel algorithm. It stops early once ``X`` has no more to give.
    """
    members = y[:, None] == np.unique(y)
    cross = X.T @ (members - members.mean(axis=0))
    rotations, loadings = np.zeros((2, X.shape[1], components))
    class_loadings, start = np.zeros((members.shape[1], components)), np.linalg.norm(cross)
    count = 0
    while count < min(components, len(X) - 1) and np.linalg.norm(cross) > 1e-9 * (start + 1):
        weight = cross @ np.linalg.eigh(cross.T @ cross)[1][:, -1]
        rotation = weight - rotations @ (loadings.T @ weight)
        rotation /= np.linalg.norm(X @ rotation)
        rotations[:, count], loadings[:, count] = rotation, X.T @ (X @ rotation)
        class_loadings[:, count] = cross.T @ rotation
        cross = cross - np.outer(loadings[:, count], class_loadings[:, count])
        count += 1
    return rotations[:, : max(count, 1)], class_loadings[:, : max(count, 1)]


def _whitened(train: Floats, y: Ints) -> tuple[Floats, Floats]:
    """A triangular map under which the scatter within classes is round, and the class means."""
    codes = np.unique(y, return_inverse=True)[1]
    means = np.array([train[codes == code].mean(axis=0) for code in range(codes.max() + 1)])
    residual = train - means[codes]
    scatter = residual.T @ residual / len(y) + np.diag(1e-8 * train.var(axis=0) + 1e-30)
    whiten = solve_triangular(cholesky(scatter), np.eye(len(scatter)))
    return whiten, means @ whiten


def nested_distances(train: Floats, y: Ints, test: Floats) -> Floats:
    """Squared Mahalanobis distances on the first 1, 2, … columns: (rows, classes, columns)."""
    whiten, means = _whitened(train, y)
    return np.asarray((((test @ whiten)[:, None] - means) ** 2).cumsum(axis=2))


def pls_accuracy(X: Floats, y: Ints, splits: Iterable[Fold], most: int) -> Floats:
    """The held-out accuracy of ``PLSDA`` with 1 to ``most`` components."""
    right = []
    for train, test in splits:
        mean, spread = standardise(X[train])
        scaled = (X - mean) / spread
        scores = scaled @ pls(scaled[train], y[train], most)[0]
        classes, counts = np.unique(y[train], return_counts=True)
        cost = nested_distances(scores[train], y[train], scores[test]) - 2 * np.log(counts)[:, None]
        hits = classes[cost.argmin(axis=1)] == y[test, None]
        right.append(np.pad(hits, [(0, 0), (0, most - hits.shape[1])], mode="edge"))
    return np.asarray(np.vstack(right).mean(axis=0))


class PLSDA(ClassifierMixin, BaseEstimator):
    """Linear discriminant analysis of the PLS scores of standardised features.

    Taking the largest PLS response instead would hide the middle one of three ordered classes.
    """

    def __init__(self, *, components: int = 10) -> None:
        self.components = components

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        features, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        self.classes_, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
        mean, spread = standardise(features)
        scaled = (features - mean) / spread
        rotations = pls(scaled, codes, self.components)[0]
        whiten, means = _whitened(scaled @ rotations, codes)
        self.coef_ = means @ (rotations @ whiten).T / spread
        self.intercept_ = np.log(counts) - (means**2).sum(axis=1) / 2 - self.coef_ @ mean
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        check_is_fitted(self)
        support = validate_data(self, X, reset=False) @ self.coef_.T + self.intercept_
        return np.asarray(self.classes_[support.argmax(axis=1)])
