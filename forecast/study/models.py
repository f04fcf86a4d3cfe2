"""The paper's procedure (section 2.2): select the factors, weigh them, choose k, and vote."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from forecast.arrays import Bools, Floats, Ints, mean_of_known
from forecast.learning.estimators import L1FisherSelector, LogisticWeightedKNN
from forecast.learning.labelled import deal_folds
from forecast.learning.predictors import Neighbours
from forecast.learning.selection import KS

WEIGHTED, PLAIN = "logistic-knn", "knn"
K_FOLDS = 5
MAJORITY = 0.5 + 1e-9
"""The share of the votes from which a field is infected. A tie is healthy."""


def without_gaps(values: pd.DataFrame) -> Floats:
    """As in training, a hidden canopy counts as typical while a model learns."""
    X = values.to_numpy(float)
    return np.where(np.isnan(X), np.nan_to_num(mean_of_known(X)), X)


def select(values: pd.DataFrame, y: Ints, offered: Sequence[list[str]]) -> list[pd.Series]:
    """From each list of factors, the Fisher scores of those selected, the best first."""
    selections = []
    for names in offered:
        selector = L1FisherSelector().fit(without_gaps(values[names]), y)
        scores = pd.Series(selector.scores_, index=names)[selector.support_]
        selections.append(scores.sort_values(ascending=False, kind="stable"))
    return selections


@dataclass(frozen=True)
class Classifier:
    """Logistic-weighted or plain KNN, fitted to some selected factors.

    Attributes
    ----------
    weights
        Each factor's relative weight, by its name.
    accuracy_by_k
        In five random folds of the training rows. ``k`` is the best, and the smallest of equals.
    weather_only
        The same model without the canopy. It votes wherever no image shows a factor of this one.
    """

    neighbours: Neighbours
    weights: pd.Series
    accuracy_by_k: pd.Series
    weather_only: "Classifier | None" = None

    @classmethod
    def fit(
        cls, values: pd.DataFrame, y: Ints, selections: Sequence[pd.Series], name: str
    ) -> "Classifier":
        """To the last of the ``selections``. One before it is that of the weather alone."""
        *simpler, selected = selections
        X = without_gaps(values[selected.index])
        model = LogisticWeightedKNN(weighted=name == WEIGHTED)
        accuracy = _accuracy_by_k(model, X, y)
        model.set_params(k=int(accuracy.idxmax())).fit(X, y)
        weather_only = cls.fit(values, y, simpler, name) if simpler else None
        return cls(
            model.neighbours_, pd.Series(model.weights_, selected.index), accuracy, weather_only
        )

    @property
    def k(self) -> int:
        return self.neighbours.k

    @property
    def versions(self) -> list["Classifier"]:
        """One for each selection, in their order."""
        return [self.weather_only, self] if self.weather_only else [self]

    @property
    def factors(self) -> list[str]:
        """Every name that ``votes`` reads."""
        names = (name for each in reversed(self.versions) for name in each.weights.index)
        return list(dict.fromkeys(names))

    def lacks_a_factor(self, values: pd.DataFrame) -> Bools:
        return np.asarray(values[self.weights.index].isna().any(axis=1))

    def votes(self, values: pd.DataFrame) -> Floats:
        """The infected share of each row's nearest neighbours; NaN where its weather is missing."""
        lacking, share = self.lacks_a_factor(values), np.full(len(values), np.nan)
        if not lacking.all():
            share[~lacking] = self.neighbours.score(values[self.weights.index].to_numpy()[~lacking])
        if self.weather_only and lacking.any():
            share[lacking] = self.weather_only.votes(values[lacking])
        return share


def _accuracy_by_k(model: LogisticWeightedKNN, X: Floats, y: Ints) -> pd.Series:
    ks = [k for k in KS if k == KS[0] or k < len(y) / 2]
    right = []
    for train, test in deal_folds(y, None, K_FOLDS):
        fitted = model.fit(X[train], y[train]).neighbours_
        votes = np.array([replace(fitted, k=k).score(X[test]) for k in ks])
        right.append(((votes >= MAJORITY) == y[test]).mean(axis=1))
    return pd.Series(np.mean(right, axis=0).round(12), index=ks)


def classes(steps: Sequence[Floats]) -> Floats:
    """From the votes of "is it at least class 1?", "at least class 2?" and so on, the number of
    questions answered yes before the first no. It is NaN where a needed answer is missing."""
    level = np.zeros(len(steps[0]))
    for number, votes in enumerate(steps):
        asked = level == number
        level[asked] += np.where(np.isnan(votes), np.nan, votes >= MAJORITY)[asked]
    return level
