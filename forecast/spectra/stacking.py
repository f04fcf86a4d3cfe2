"""Five learners stacked under LDA (leaf blast, 2.3.2)."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import AdaBoostClassifier
from sklearn.utils.validation import check_is_fitted, validate_data

from forecast.arrays import Floats, Ints
from forecast.extras import require_extra
from forecast.models.classifiers import classifier
from forecast.spectra.samples import inner_folds
from forecast.spectra.spectra import RuledOutError

LEARNERS = ("rf", "svm", "adaboost", "lightgbm", "xgboost")


def learner(name: str, seed: int) -> Any:
    """A base learner, which takes classes coded from 0."""
    if name == "adaboost":
        return AdaBoostClassifier(n_estimators=30, random_state=seed)
    boosting = {"n_estimators": 50, "max_depth": 3, "learning_rate": 0.1, "random_state": seed}
    if name in ("lightgbm", "xgboost"):
        require_extra("spectra", name)
    if name == "lightgbm":
        from lightgbm import LGBMClassifier

        return LGBMClassifier(**boosting, min_child_samples=5, n_jobs=1, verbose=-1)
    if name == "xgboost":
        from xgboost import XGBClassifier

        return XGBClassifier(**boosting, n_jobs=1)
    forest = {"n_estimators": 40, "min_samples_leaf": 2} if name == "rf" else {}
    return classifier(name, random_state=seed, **forest)


def _opinions(models: list[Any], X: Floats) -> Floats:
    return np.column_stack(
        [
            model.predict_proba(X)
            if hasattr(model, "predict_proba")
            else model.decision_function(X)
            for model in models
        ]
    )


class Stacking(ClassifierMixin, BaseEstimator):
    """LDA learns from the learners' held-out opinions. A new row gets the mean over the folds."""

    def __init__(self, *, folds: int = 5, seed: int = 0) -> None:
        self.folds, self.seed = folds, seed

    def fit(self, X: ArrayLike, y: ArrayLike, groups: Ints | None = None) -> Self:
        features, labels = validate_data(self, X, y)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        self.learners_, opinions, truth = [], [], []
        for train, test in inner_folds(codes, groups, self.folds, self.seed):
            fitted = [learner(n, self.seed).fit(features[train], codes[train]) for n in LEARNERS]
            self.learners_.append(fitted)
            opinions.append(_opinions(fitted, features[test]))
            truth.append(codes[test])
        judged = np.hstack(truth)
        if not 1 < len(np.unique(judged)) < len(judged):
            raise RuledOutError("Stacking needs more spectra than a fold leaves it. Raise --folds.")
        self.judge_ = classifier("lda", shrinkage=0.05).fit(np.vstack(opinions), judged)
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        check_is_fitted(self)
        features = validate_data(self, X, reset=False)
        mean = np.mean([_opinions(fitted, features) for fitted in self.learners_], axis=0)
        return np.asarray(self.classes_[self.judge_.predict(mean)])
