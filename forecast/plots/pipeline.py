"""The paper's pipeline, and its grid search inside cross-validation.

Features are scaled, reduced by PCA or kernel PCA, and classified with class weights.
"""

import warnings
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any

import numpy as np
from sklearn.decomposition import PCA, KernelPCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.utils.class_weight import compute_sample_weight

from forecast.arrays import Bools, Floats, Ints
from forecast.learning.estimators import classifier
from forecast.learning.scores import Confusion
from forecast.progress import Progress, silently

_MOST_COMPONENTS = 30
_SCALERS = {"standard": StandardScaler, "min-max": MinMaxScaler}


@dataclass(frozen=True)
class Reduction:
    scaler: str
    kernel: bool
    textures: bool = True

    def apply(self, known: Floats, new: Floats, is_texture: Bools) -> tuple[Floats, Floats]:
        """Both tables as principal components, learnt from the first alone.

        Textures outnumber the other features seven to one, and would fill the first components.
        So each of the two families is given the same total variance.
        """
        impute = SimpleImputer(strategy="median", keep_empty_features=True)
        scale = make_pipeline(impute, _SCALERS[self.scaler]())
        known = scale.fit_transform(known)
        variance = known.var(axis=0)
        totals = np.where(is_texture, variance[is_texture].sum(), variance[~is_texture].sum())
        kept = ~is_texture | self.textures
        weights = 1 / np.sqrt(np.maximum(totals[kept], 1e-12))
        known, new = known[:, kept] * weights, scale.transform(new)[:, kept] * weights

        count = min(_MOST_COMPONENTS, *known.shape)
        reduce = (
            KernelPCA(count, kernel="rbf", gamma=0.1, eigen_solver="randomized", random_state=0)
            if self.kernel
            else PCA(count, svd_solver="randomized", random_state=0)
        )
        with np.errstate(invalid="ignore"):  # identical plots have no variance to explain
            components = reduce.fit_transform(known)
        spread = max(np.sqrt(components.var(axis=0).sum()), 1e-12)
        return components / spread, reduce.transform(new) / spread


@dataclass(frozen=True)
class Candidate:
    """One point of the grid."""

    model: str
    reduction: Reduction
    components: int
    parameters: dict[str, Any]

    def classify(self, known: Floats, y: Ints, new: Floats) -> Ints:
        """Learn from components, and classify others."""
        if len(np.unique(y)) == 1:
            return np.full(len(new), y[0])
        model = classifier(self.model, **self.parameters)["model"]
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            weights = compute_sample_weight("balanced", y)
            model.fit(known[:, : self.components], y, sample_weight=weights)
        return np.asarray(model.predict(new[:, : self.components]))

    def __str__(self) -> str:
        steps = self.reduction
        settings = ", ".join(f"{name} = {value}" for name, value in self.parameters.items())
        return (
            f"{self.model.upper()} ({settings}) on {self.components} "
            f"{'kernel ' * steps.kernel}principal components of "
            f"{'all features' if steps.textures else 'bands and indices'}, {steps.scaler} scaling"
        )


_REDUCTIONS = [Reduction(scaler, kernel) for scaler, kernel in product(_SCALERS, (False, True))]
_SPECTRAL = Reduction("standard", kernel=False, textures=False)
_SVM: list[dict[str, Any]] = [
    {"kernel": "rbf", "C": 1, "gamma": 1},
    {"kernel": "rbf", "C": 10, "gamma": 0.2},
    {"kernel": "linear", "C": 3},
]
_RF: list[dict[str, Any]] = [
    {"n_estimators": 100, "max_depth": 12, "min_samples_leaf": 2},
    {"n_estimators": 60, "max_depth": 6, "min_samples_leaf": 5},
]
_ADAM = {"alpha": 0.03, "learning_rate_init": 0.02, "max_iter": 100}
_MLP: list[dict[str, Any]] = [
    {"hidden_layer_sizes": [32], "activation": "relu", **_ADAM},
    {"hidden_layer_sizes": [32, 16], "activation": "tanh", **_ADAM},
]
# The slower models try fewer combinations, all with standard scaling.
_GRID = {
    "svm": list(product([*_REDUCTIONS, _SPECTRAL], (10, 30), _SVM)),
    "rf": [(r, *rest) for r in _REDUCTIONS[:2] for rest in zip((30, 10), _RF, strict=True)],
    "mlp": [(r, *rest) for r in _REDUCTIONS[:2] for rest in zip((30, 10), _MLP, strict=True)],
}


def grid(models: Collection[str]) -> list[Candidate]:
    return [Candidate(name, *point) for name in _GRID if name in models for point in _GRID[name]]


def classify(
    candidates: Sequence[Candidate], known: Floats, y: Ints, new: Floats, is_texture: Bools
) -> Ints:
    """Each candidate's classes for the new rows. Candidates share their reductions."""
    reductions = {candidate.reduction for candidate in candidates}
    reduced = {steps: steps.apply(known, new, is_texture) for steps in reductions}
    return np.array(
        [c.classify(reduced[c.reduction][0], y, reduced[c.reduction][1]) for c in candidates]
    )


BEST = "best"


@dataclass(frozen=True)
class Search:
    """Held-out classes by model, and under ``BEST`` those of the search across models."""

    held_out: dict[str, Ints]
    winner: Candidate


def mean_f1(y: Ints, predicted: Ints) -> float:
    return float(Confusion.of(y, predicted).f1.mean())


def nested_search(
    candidates: Sequence[Candidate],
    table: Floats,
    y: Ints,
    fold: Ints,
    is_texture: Bools,
    progress: Progress = silently,
    description: str = "Searching",
) -> Search:
    """Each fold is predicted by the candidate with the best mean F1 across the other folds.

    A fit without folds a and b serves the inner search of both, which halves the work.
    """
    numbers = np.unique(fold).tolist()
    without: dict[tuple[int, ...], Ints] = {}
    for left_out in progress([*combinations(numbers, 1), *combinations(numbers, 2)], description):
        out = np.isin(fold, left_out)
        without[left_out] = np.full((len(candidates), len(y)), -1)
        without[left_out][:, out] = classify(
            candidates, table[~out], y[~out], table[out], is_texture
        )

    def scores(*held: int) -> Floats:
        others = [number for number in numbers if number not in held]
        predicted = np.hstack([without[tuple(sorted((*held, n)))][:, fold == n] for n in others])
        truth = np.concatenate([y[fold == number] for number in others])
        return np.array([mean_f1(truth, row) for row in predicted])

    models = np.array([candidate.model for candidate in candidates])
    allowed = {str(name): models == name for name in dict.fromkeys(models)}
    if len(allowed) > 1:
        allowed[BEST] = np.ones(len(models), dtype=bool)
    held_out: dict[str, Ints] = {name: np.empty_like(y) for name in allowed}
    for number in numbers:
        inner = scores(number)
        for name, among in allowed.items():
            chosen = np.where(among, inner, -1).argmax()
            held_out[name][fold == number] = without[number,][chosen, fold == number]
    return Search(held_out, candidates[int(scores().argmax())])
