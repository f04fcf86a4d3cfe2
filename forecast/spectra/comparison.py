"""The papers' comparisons of preprocessings, single indices and classifiers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from forecast.arrays import Floats, Ints
from forecast.learning.labelled import Fold, Labelled
from forecast.learning.scores import Confusion
from forecast.progress import Progress, silently
from forecast.spectra.detector import DESIGNED, Plan
from forecast.spectra.indices import NARROWBAND, index_values
from forecast.spectra.preprocess import possible_steps
from forecast.spectra.recipes import Choices, choose, tuned, tvif_svm
from forecast.spectra.separability import IndexSearch, best_threshold, jm_distances, ranking
from forecast.spectra.spectra import RuledOutError, Spectra

PREPROCESSINGS = ("reflectance", "continuum", "derivative", "snv", "3sv")


def _scores(y: Ints, predicted: Ints) -> dict[str, float]:
    confusion = Confusion.of(y, predicted)
    return {"oa": float(confusion.accuracy), "kappa": float(confusion.kappa)}


def _held_out(
    samples: Labelled[Spectra], splits: Sequence[Fold], plans: Sequence[Plan], classifier: str
) -> dict[str, float]:
    """Scores of each fold's own features under one classifier."""
    predicted = np.empty(len(samples), dtype=int)
    for plan, (train, test) in zip(plans, splits, strict=True):
        part = samples[train]
        fitted = tuned(replace(plan, classifier=classifier), part.at_most(1500, 0)).fit(part)
        predicted[test] = fitted.predict(samples.X[test])
    return _scores(samples.y, predicted)


def compare_preprocessings(
    samples: Labelled[Spectra],
    splits: Sequence[Fold],
    classifiers: Sequence[str],
    progress: Progress = silently,
) -> tuple[pd.DataFrame, list[str]]:
    """TVIF after each preprocessing (nitrogen and mosaic, Table 6), and what was ruled out."""
    rows, skipped = [], []
    for name in progress(PREPROCESSINGS, "Comparing preprocessings"):
        wanted = ("vnir",) if name == "reflectance" else ("vnir", name)
        steps, reasons = possible_steps(samples.X.nm, wanted)
        skipped += reasons
        if name == "reflectance" or name in steps:
            choices = Choices(steps, "lda")
            plans = [choose(tvif_svm, samples[train], choices) for train, _ in splits]
            bands = ", ".join(choose(tvif_svm, samples, choices).feature_names)
            for classifier in classifiers:
                scores = _held_out(samples, splits, plans, classifier)
                rows.append({"preprocessing": name, "classifier": classifier, **scores})
                rows[-1]["bands"] = bands
    return pd.DataFrame(rows), list(dict.fromkeys(skipped))


def threshold_classes(train: Floats, y: Ints, test: Floats) -> Ints:
    """Classes by one feature: the best threshold between each two classes casts a vote."""
    codes = np.unique(y)
    votes = np.zeros((len(test), len(codes)))
    for i, j in combinations(range(len(codes)), 2):
        a, b = train[y == codes[i]], train[y == codes[j]]
        cut = best_threshold(a[:, None], b[:, None])[0][0]
        first = test <= cut if a.mean() <= b.mean() else test >= cut
        votes[:, i] += first
        votes[:, j] += ~first
    return np.asarray(codes[votes.argmax(axis=1)])


def compare_indices(
    samples: Labelled[Spectra],
    splits: Sequence[Fold],
    classifiers: Sequence[str],
    progress: Progress = silently,
) -> tuple[pd.DataFrame, list[str]]:
    """Each index alone, best first, and the names of those that could not be computed.

    The ranking measures describe all the samples. Accuracies are held out, with the designed
    index searched for anew in each fold. Classifiers are tried on the best six indices.
    """
    values, skipped = index_values(samples.X, NARROWBAND.values())
    skipped += [name for name, index in values.items() if not np.isfinite(index).all()]
    values = {name: index for name, index in values.items() if name not in skipped}
    plans = {name: [Plan("index", (), (), (name,))] * len(splits) for name in values}
    try:
        values[DESIGNED] = _designed(samples).features(samples.X)[:, 0]
        plans[DESIGNED] = [_designed(samples[train]) for train, _ in splits]
    except RuledOutError:
        skipped.append(DESIGNED)
    if not values:
        raise RuledOutError("These wavelengths give none of the indices.")
    table = ranking(values, samples.y, ordered=samples.ordered, seed=0)
    rows = []
    for rank, name in enumerate(progress(list(table.index), "Comparing indices")):
        row = _by_pair(values[name], samples.y, samples.classes)
        scores = {"threshold": _thresholded(samples, splits, plans[name])}
        for classifier in classifiers if rank < 6 else ():
            scores[classifier] = _held_out(samples, splits, plans[name], classifier)
        rows.append(row | {f"{by}_{k}": v for by, each in scores.items() for k, v in each.items()})
    return table.join(pd.DataFrame(rows, table.index)).reset_index(), skipped


def _designed(samples: Labelled[Spectra]) -> Plan:
    search = IndexSearch(samples.X.nm, ordered=samples.ordered)
    return Plan("index", (), (), designed=search.fit(samples.X.values, samples.y).index_)


def _by_pair(index: Floats, y: Ints, classes: Sequence[str]) -> dict[str, float]:
    names = [f"jm {a} / {b}" for a, b in combinations(classes, 2)]
    distances = jm_distances(index[:, None], y)[:, 0]
    return dict(zip(names, distances, strict=True)) if 1 < len(names) <= 6 else {}


def _thresholded(
    samples: Labelled[Spectra], splits: Sequence[Fold], plans: Sequence[Plan]
) -> Mapping[str, float]:
    predicted = np.empty(len(samples), dtype=int)
    for plan, (train, test) in zip(plans, splits, strict=True):
        index = plan.features(samples.X)[:, 0]
        predicted[test] = threshold_classes(index[train], samples.y[train], index[test])
    return _scores(samples.y, predicted)
