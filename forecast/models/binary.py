"""What the two-class estimators share."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from forecast.arrays import Floats, Ints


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
