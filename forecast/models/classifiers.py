"""General-purpose classifiers by name. Each is seeded, and scales its input if it needs to."""

from collections.abc import Callable
from typing import Any

from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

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
