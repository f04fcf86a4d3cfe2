"""Johnson's relative weights for logistic regression: the paper's equations 2 to 7."""

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from forecast.arrays import Floats, Ints
from forecast.models.columns import standardise

_PENALTY = 1e-7
"""Keeps the coefficients finite under perfect separation; too small to matter otherwise."""


def relative_weights(X: Floats, y: Ints) -> tuple[Floats, float]:
    """Each factor's share of the fit, summing to 1, and the fit's R².

    Copies of a factor share its weight and a constant gets none. If nothing explains the labels,
    the weights are equal.
    """
    mean, spread = standardise(X)
    left, singular, right = np.linalg.svd((X - mean) / spread, full_matrices=False)
    rank = singular > 1e-8 * max(singular[0], 1)
    left, singular, right = left[:, rank], singular[rank], right[rank]
    even = np.full(X.shape[1], 1 / X.shape[1]), 0.0
    if not rank.any() or np.ptp(y) == 0:
        return even
    axes = left * np.sqrt(len(X))
    fit = LogisticRegression(C=1 / _PENALTY, solver="newton-cg", tol=1e-10).fit(axes, y)
    logit = fit.decision_function(axes)
    if logit.std() < 1e-9:
        return even
    # Z = PQᵀ (eq. 3) is a rotation of the axes P, so its coefficients are theirs rotated.
    # Equation 4 scales them all alike, which equation 7 undoes.
    coefficients = right.T @ fit.coef_[0]
    loadings = right.T * singular @ right
    weights = loadings**2 @ coefficients**2
    return weights / weights.sum(), float(np.corrcoef(y, expit(logit))[0, 1] ** 2)
