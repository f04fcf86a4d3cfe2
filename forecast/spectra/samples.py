"""Labelled spectra, and the folds in which anything is chosen or scored."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from forecast.arrays import Ints
from forecast.models.folds import Fold, folds
from forecast.spectra.spectra import Spectra


@dataclass(frozen=True)
class Samples:
    """``y`` and ``groups`` are codes from 0. If ``ordered``, classes ascend in severity."""

    spectra: Spectra
    y: Ints
    groups: Ints | None = None
    ordered: bool = False

    def __len__(self) -> int:
        return len(self.y)

    def rows(self, which: Any) -> "Samples":
        groups = None if self.groups is None else self.groups[which]
        return Samples(self.spectra.rows(which), self.y[which], groups, self.ordered)

    def at_most(self, count: int, seed: int) -> "Samples":
        """A random part, from which large classes lose rows in proportion and small ones none."""
        if len(self) <= count:
            return self
        sizes = np.bincount(self.y)[self.y]
        chance = np.maximum(count / len(self), 50 / sizes)
        return self.rows(np.random.default_rng(seed).random(len(self)) < chance)


def inner_folds(y: Ints, groups: Ints | None, most: int, seed: int) -> list[Fold]:
    """Folds for choosing settings, each of which trains on every class.

    Groups stay whole unless they are too few for that. No reported score comes from these folds.
    """
    classes = len(np.unique(y))
    for grouping in (groups, None):
        splits = folds(y, grouping, most, seed)
        whole = [fold for fold in splits if len(np.unique(y[fold[0]])) == classes]
        held_out = [code for _, test in whole for code in y[test]]
        if len(set(held_out)) == classes < len(held_out):
            return whole
    return whole or [(np.arange(len(y)), np.arange(len(y)))]
