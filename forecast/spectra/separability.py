"""How well each feature, alone, tells the classes apart. ``X`` is (samples, features)."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.stats import rankdata
from sklearn.feature_selection import mutual_info_classif

from forecast.arrays import Floats, Ints, ratio

_TINY = 1e-30


def _pairs(X: Floats, y: Ints) -> list[tuple[Floats, Floats]]:
    return list(combinations([X[y == code] for code in np.unique(y)], 2))


def class_signal(X: Floats, y: Ints, *, ordered: bool = False) -> Floats:
    """Rows whose squares sum to each feature's sum of squares that the classes explain.

    Ordered classes explain only a straight trend. The rows are linear in ``X``.
    """
    centred = X - X.mean(axis=0)
    if ordered:
        level = y - y.mean()
        return np.asarray((level / np.linalg.norm(level))[None] @ centred)
    members = np.unique(y)[:, None] == y
    return np.asarray(members @ centred / np.sqrt(members.sum(axis=1, keepdims=True)))


def jm_distances(X: Floats, y: Ints) -> Floats:
    """Jeffries-Matusita distance, from 0 to 2, as (pairs of classes, features)."""
    distances = []
    for a, b in _pairs(X, y):
        var_a, var_b = (part.var(axis=0, ddof=int(len(part) > 1)) + _TINY for part in (a, b))
        apart = (a.mean(axis=0) - b.mean(axis=0)) ** 2 / (4 * (var_a + var_b))
        unlike = np.log((var_a + var_b) / (2 * np.sqrt(var_a * var_b))) / 2
        distances.append(2 * (1 - np.exp(-(apart + unlike))))
    return np.array(distances)


def best_threshold(a: Floats, b: Floats, steps: int = 100) -> tuple[Floats, Floats]:
    """The best of evenly spaced cuts between two classes' means, and its accuracy, per feature.

    Nitrogen and mosaic paper, 2.3.2.
    """
    side = np.where(a.mean(axis=0) <= b.mean(axis=0), 1, -1)
    low, high = a * side, b * side
    cuts = np.linspace(low.mean(axis=0), high.mean(axis=0), steps + 1)
    right = np.array([(low <= cut).sum(axis=0) + (high > cut).sum(axis=0) for cut in cuts])
    best = cuts[right.argmax(axis=0), np.arange(a.shape[1])]
    return best * side, right.max(axis=0) / (len(a) + len(b))


def threshold_accuracy(X: Floats, y: Ints) -> Floats:
    """The best threshold's accuracy, averaged over pairs of classes."""
    return np.asarray(np.mean([best_threshold(a, b)[1] for a, b in _pairs(X, y)], axis=0))


def spearman(X: Floats, y: Ints, *, ordered: bool) -> Floats:
    """Rank correlation with the class. Classes with no order take the one that suits a feature."""
    ranks, codes = rankdata(X, axis=0), np.unique(y, return_inverse=True)[1]
    levels = np.repeat(codes[:, None], X.shape[1], axis=1)
    if not ordered and codes.max() > 1:
        levels = np.array([ranks[codes == code].mean(axis=0) for code in np.unique(codes)])[codes]
    a, b = (part - part.mean(axis=0) for part in (ranks, rankdata(levels, axis=0)))
    return ratio((a * b).sum(axis=0), np.linalg.norm(a, axis=0) * np.linalg.norm(b, axis=0))


def ranking(features: Mapping[str, Floats], y: Ints, *, ordered: bool, seed: int) -> pd.DataFrame:
    """Best first, by the mean of the ranks on Spearman, mutual information and JM distance."""
    X, repeated = np.column_stack(list(features.values())), np.bincount(y).max() > 1
    table = pd.DataFrame(
        {
            "spearman": spearman(X, y, ordered=ordered),
            "mutual_information": mutual_info_classif(X, y, random_state=seed) if repeated else 0,
            "jm": jm_distances(X, y).mean(axis=0),
        },
        index=pd.Index(features, name="index"),
    )
    merit = table.abs().fillna(0).rank().mean(axis=1)
    return table.iloc[np.argsort(-merit.to_numpy(), kind="stable")]
