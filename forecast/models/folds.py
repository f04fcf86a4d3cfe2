"""Folds that hold out whole groups: seasons, blocks of space, plants or plots."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.cluster import KMeans
from sklearn.model_selection import StratifiedGroupKFold

from forecast.arrays import Floats, Ints

Fold = tuple[Ints, Ints]


def folds(y: NDArray[Any], groups: ArrayLike | None, most: int, seed: int = 0) -> list[Fold]:
    """At most so many (training, held-out) splits, with the classes spread as evenly as can be.

    A group is never split; with one group or none, rows are dealt at random. A fold whose
    training rows hold one class is left out.
    """
    group = np.unique(np.zeros(len(y)) if groups is None else groups, return_inverse=True)[1]
    if group.max() == 0:
        order = np.lexsort((np.random.default_rng(seed).random(len(y)), y))
        fold = np.argsort(order) % most
    elif group.max() < most or np.unique(y, return_counts=True)[1].max() < most:
        fold = group % most
    else:
        fold, splitter = (
            np.zeros(len(y), int),
            StratifiedGroupKFold(most, shuffle=True, random_state=seed),
        )
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # a rare class
            for number, (_, held_out) in enumerate(splitter.split(y, y, group)):
                fold[held_out] = number
    splits = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in np.unique(fold)]
    return [(train, test) for train, test in splits if len(np.unique(y[train])) > 1]


def spatial_blocks(xy: Floats, count: int = 5) -> Ints:
    """Compact blocks of neighbouring points."""
    count = min(count, len(np.unique(xy, axis=0)))
    return np.asarray(KMeans(count, n_init=5, random_state=0).fit_predict(xy))
