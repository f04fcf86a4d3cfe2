"""The models that compete. Each is fitted to a table and handed back as plain numbers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC

from forecast.arrays import Bools, Floats, Ints
from forecast.learning import logistic
from forecast.learning.estimators import L1FisherSelector, LogisticWeightedKNN
from forecast.learning.logistic import standardise
from forecast.learning.predictors import CLIP, Equation, Forest, Kernel, Linear, Predictor, Roles

KS = (3, 5, 7, 11, 15, 21, 31)


class TrainingRows:
    """Training rows, with the work that candidates share."""

    def __init__(self, X: Floats, y: Ints, roles: Roles) -> None:
        self.X, self.y, self.roles = X, y, roles
        self.open = np.setdiff1d(np.arange(X.shape[1]), roles.reserved)
        self.traits: Bools = np.isin(self.open, roles.traits)
        self.mean, spread = standardise(X)
        self.scale = 1 / spread
        self.Z = (X - self.mean) * self.scale

    def reading(self, columns: Ints) -> dict[str, Any]:
        return {"columns": columns, "mean": self.mean[columns], "scale": self.scale[columns]}

    @cached_property
    def selected(self) -> Ints:
        """The paper's selection."""
        return np.asarray(self.open[L1FisherSelector().fit(self.X[:, self.open], self.y).support_])

    @cached_property
    def screened(self) -> Ints:
        """The traits, and the factors that a mild L1 penalty lets in."""
        line = logistic.trait_lasso(self.Z[:, self.open], self.y, self.traits, [2.8])
        strongest = np.argsort(-np.abs(line[1:]), kind="stable")[
            : min(np.count_nonzero(line[1:]), 20)
        ]
        return np.union1d(self.open[np.r_[strongest, np.flatnonzero(self.traits)]], self.selected)


def _linear(
    fit: Callable[[Floats, Ints, Bools, Ints], Floats],
    sample: TrainingRows,
    *,
    smooth: bool = False,
) -> list[Predictor]:
    roles = sample.roles
    columns = np.array([*roles.smooth, *roles.traits]) if smooth else sample.open
    signs = np.array([roles.signs.get(column, 0) for column in columns.tolist()])
    Z = np.clip(sample.Z[:, columns], -CLIP, CLIP)
    line = fit(Z, sample.y, np.isin(columns, roles.traits), signs)
    used = np.abs(line[1:]) > 1e-9
    reading = sample.reading(columns[used])
    return [Linear(**reading, intercept=float(line[0]), coefficients=line[1:][used])]


def _neighbours(sample: TrainingRows, *, weighted: bool) -> list[Predictor]:
    fitted = LogisticWeightedKNN(weighted=weighted).fit(sample.X[:, sample.selected], sample.y)
    return [replace(fitted.neighbours_, columns=sample.selected, k=k) for k in KS]


def _svm(sample: TrainingRows) -> list[Predictor]:
    gamma = 0.5 / len(sample.screened)
    svm = SVC(gamma=gamma, class_weight="balanced").fit(sample.Z[:, sample.screened], sample.y)
    return [
        Kernel(
            **sample.reading(sample.screened),
            rows=svm.support_vectors_,
            coefficients=svm.dual_coef_[0],
            intercept=float(svm.intercept_[0]),
            gamma=gamma,
        )
    ]


def _forest(sample: TrainingRows) -> list[Predictor]:
    model = RandomForestClassifier(60, max_depth=6, min_samples_leaf=5, random_state=0)
    with config_context(assume_finite=True, skip_parameter_validation=True):
        model.fit(sample.Z[:, sample.screened], sample.y)
    return [as_forest(model, **sample.reading(sample.screened))]


def as_forest(model: RandomForestClassifier, **reading: Any) -> Forest:
    trees = [estimator.tree_ for estimator in model.estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in trees)])[:-1]
    children = []
    for tree, root in zip(trees, roots, strict=True):
        below = np.c_[tree.children_left, tree.children_right]
        children.append(root + np.where(below < 0, np.arange(tree.node_count)[:, None], below))
    return Forest(
        **reading,
        roots=roots,
        children=np.concatenate(children),
        feature=np.concatenate([np.maximum(tree.feature, 0) for tree in trees]),
        threshold=np.concatenate([tree.threshold for tree in trees]),
        value=np.concatenate([tree.value[:, 0, 1] for tree in trees]),
        depth=max(tree.max_depth for tree in trees),
    )


def _equation(name: str, sample: TrainingRows) -> list[Predictor]:
    columns = np.array(sample.roles.published[name])
    zeros = np.zeros(len(columns))
    return [Equation(columns=columns, mean=zeros, scale=zeros + 1, name=name)]


@dataclass(frozen=True)
class Candidate:
    """``fit`` gives one model per setting to choose from. ``raw`` scores need calibrating."""

    fit: Callable[[TrainingRows], list[Predictor]]
    raw: bool = False


def candidates(roles: Roles) -> dict[str, Candidate]:
    smooth = Candidate(partial(_linear, logistic.trait_ridge, smooth=True))
    return {
        "logistic-knn": Candidate(partial(_neighbours, weighted=True), raw=True),
        "knn": Candidate(partial(_neighbours, weighted=False), raw=True),
        "lasso": Candidate(partial(_linear, logistic.signed_lasso)),
        "ridge": Candidate(partial(_linear, logistic.trait_ridge)),
        "small-models": Candidate(partial(_linear, logistic.small_models)),
        **({"smooth": smooth} if roles.smooth else {}),
        "random-forest": Candidate(_forest),
        "svm": Candidate(_svm, raw=True),
        **{name: Candidate(partial(_equation, name)) for name in roles.published},
    }
