"""Small random forests (Breiman 2001, doi:10.1023/A:1010933404324), for thousands of fits.

The trees are those that scikit-learn's forests grow from the same seed. They are grown one by one
here, because on small tables a forest spends most of its time copying and checking its settings.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from forecast.arrays import Floats, Ints
from forecast.learning.labelled import Target, is_amount


@dataclass(frozen=True)
class SmallForest:
    """``trees`` holds each tree's ``tree_``. A forest for an amount has no ``classes``."""

    trees: list[Any]
    classes: Ints | None

    @classmethod
    def grow(
        cls, X: Floats, y: Target, count: int, *, depth: int, leaf: int = 1, seed: int = 0
    ) -> "SmallForest":
        """``count`` trees on rows with no gaps, at most ``depth`` deep with ``leaf`` rows a leaf.

        Each split chooses among the square root of the number of columns.
        """
        kind = DecisionTreeRegressor if is_amount(y) else DecisionTreeClassifier
        grower = kind(max_depth=depth, min_samples_leaf=leaf, max_features="sqrt")
        random = grower.random_state = np.random.RandomState(seed)
        table, trees = X.astype(np.float32), []
        with config_context(assume_finite=True, skip_parameter_validation=True):
            for own_seed in random.randint(2**31 - 1, size=count):
                random.seed(own_seed)
                times_drawn = np.bincount(random.randint(0, len(y), len(y)), minlength=len(y))
                random.seed(own_seed)
                trees.append(grower.fit(table, y, times_drawn, check_input=False).tree_)
        return cls(trees, getattr(grower, "classes_", None))

    def predict(self, X: Floats) -> Target:
        """The class with the greatest mean share in the trees' leaves, or their mean amount."""
        table = X.astype(np.float32)
        mean = np.mean([tree.predict(table) for tree in self.trees], axis=0)
        return np.asarray(mean[:, 0] if self.classes is None else self.classes[mean.argmax(axis=1)])

    def importances(self) -> Floats:
        """Each column's share of the fall in impurity; all 0 if no tree has a split."""
        total = np.sum([tree.compute_feature_importances() for tree in self.trees], axis=0)
        return np.asarray(total / (total.sum() or 1))
