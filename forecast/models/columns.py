"""Measures of each column of a table of (rows, factors)."""

import numpy as np

from forecast.arrays import Floats, Ints


def standardise(X: Floats) -> tuple[Floats, Floats]:
    """Column means and spreads. A constant column gets an infinite spread, so it scales to 0."""
    mean, spread = X.mean(axis=0), X.std(axis=0)
    return mean, np.where(spread > 1e-12 * np.maximum(np.abs(mean), 1), spread, np.inf)


def fisher_score(X: Floats, y: Ints) -> Floats:
    """Variance between classes over variance within them. A constant column scores 0."""
    classes = [X[y == label] for label in np.unique(y)]
    between = sum(len(rows) * (rows.mean(axis=0) - X.mean(axis=0)) ** 2 for rows in classes)
    within = sum(len(rows) * rows.var(axis=0) for rows in classes)
    return np.asarray(between / np.maximum(within, 1e-30))
