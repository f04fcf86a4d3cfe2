"""Full-spectrum recipes, and ``auto``, which picks among them and the papers' recipes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from forecast.models.folds import Fold
from forecast.spectra.extra import MissingExtraError
from forecast.spectra.plan import Plan
from forecast.spectra.recipes import PAPERS, Choices, Recipe, start
from forecast.spectra.samples import Samples, inner_folds
from forecast.spectra.spectra import RuledOutError
from forecast.spectra.tuning import SEARCHES

_CHAINS = ((), ("derivative",), ("smooth", "derivative"), ("snv",))
_MOST_TO_CHOOSE_ON = 1500


def _full_spectrum(
    name: str, samples: Samples, choices: Choices, splits: Sequence[Fold]
) -> tuple[Plan, float]:
    """The best preprocessing and settings for a classifier on all bands, and their accuracy."""
    tried: dict[tuple[str, ...], tuple[Plan, float]] = {}
    for steps in (trim + chain for trim in ((), ("water",)) for chain in _CHAINS):
        plan = start(name, samples, replace(choices, classifier=None), steps, name)
        if plan.steps not in tried:
            X = np.nan_to_num(plan.features(samples.spectra))
            settings, accuracy = SEARCHES[name](X, samples.y, splits)
            tried[plan.steps] = replace(plan, settings=settings), accuracy
    return max(tried.values(), key=lambda trial: trial[1])


def full_spectrum(name: str, samples: Samples, choices: Choices) -> Plan:
    splits = inner_folds(samples.y, samples.groups, 5, choices.seed)
    return _full_spectrum(name, samples, choices, splits)[0]


def _race(
    recipe: Recipe, samples: Samples, choices: Choices, splits: Sequence[Fold], to_beat: float
) -> tuple[float, list[str]]:
    """A recipe's held-out accuracy and what it skipped. It is given up once it is far behind."""
    right = np.empty(0)
    for train, test in splits:
        plan = recipe(samples.rows(train), choices)
        predicted = plan.fit(samples.rows(train)).predict(samples.spectra.rows(test))
        right = np.append(right, predicted == samples.y[test])
        if right.mean() < to_beat - 2 * np.sqrt(to_beat * (1 - to_beat) / len(right)):
            break
    return float(right.mean()), list(plan.skipped)


def auto(samples: Samples, choices: Choices) -> Plan:
    """The most accurate candidate on inner folds; of equals, the full-spectrum PLS-DA."""
    splits = inner_folds(samples.y, samples.groups, 5, choices.seed)
    plans, accuracy, skipped = {}, {}, []
    for name in SEARCHES:
        plans[name], accuracy[name] = _full_spectrum(name, samples, choices, splits)
    for name, recipe in PAPERS.items():
        try:
            accuracy[name], lacks = _race(recipe, samples, choices, splits, max(accuracy.values()))
        except (RuledOutError, MissingExtraError) as error:
            lacks = [str(error)]
        skipped += [f"{name}: {reason}" for reason in lacks]
    best = max(accuracy, key=accuracy.__getitem__)
    plan = plans[best] if best in plans else PAPERS[best](samples, choices)
    race = ", ".join(f"{name} {value:.3f}" for name, value in accuracy.items())
    return replace(plan, skipped=tuple(skipped), trail={"Inner accuracy": race, **plan.trail})


RECIPES: dict[str, Recipe] = {
    "auto": auto,
    **PAPERS,
    **{name: partial(full_spectrum, name) for name in SEARCHES},
}


def choose(recipe: Recipe, samples: Samples, choices: Choices) -> Plan:
    """A recipe's plan. Kernels grow as the square of the rows, so a large table is sampled."""
    return recipe(samples.at_most(_MOST_TO_CHOOSE_ON, choices.seed), choices)
