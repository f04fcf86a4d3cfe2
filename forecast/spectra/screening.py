"""Steps that thin out a set of features."""

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from forecast.arrays import Floats, Ints
from forecast.models.columns import fisher_score, standardise
from forecast.spectra.samples import inner_folds
from forecast.spectra.selector import Selector
from forecast.spectra.separability import jm_distances, threshold_accuracy


def _correlations(X: Floats) -> Floats:
    mean, spread = standardise(X)
    scaled = (X - mean) / spread
    return np.asarray(scaled.T @ scaled / len(X))


class ForestElimination(Selector):
    """RF-RFE (sheath blight, 2.3.4), with that paper's forest of 30 trees of depth 4.

    Each step drops the least important share ``step`` of the features, and at least one. The
    most accurate set wins; of equals, the smallest.
    """

    def __init__(self, *, step: float = 0.3, folds: int = 3, seed: int = 0) -> None:
        self.step, self.folds, self.seed = step, folds, seed

    def _choose(self, X: Floats, y: Ints, groups: Ints | None) -> Ints:
        splits = inner_folds(y, groups, self.folds, self.seed)
        forest = RandomForestClassifier(30, max_depth=4, random_state=self.seed)
        kept = best = np.arange(X.shape[1])
        most_right = 0
        while len(kept):
            importance, right = np.zeros(len(kept)), 0
            for train, test in splits:
                importance += forest.fit(X[np.ix_(train, kept)], y[train]).feature_importances_
                right += (forest.predict(X[np.ix_(test, kept)]) == y[test]).sum()
            if right >= most_right:
                best, most_right = kept, right
            kept = np.sort(kept[np.argsort(importance)[max(int(self.step * len(kept)), 1) :]])
        return best


class CorrelationFilter(Selector):
    """In order of JM distance, keep each feature unless it echoes one already kept.

    Sheath blight paper, 2.3.4.
    """

    def __init__(self, *, most: float = 0.9) -> None:
        self.most = most

    def _choose(self, X: Floats, y: Ints, groups: Ints | None) -> Ints:
        echoes = abs(_correlations(X)) > self.most
        kept: list[int] = []
        for feature in np.argsort(-jm_distances(X, y).mean(axis=0), kind="stable"):
            if not echoes[feature, kept].any():
                kept.append(int(feature))
        return np.array(kept)


class TopSeparable(Selector):
    """The ``share`` of features, and at least two, that one threshold separates best.

    Nitrogen and mosaic paper, 2.3.2. The Fisher score breaks ties.
    """

    def __init__(self, *, share: float = 0.05) -> None:
        self.share = share

    def _choose(self, X: Floats, y: Ints, groups: Ints | None) -> Ints:
        order = np.lexsort((-fisher_score(X, y), -threshold_accuracy(X, y)))
        return order[: max(round(self.share * X.shape[1]), 2)]


def variance_inflation(X: Floats) -> Floats:
    """1 / (1 − R²) of each feature on the others (nitrogen and mosaic, eq. 6); at most 1e10."""
    return np.diag(np.linalg.inv(_correlations(X) + 1e-10 * np.eye(X.shape[1])))


class VIFPruning(Selector):
    """Drop the feature with the largest variance inflation until none is above ``most``."""

    def __init__(self, *, most: float = 10) -> None:
        self.most = most

    def _choose(self, X: Floats, y: Ints, groups: Ints | None) -> Ints:
        kept = np.argsort(fisher_score(X, y))  # the last two always tie, and the weaker goes
        while len(kept) > 1 and (vif := variance_inflation(X[:, kept])).max() > self.most:
            kept = np.delete(kept, np.argmax(vif >= vif.max() * (1 - 1e-6)))
        return kept
