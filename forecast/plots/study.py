"""Compare the models on each flight and on all together, with parts of the field held out."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import norm
from sklearn.metrics import confusion_matrix

from forecast.arrays import Floats, Ints
from forecast.errors import InputError
from forecast.models.confusion import Confusion
from forecast.models.folds import folds, spatial_blocks
from forecast.plots.measurements import Measurements, View, side_by_side, views
from forecast.plots.pipeline import Candidate, grid
from forecast.plots.search import mean_f1, nested_search
from forecast.progress import Progress, silently

UNKNOWN = -1
LEAST_FOLDS = 3
LEAST_PER_CLASS = 3


@dataclass(frozen=True)
class Comparison:
    """One view's results. ``held_out`` has each model's class for each of ``plots``.

    ``chosen`` is the entry of ``held_out`` that scores ``winner``, the pipeline or the CNN's
    weights that are kept.
    """

    plots: Ints
    held_out: dict[str, Ints]
    chosen: str
    winner: Candidate | bytes


@dataclass(frozen=True)
class Study:
    """``y`` and ``fold`` are by plot, and ``UNKNOWN`` for a plot that takes no part."""

    measurements: Measurements
    classes: tuple[str, ...]
    y: Ints
    fold: Ints
    comparisons: dict[str, Comparison]

    def confusion(self, view: str, model: str | None = None) -> Confusion:
        found = self.comparisons[view]
        predicted, labels = found.held_out[model or found.chosen], range(len(self.classes))
        counts = confusion_matrix(self.y[found.plots], predicted, labels=list(labels))
        return Confusion(self.classes, counts)


def beats_chance(confusion: Confusion) -> bool:
    """Whether mean recall exceeds that of predictions dealt at random, at the 5% level."""
    sizes, calls = confusion.counts.sum(axis=1), confusion.counts.sum(axis=0)
    present = sizes > 0
    share = calls[present] / calls.sum()
    excess = (confusion.producers_accuracy[present] - share).sum()
    return bool(excess > norm.ppf(0.95) * np.sqrt((share * (1 - share) / sizes[present]).sum()))


def worst_or_not(confusion: Confusion) -> Confusion:
    """The last class against all others together."""
    sides = [0, len(confusion.classes) - 1]
    counts = np.add.reduceat(np.add.reduceat(confusion.counts, sides), sides, axis=1)
    return Confusion((False, True), counts)


def assign_folds(
    y: Ints, groups: NDArray[Any] | None, centres: Floats | None, count: int, seed: int = 0
) -> Ints:
    """Whole groups if there are any, else blocks of the field, else plots dealt at random."""
    known = np.flatnonzero(y != UNKNOWN)
    if groups is not None:
        groups = groups[known]
    elif centres is not None:
        groups = spatial_blocks(centres[known], count)
    if groups is not None and len(set(groups)) < LEAST_FOLDS:
        raise InputError(
            f"The graded plots fall in {len(set(groups))} groups, and tuning and testing need "
            f"{LEAST_FOLDS}. Give --group a column with more values."
        )
    fold = np.full(len(y), UNKNOWN)
    for number, (_, held_out) in enumerate(folds(y[known], groups, count, seed)):
        fold[known[held_out]] = number
    if (fold[known] == UNKNOWN).any():
        raise InputError(
            "With one block or group held out, the other plots are all of one class, so no model "
            "can be tested. Grade plots of each class in several blocks or groups."
        )
    return fold


def compare(
    measurements: Measurements,
    classes: tuple[str, ...],
    y: Ints,
    fold: Ints,
    models: Collection[str],
    epochs: int,
    progress: Progress = silently,
) -> Study:
    each = views(measurements.flights)
    plots = {
        name: np.flatnonzero(measurements.usable(view) & (fold != UNKNOWN))
        for name, view in each.items()
    }
    for name, rows in plots.items():
        counts = np.bincount(y[rows], minlength=len(classes))
        if len(set(fold[rows])) < LEAST_FOLDS or counts.min() < LEAST_PER_CLASS:
            raise InputError(
                f"The graded plots with usable images in {name} are too few to test a model: "
                f"{counts.min()} of class {classes[counts.argmin()]!r}, and {len(rows)} in "
                f"{len(set(fold[rows]))} folds. Grade more, leave out a flight, or merge mosaics "
                "that are parts of one flight."
            )

    def on(name: str, view: View, rows: Ints) -> Comparison:
        held_out: dict[str, Ints] = {}
        if candidates := grid(models):
            table = side_by_side(measurements.values, view)[rows]
            is_texture = np.tile(measurements.features.is_texture, len(view))
            search = nested_search(
                candidates, table, y[rows], fold[rows], is_texture, progress, f"Tuning on {name}"
            )
            held_out, chosen = search.held_out, list(search.held_out)[-1]
            if "cnn" not in models:
                return Comparison(rows, held_out, chosen, search.winner)

        from forecast.plots.cnn import Cnn

        crops, truth = measurements.crops_of(view, rows), y[rows]
        held_out["cnn"] = np.empty_like(truth)
        for number in progress(np.unique(fold[rows]).tolist(), f"Training the CNN on {name}"):
            out = fold[rows] == number
            cnn = Cnn.train(crops[~out], truth[~out], len(classes), epochs)
            held_out["cnn"][out] = cnn.predict(crops[out])
        if candidates and mean_f1(truth, held_out[chosen]) >= mean_f1(truth, held_out["cnn"]):
            return Comparison(rows, held_out, chosen, search.winner)
        weights = Cnn.train(crops, truth, len(classes), epochs).to_bytes()
        return Comparison(rows, held_out, "cnn", weights)

    comparisons = {name: on(name, view, plots[name]) for name, view in each.items()}
    return Study(measurements, classes, y, fold, comparisons)
