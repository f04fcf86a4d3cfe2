"""Nested cross-validation: a recipe never sees the spectra on which it is scored."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.utils.parallel import Parallel, delayed

from forecast.arrays import Ints
from forecast.errors import InputError
from forecast.models.folds import Fold, folds
from forecast.progress import Progress, silently
from forecast.spectra.auto import choose
from forecast.spectra.detector import Detector
from forecast.spectra.plan import Plan
from forecast.spectra.recipes import Choices, Recipe
from forecast.spectra.samples import Samples
from forecast.spectra.spectra import Spectra


@dataclass(frozen=True)
class Validation:
    """``predicted`` is (repeats, samples). ``plan`` was made on all the samples."""

    plan: Plan
    fold_plans: list[Plan]
    predicted: Ints


def grouped_with_copies(spectra: Spectra, groups: Ints | None) -> Ints | None:
    """Groups in which copies of a spectrum stay together, since a copy would leak the answer."""
    copies = np.unique(spectra.values, axis=0, return_inverse=True)[1]
    if groups is None:
        return copies if copies.max() + 1 < len(copies) else None
    size = groups.max() + copies.max() + 2
    links = coo_array((np.ones(len(copies)), (groups, copies + groups.max() + 1)), (size, size))
    return np.asarray(connected_components(links, directed=False)[1][groups])


def outer_folds(samples: Samples, count: int, seed: int) -> list[Fold]:
    """Folds that hold out every sample once."""
    splits = folds(samples.y, samples.groups, count, seed)
    one_group = samples.groups is not None and len(np.unique(samples.groups)) == 1
    if one_group or sum(len(test) for _, test in splits) < len(samples):
        raise InputError(
            "The groups are too few to hold any out and still train on two classes. Group by "
            "something smaller, such as plot or plant, with several groups in each class."
        )
    return splits


def _trial(
    recipe: Recipe, train: Samples, choices: Choices, test: Spectra | None
) -> tuple[Plan, Ints | None]:
    plan = choose(recipe, train, choices)
    return plan, None if test is None else Detector(plan, train).predict(test)


def validate(
    recipe: Recipe,
    samples: Samples,
    choices: Choices,
    repeats: Sequence[Sequence[Fold]],
    *,
    jobs: int = 1,
    progress: Progress = silently,
) -> Validation:
    held_out = [(repeat, *fold) for repeat, splits in enumerate(repeats) for fold in splits]
    work = [(samples, None)] + [
        (samples.rows(train), samples.spectra.rows(test)) for _, train, test in held_out
    ]
    trials = Parallel(min(jobs, len(work)), return_as="generator")(
        delayed(_trial)(recipe, train, choices, test) for train, test in work
    )
    steps = progress(work, "Fitting on all spectra and in each fold")
    (plan, _), *results = [trial for _, trial in zip(steps, trials, strict=True)]
    predicted = np.empty((len(repeats), len(samples)), dtype=int)
    for (repeat, _, test), (_, codes) in zip(held_out, results, strict=True):
        predicted[repeat, test] = codes
    return Validation(plan, [plan for plan, _ in results], predicted)
