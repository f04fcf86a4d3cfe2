"""A study of a trial: its held-out predictions, and the models kept to grade other plots."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import scale

from forecast.arrays import Bools, Floats, Ints
from forecast.errors import InputError
from forecast.learning.estimators import classifier
from forecast.learning.labelled import Labelled, hold_out, spatial_blocks
from forecast.learning.scores import Scores
from forecast.plots.features import MOST_LEVELS, FeatureSet
from forecast.plots.measurements import CROP_SIZE, Measurements, side_by_side, views
from forecast.plots.pipeline import Candidate, classify, grid, mean_f1, nested_search
from forecast.progress import Progress, silently

UNKNOWN = -1
LEAST_FOLDS = 3
LEAST_PER_CLASS = 3


@dataclass(frozen=True)
class Method:
    """The ``models`` to compare, among svm, rf, mlp and cnn, and how. ``levels`` are of grey."""

    models: tuple[str, ...] = ("svm", "rf", "mlp")
    folds: int = 5
    seed: int = 0
    levels: int = MOST_LEVELS
    epochs: int = 30
    crop_size: int = CROP_SIZE


@dataclass(frozen=True)
class Comparison:
    """One view's results. ``held_out`` has each model's class for each of the ``graded`` plots.

    ``chosen`` is the entry of ``held_out`` that scores ``winner``, the pipeline or the CNN's
    weights that are kept.
    """

    graded: Labelled[Ints]
    held_out: dict[str, Ints]
    chosen: str
    winner: Candidate | bytes

    @cached_property
    def scores(self) -> dict[str, Scores]:
        """By model."""
        return {
            name: Scores.of_classes(self.graded, found) for name, found in self.held_out.items()
        }

    def scores_of_worst(self) -> Scores:
        """The chosen model's, for the last class against all others together."""
        worst = len(self.graded.classes) - 1
        rows = replace(
            self.graded, y=(self.graded.y == worst).astype(int), classes=("rest", "worst")
        )
        return Scores.of_classes(rows, (self.held_out[self.chosen] == worst).astype(int))


@dataclass(frozen=True)
class Study:
    """``y`` and ``fold`` are by plot, and ``UNKNOWN`` for a plot that takes no part."""

    measurements: Measurements
    classes: tuple[str, ...]
    y: Ints
    fold: Ints
    comparisons: dict[str, Comparison]

    def scores(self, view: str) -> Scores:
        """Of the model that is kept for a view."""
        return self.comparisons[view].scores[self.comparisons[view].chosen]


def assign_folds(
    graded: Labelled[Ints], centres: Floats | None, count: int, seed: int = 0
) -> tuple[Labelled[Ints], Ints]:
    """The plots with their groups, and the fold of each.

    Plots without groups are grouped in blocks of the field, if their ``centres`` are known.
    """
    if graded.groups is None and centres is not None:
        graded = replace(graded, groups=spatial_blocks(centres[graded.X], count))
    fold = np.empty(len(graded), dtype=int)
    for number, (_, held_out) in enumerate(hold_out(graded, count, seed, LEAST_FOLDS)):
        fold[held_out] = number
    return graded, fold


def compare(
    measurements: Measurements,
    graded: Labelled[Ints],
    centres: Floats | None,
    method: Method,
    progress: Progress = silently,
) -> Study:
    """Score the models on each flight, and on all together.

    ``graded`` holds plots by their number in the measurements, and ``centres`` every plot's
    position [m], if that is known.
    """
    y, fold = np.full((2, len(measurements.ids)), UNKNOWN)
    y[graded.X] = graded.y
    seen = np.asarray(np.isfinite(measurements.values[..., 0]).any(axis=0))
    graded, folds = assign_folds(graded[seen[graded.X]], centres, method.folds, method.seed)
    fold[graded.X] = folds
    each = views(measurements.flights)
    usable = {name: graded[measurements.usable(view)[graded.X]] for name, view in each.items()}
    for name, rows in usable.items():
        counts = np.bincount(rows.y, minlength=len(rows.classes))
        if len(set(fold[rows.X])) < LEAST_FOLDS or counts.min() < LEAST_PER_CLASS:
            raise InputError(
                f"The graded plots with usable images in {name} are too few to test a model: "
                f"{counts.min()} of class {rows.classes[counts.argmin()]!r}, and {len(rows)} in "
                f"{len(set(fold[rows.X]))} folds. Grade more, leave out a flight, or merge mosaics "
                "that are parts of one flight."
            )
    comparisons = {
        name: _compare_on(measurements, name, rows, fold[rows.X], method, progress)
        for name, rows in usable.items()
    }
    return Study(measurements, graded.classes, y, fold, comparisons)


def _compare_on(
    seen: Measurements,
    name: str,
    rows: Labelled[Ints],
    fold: Ints,
    method: Method,
    progress: Progress,
) -> Comparison:
    view, y, searched = views(seen.flights)[name], rows.y, None
    held_out: dict[str, Ints] = {}
    if candidates := grid(method.models):
        table = side_by_side(seen.values, view)[rows.X]
        is_texture = np.tile(seen.features.is_texture, len(view))
        search = nested_search(
            candidates, table, y, fold, is_texture, progress, f"Tuning on {name}"
        )
        held_out = search.held_out
        searched = Comparison(rows, held_out, list(held_out)[-1], search.winner)
        if "cnn" not in method.models:
            return searched

    from forecast.plots.cnn import Cnn

    crops, by_cnn = seen.crops_of(view, rows.X), np.empty_like(y)
    for number in progress(np.unique(fold).tolist(), f"Training the CNN on {name}"):
        out = fold == number
        cnn = Cnn.train(crops[~out], y[~out], len(rows.classes), method.epochs)
        by_cnn[out] = cnn.predict(crops[out])
    held_out = held_out | {"cnn": by_cnn}
    if searched and mean_f1(y, held_out[searched.chosen]) >= mean_f1(y, by_cnn):
        return replace(searched, held_out=held_out)
    weights = Cnn.train(crops, y, len(rows.classes), method.epochs).to_bytes()
    return Comparison(rows, held_out, "cnn", weights)


def telling_features(study: Study) -> pd.DataFrame:
    """Every feature of every flight, the most important first.

    ``importance`` is a random forest's mean decrease in impurity, which sums to 1.
    ``first_component`` is the correlation with the first principal component.
    """
    seen, rows = study.measurements, list(study.comparisons.values())[-1].graded.X
    table = side_by_side(seen.values, tuple(range(len(seen.flights))))[rows]
    table = scale(SimpleImputer(strategy="median", keep_empty_features=True).fit_transform(table))
    forest = classifier("rf", class_weight="balanced", min_samples_leaf=2)["model"]
    with np.errstate(invalid="ignore"):
        first = scale(PCA(1, random_state=0).fit_transform(table)[:, 0])
    features = {
        "feature": seen.features.names * len(seen.flights),
        "flight": np.repeat(seen.flights, len(seen.features.names)),
        "texture": np.tile(seen.features.is_texture, len(seen.flights)),
        "importance": forest.fit(table, study.y[rows]).feature_importances_,
        "first_component": first @ table / len(table),
    }
    return pd.DataFrame(features).sort_values("importance", ascending=False, kind="stable")


_LIGHT, _NOISE = 0.1, 0.03  # ordinary changes of all bands together, and of one band alone

_LEAST_LIMIT = 4.0

_FAR = 1.5

_LEAST_BATCH = 5


@dataclass(frozen=True)
class FlightModel:
    """A view's model. A pipeline is fitted again from its ``rows`` whenever it is used.

    ``held_out`` is each row's class as predicted by the fold that left it out.
    """

    winner: Candidate | bytes
    rows: Labelled[Floats]
    held_out: Ints

    def __str__(self) -> str:
        return "3D-CNN" if isinstance(self.winner, bytes) else str(self.winner)

    @cached_property
    def scores(self) -> Scores:
        """On the plots that each fold held out."""
        return Scores.of_classes(self.rows, self.held_out)

    def classify(self, table: Floats, features: FeatureSet) -> Ints:
        """A pipeline's classes for rows of features."""
        assert isinstance(self.winner, Candidate)
        is_texture = np.resize(features.is_texture, table.shape[1])
        return np.asarray(classify([self.winner], self.rows.X, self.rows.y, table, is_texture)[0])

    def test_predictions(self, features: FeatureSet) -> Ints:
        """Predictions that tell whether two fits agree. They are made near the training rows,
        since a forest would get those themselves right by memory. A CNN is never fitted again."""
        if isinstance(self.winner, bytes):
            return np.zeros(0, dtype=int)
        return self.classify(0.8 * self.rows.X + 0.2 * self.rows.X[::-1], features)


@dataclass(frozen=True)
class Grader:
    """A model for each flight and for all, with how the plots must be measured for them."""

    classes: tuple[str, ...]
    flights: tuple[str, ...]
    features: FeatureSet
    resolution: float | None
    crop_size: int | None
    models: dict[str, FlightModel]

    @classmethod
    def of(cls, study: Study) -> "Grader":
        seen, models = study.measurements, {}
        for name, view in views(seen.flights).items():
            found = study.comparisons[name]
            rows = found.graded.with_rows(side_by_side(seen.values, view)[found.graded.X])
            models[name] = FlightModel(found.winner, rows, found.held_out[found.chosen])
        crop_size = None if seen.crops is None else seen.crops.shape[-1]
        return cls(study.classes, seen.flights, seen.features, seen.resolution, crop_size, models)

    def grade(self, name: str, seen: Measurements, extrapolate: bool = False) -> tuple[Ints, Bools]:
        """Classes by the model of that name from all of ``seen``, and which plots are unfamiliar.

        The class is ``UNKNOWN`` where a flight misses the plot or the plot is unfamiliar.
        """
        model, view = self.models[name], tuple(range(len(seen.flights)))
        table, usable = side_by_side(seen.values, view), seen.usable(view)
        strange = np.zeros(len(table), dtype=bool)
        for flight in () if extrapolate else view:
            means = flight * len(self.features.names) + np.arange(len(self.features.bands))
            strange[usable] |= unfamiliar(model.rows.X[:, means], table[usable][:, means])
        rows = np.flatnonzero(usable & ~strange)
        classes = np.full(len(table), UNKNOWN)
        if len(rows) and isinstance(model.winner, Candidate):
            classes[rows] = model.classify(table[rows], self.features)
        elif len(rows) and isinstance(model.winner, bytes):
            from forecast.plots.cnn import Cnn

            crops = seen.crops_of(view, rows)
            cnn = Cnn.from_bytes(model.winner, crops.shape[-1], len(self.classes))
            classes[rows] = cnn.predict(crops)
        return classes, strange


def unfamiliar(known: Floats, new: Floats) -> Bools:
    """Both tables hold the plots' mean reflectance, one column a band.

    Distance is Mahalanobis's, on logarithms. A plot is unfamiliar when it lies half as far out
    again as the farthest known one. All are when most lie beyond nearly every known plot, which
    is what another scale, camera, crop or growth stage looks like.
    """
    known, new = (np.log(np.maximum(table, 0) + 0.005) for table in (known, new))
    covariance = np.cov(known, rowvar=False) + _LIGHT**2 + _NOISE**2 * np.eye(known.shape[1])

    def distance(table: Floats) -> Floats:
        offset = table - known.mean(axis=0)
        return np.asarray(np.sqrt((offset * np.linalg.solve(covariance, offset.T).T).sum(axis=1)))

    usual, found = distance(known), distance(new)
    edge = max(float(np.quantile(usual, 0.99)), _LEAST_LIMIT)
    if len(new) >= _LEAST_BATCH and np.median(found) > edge:
        return np.ones(len(new), dtype=bool)
    return np.asarray(found > _FAR * max(usual.max(), _LEAST_LIMIT))
