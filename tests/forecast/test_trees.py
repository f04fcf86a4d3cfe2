"""Small forests, against scikit-learn's."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

from forecast.learning.trees import SmallForest

X, NEW = np.random.default_rng(0).normal(size=(2, 60, 9))
AMOUNT = X[:, 0] + X[:, 1] ** 2


@pytest.mark.parametrize(
    ("kind", "y"),
    [
        (RandomForestRegressor, AMOUNT),
        (RandomForestClassifier, 2 * np.digitize(AMOUNT, [0, 1.5])),  # codes with gaps
        (RandomForestClassifier, (np.arange(60) == 0).astype(int)),  # some trees never split
        (RandomForestClassifier, np.ones(60, int)),
    ],
)
def test_a_small_forest_is_scikit_learns(kind, y):
    theirs = kind(30, max_depth=4, max_features="sqrt", random_state=3).fit(X, y)

    ours = SmallForest.grow(X, y, 30, depth=4, seed=3)

    assert ours.predict(NEW) == pytest.approx(theirs.predict(NEW))
    assert ours.importances() == pytest.approx(theirs.feature_importances_)
