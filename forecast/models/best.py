"""The whole procedure: compare the candidates on held-out groups, and keep what earns its place."""

from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from forecast.arrays import Floats, Ints
from forecast.models.binary import BinaryClassifier
from forecast.models.candidates import Candidate, Sample, candidates
from forecast.models.folds import Fold, folds
from forecast.models.logistic import platt, ridge
from forecast.models.names import AUTO, BASE_RATE, STACKING
from forecast.models.predictors import Blend, Part, logits, stacked
from forecast.models.roles import Roles

_AVERAGED = 3
_MOST_CALLED_LOW = 0.3  # however common the disease, a greater chance is never low
_CAUGHT = 0.9  # of the epidemics, at moderate risk or above


class BestModel(BinaryClassifier):
    """The average of the three candidates with the best held-out Brier score, or the base rate.

    The average must beat the base rate by a standard error, as stacking must to replace it.
    ``force`` names one candidate instead.
    Settings, calibration and the risk thresholds all come from the same held-out predictions.
    Pass ``groups`` to ``fit`` so that the folds hold out whole seasons.
    """

    def __init__(self, *, force: str = AUTO, roles: Roles | None = None, n_folds: int = 5) -> None:
        self.force = force
        self.roles = roles
        self.n_folds = n_folds

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        table, labels = self._checked(X, y)
        roles = self.roles or Roles()
        field = candidates(roles)
        if self.force not in (AUTO, STACKING):
            field = {} if self.force == BASE_RATE else {self.force: field[self.force]}
        splits = folds(labels, groups, self.n_folds)
        if sum(len(test) for _, test in splits) < len(labels):  # one group holds all of a class
            splits, groups = folds(labels, None, self.n_folds), None
        trial = _Trial(table, labels, roles, splits)
        whole = Sample(table, labels, roles)
        parts = {name: trial.enter(name, candidate, whole) for name, candidate in field.items()}
        rate = float(labels.mean())
        self.models_ = {name: Blend(name, (part,), rate) for name, part in parts.items()}
        if len(parts) > 1:
            line = trial.enter_stack()
            kept = tuple(
                part for part, slope in zip(parts.values(), line[1:], strict=True) if slope
            )
            stack = (float(line[0]), *line[1:][line[1:] > 0].tolist())
            self.models_[STACKING] = Blend(STACKING, kept, rate, stack)
        self.models_[BASE_RATE] = Blend(BASE_RATE, (), rate)
        names = trial.best(groups) if self.force == AUTO else [self.force]
        self.model_ = self.models_[names[0]]
        if len(names) > 1:
            self.model_ = Blend(" + ".join(names), tuple(parts[name] for name in names), rate)
        self.thresholds_ = thresholds(trial.mean(names), labels) if self.model_.parts else None
        return self

    def _chance(self, X: Floats) -> Floats:
        return self.model_.probability(X)


class _Trial:
    """Every candidate's held-out probabilities."""

    def __init__(self, X: Floats, y: Ints, roles: Roles, splits: list[Fold]) -> None:
        self.X, self.y, self.splits = X, y, splits
        self.samples = [Sample(X[train], y[train], roles) for train, _ in splits]
        self.held_out = {BASE_RATE: np.full(len(y), y.mean())}
        for train, test in splits:
            self.held_out[BASE_RATE][test] = y[train].mean()

    def enter(self, name: str, candidate: Candidate, whole: Sample) -> Part:
        """Score a candidate, and return it fitted to all rows with its best setting."""
        settings = candidate.fit(whole)
        scores = np.full((len(settings), len(self.y)), self.y.mean())
        for sample, (_, test) in zip(self.samples, self.splits, strict=True):
            scores[:, test] = [part.score(self.X[test]) for part in candidate.fit(sample)]
        best = int(((scores - self.y) ** 2).sum(axis=1).argmin())
        self.held_out[name] = scores[best].copy()
        if not candidate.raw:
            return settings[best]
        for train, test in self.splits:
            intercept, slope = platt(scores[best, train], self.y[train])
            self.held_out[name][test] = expit(intercept + slope * scores[best, test])
        return replace(settings[best], calibration=platt(scores[best], self.y))

    def enter_stack(self) -> Floats:
        chances = np.column_stack([p for name, p in self.held_out.items() if name != BASE_RATE])

        def line(rows: Ints) -> Floats:
            return ridge(logits(chances[rows]), self.y[rows], 10, np.ones(chances.shape[1], int))

        self.held_out[STACKING] = self.held_out[BASE_RATE].copy()
        for train, test in self.splits:
            self.held_out[STACKING][test] = stacked(chances[test], line(train))
        return line(np.arange(len(self.y)))

    def mean(self, names: list[str]) -> Floats:
        return np.asarray(np.mean([self.held_out[name] for name in names], axis=0))

    def best(self, groups: ArrayLike | None) -> list[str]:
        ranked = sorted(self.held_out, key=lambda name: self._loss([name]).sum())
        names = [name for name in ranked[: ranked.index(BASE_RATE)] if name != STACKING][:_AVERAGED]
        if not names:
            return [BASE_RATE]
        if STACKING in self.held_out and self._beats([STACKING], names, groups):
            names = [STACKING]
        return names if self._beats(names, [BASE_RATE], groups) else [BASE_RATE]

    def _beats(self, names: list[str], others: list[str], groups: ArrayLike | None) -> bool:
        """By more than a standard error, with each group as one observation."""
        gain = self._loss(others) - self._loss(names)
        group = (
            np.arange(len(gain)) if groups is None else np.unique(groups, return_inverse=True)[1]
        )
        return bool(gain.sum() > np.sqrt((np.bincount(group, gain - gain.mean()) ** 2).sum()))

    def _loss(self, names: list[str]) -> Floats:
        return np.asarray((self.mean(names) - self.y) ** 2)


def thresholds(chance: Floats, y: Ints) -> tuple[float, float]:
    """Moderate risk starts low enough to catch nine epidemics in ten; high where hits most exceed
    false alarms (Youden's index). The base rate always lies between them."""
    rate, cuts = y.mean(), np.unique(chance)
    hits, alarms = ((chance[y == label, None] >= cuts).mean(axis=0) for label in (1, 0))
    moderate = min(cuts[hits >= _CAUGHT].max(), 0.8 * rate, _MOST_CALLED_LOW)
    return float(moderate), float(max(cuts[(hits - alarms).argmax()], rate))
