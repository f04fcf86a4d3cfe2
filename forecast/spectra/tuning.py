"""The final classifiers, and the grid searches that set them."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.ndimage import convolve1d
from sklearn import config_context
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel
from sklearn.svm import SVC

from forecast.arrays import Floats, Ints
from forecast.models.classifiers import classifier
from forecast.models.columns import standardise
from forecast.models.folds import Fold
from forecast.spectra.pls import PLSDA, pls_accuracy
from forecast.spectra.stacking import Stacking, learner

Settings = dict[str, float]

CLASSIFIERS = ("svm", "rf", "lda", "knn", "pls-da", "stacking", "adaboost", "lightgbm", "xgboost")
_COSTS = (1.0, 10.0, 100.0, 1000.0)
_WIDTHS = (0.01, 0.1, 1.0)  # gamma times the number of features
_MOST_COMPONENTS = 30


def build(name: str, settings: Mapping[str, float], seed: int, rows: int) -> Any:
    """An unfitted classifier for so many training rows."""
    if name == "svm" and "gamma" in settings and rows <= 2000:
        # The same kernel as a matrix product maps a cube several times faster than libsvm's loop.
        return classifier(
            name, C=settings["C"], kernel=partial(rbf_kernel, gamma=settings["gamma"])
        )
    if name == "pls-da":
        return PLSDA(components=int(settings["components"]))
    if name == "stacking":
        return Stacking(seed=seed)
    if name in ("adaboost", "lightgbm", "xgboost"):
        return learner(name, seed)
    return classifier(name, **settings, **({"random_state": seed} if name == "rf" else {}))


def tune(name: str, X: Floats, y: Ints, splits: Sequence[Fold]) -> Settings:
    """KNN keeps the three neighbours of the nitrogen and mosaic paper."""
    if name in SEARCHES:
        return SEARCHES[name](X, y, splits)[0]
    return {"n_neighbors": 3} if name == "knn" else {}


def search_pls(X: Floats, y: Ints, splits: Sequence[Fold]) -> tuple[Settings, float]:
    """The number of components, and its held-out accuracy."""
    accuracy = pls_accuracy(X, y, splits, min(_MOST_COMPONENTS, X.shape[1], max(len(y) // 3, 1)))
    steadied = convolve1d(accuracy, [0.25, 0.5, 0.25], mode="nearest")  # a lone peak is luck
    return {"components": int(steadied.argmax()) + 1}, float(steadied.max())


def search_svm(X: Floats, y: Ints, splits: Sequence[Fold]) -> tuple[Settings, float]:
    """The radial kernel's cost and gamma, and their held-out accuracy.

    Each fold's distances are computed once for the whole grid.
    """
    right = np.zeros((len(_COSTS), len(_WIDTHS)))
    with config_context(assume_finite=True, skip_parameter_validation=True):
        for train, test in splits:
            mean, spread = standardise(X[train])
            scaled = (X - mean) / spread
            distances = euclidean_distances(scaled, scaled[train], squared=True) / X.shape[1]
            for j, width in enumerate(_WIDTHS):
                kernel = np.exp(-width * distances)
                for i, cost in enumerate(_COSTS):
                    svm = SVC(C=cost, kernel="precomputed").fit(kernel[train], y[train])
                    right[i, j] += (svm.predict(kernel[test]) == y[test]).sum()
    i, j = divmod(int(right.argmax()), len(_WIDTHS))
    settings = {"C": _COSTS[i], "gamma": _WIDTHS[j] / X.shape[1]}
    return settings, float(right.max() / sum(len(test) for _, test in splits))


SEARCHES = {"pls-da": search_pls, "svm": search_svm}
