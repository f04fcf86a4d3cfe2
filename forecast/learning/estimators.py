"""The head blight paper's selection of factors and its classifier, as scikit-learn estimators."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectorMixin
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from forecast.arrays import Bools, Floats, Ints
from forecast.learning.logistic import fisher_score, lasso, relative_weights, standardise
from forecast.learning.predictors import Neighbours


class BinaryClassifier(ClassifierMixin, BaseEstimator):
    """Subclasses give ``fit``, and ``_chance`` of the second class."""

    def _checked(self, X: ArrayLike, y: ArrayLike) -> tuple[Floats, Ints]:
        table, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        if (kind := type_of_target(labels, input_name="y")) != "binary":
            raise ValueError(f"Only binary classification is supported. The labels are {kind}.")
        self.classes_, coded = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("The labels hold only one class; two are needed.")
        return table, coded

    def _chance(self, X: Floats) -> Floats:
        raise NotImplementedError

    def predict_proba(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        chance = self._chance(validate_data(self, X, reset=False, dtype=np.float64))
        return np.column_stack([1 - chance, chance])

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


_ROWS_PER_FACTOR = 10
_COPY = 0.999  # the correlation at which one factor only repeats another


class L1FisherSelector(SelectorMixin, BaseEstimator):
    """Relax an L1 penalty until enough factors enter, then keep those best by Fisher score.

    Keeps at most ``max_factors``, and no more than one per ten rows, but always one.
    """

    def __init__(self, *, max_factors: int = 8) -> None:
        self.max_factors = max_factors

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        table, labels = validate_data(self, X, y, dtype=np.float64)
        mean, spread = standardise(table)
        scaled, labels = (table - mean) / spread, np.unique(labels, return_inverse=True)[1]
        wanted = int(np.clip(len(table) // _ROWS_PER_FACTOR, 1, self.max_factors))
        self.scores_ = fisher_score(scaled, labels)
        entered = _entering(scaled, labels == labels.max(), wanted)
        kept: list[int] = []
        for column in np.argsort(-self.scores_, kind="stable"):
            if entered[column] and len(kept) < wanted:
                likeness = np.abs(scaled[:, column] @ scaled[:, kept]) / len(table)
                kept += [column] * bool((likeness < _COPY).all())
        self.support_ = np.isin(np.arange(table.shape[1]), kept or [self.scores_.argmax()])
        return self

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _entering(scaled: Floats, y: Bools, wanted: int) -> Bools:
    entered = np.zeros(scaled.shape[1], dtype=bool)
    steepest = np.abs(scaled.T @ (y - y.mean())).max()  # a penalty above this admits nothing
    if steepest < 1e-9:
        return entered
    for relaxed in np.geomspace(1.5, 20, 8):
        entered = lasso(scaled, y, relaxed / steepest)[1:] != 0
        if entered.sum() >= wanted:
            break
    return entered


class LogisticWeightedKNN(BinaryClassifier):
    """Vote shares of the k nearest rows, by the paper's equation 8 on standardised factors.

    With ``weighted=False`` this is plain KNN. A vote share is not yet a probability:
    ``BestModel(force="logistic-knn")`` adds selection, the choice of k, and calibration.
    """

    def __init__(self, *, k: int = 5, weighted: bool = True) -> None:
        self.k = k
        self.weighted = weighted

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        table, labels = self._checked(X, y)
        self.weights_ = np.full(table.shape[1], 1 / table.shape[1])
        if self.weighted:
            self.weights_ = relative_weights(table, labels)[0]
        mean, spread = standardise(table)
        scale = np.sqrt(self.weights_) / spread
        self.neighbours_ = Neighbours(
            columns=np.arange(table.shape[1]),
            mean=mean,
            scale=scale,
            rows=(table - mean) * scale,
            labels=labels,
            k=self.k,
        )
        return self

    def _chance(self, X: Floats) -> Floats:
        return replace(self.neighbours_, k=self.k).score(X)


_CLASSIFIERS: dict[str, Callable[[], Any]] = {
    "svm": lambda: SVC(random_state=0),
    "rf": lambda: RandomForestClassifier(n_estimators=200, random_state=0),
    "knn": KNeighborsClassifier,
    "lda": lambda: LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"),
    "mlp": lambda: MLPClassifier(max_iter=500, random_state=0),
}


def classifier(name: str, **parameters: Any) -> Pipeline:
    """A pipeline whose last step, ``model``, takes the parameters."""
    scale = "passthrough" if name == "rf" else StandardScaler()
    return Pipeline([("scale", scale), ("model", _CLASSIFIERS[name]().set_params(**parameters))])
