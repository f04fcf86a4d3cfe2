"""Full-spectrum recipes, and ``auto``, which picks among them and the papers' recipes."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from sklearn import config_context

from forecast.extras import MissingExtraError
from forecast.models.folds import Fold
from forecast.spectra.plan import Plan
from forecast.spectra.preprocess import possible_steps
from forecast.spectra.recipes import PAPERS, Choices, Recipe, start
from forecast.spectra.samples import Samples, inner_folds
from forecast.spectra.spectra import RuledOutError
from forecast.spectra.tuning import SEARCHES

_CHAINS = ((), ("derivative",), ("smooth", "derivative"), ("normalise",), ("snv",))
_MOST_TO_CHOOSE_ON = 1500


def _ranked(
    name: str, trim: tuple[str, ...], samples: Samples, choices: Choices, splits: Sequence[Fold]
) -> list[tuple[Plan, float]]:
    """A classifier on all bands after each preprocessing, tuned, with its accuracy. Best first."""
    tried: dict[tuple[str, ...], tuple[Plan, float]] = {}
    for chain in _CHAINS:
        plan = start(name, samples, choices, trim + chain, name)
        if plan.steps not in tried:
            X = np.nan_to_num(plan.features(samples.spectra))
            settings, accuracy = SEARCHES[name](X, samples.y, splits)
            tried[plan.steps] = replace(plan, settings=settings), accuracy
    return sorted(tried.values(), key=lambda trial: -trial[1])


def _trim(samples: Samples, choices: Choices, splits: Sequence[Fold]) -> tuple[str, ...]:
    """Water bands are noise outdoors and signal under a lamp. They go if that gains a point."""
    trim = possible_steps(samples.spectra.nm, ["water"])[0]
    if not trim:
        return ()
    whole, dry = (_ranked("pls-da", each, samples, choices, splits)[0][1] for each in ((), trim))
    return trim if dry > whole + 0.01 else ()


def _seconded(ranked: list[tuple[Plan, float]]) -> Plan:
    """Which preprocessing comes first is partly luck, so the best three vote."""
    plans = [plan for plan, _ in ranked]
    return replace(plans[0], seconds=tuple(plans[1:3]) if len(plans) > 2 else ())


def full_spectrum(name: str, samples: Samples, choices: Choices) -> Plan:
    splits = inner_folds(samples.y, samples.groups, 5, choices.seed)
    return _seconded(_ranked(name, _trim(samples, choices, splits), samples, choices, splits))


def _race(
    recipe: Recipe, samples: Samples, choices: Choices, splits: Sequence[Fold], to_beat: float
) -> tuple[float, list[str]]:
    """A recipe's held-out accuracy and what it skipped.

    It is given up once it cannot win, or is a standard error behind.
    """
    right = np.empty(0)
    for train, test in splits:
        plan = recipe(samples.rows(train), choices)
        predicted = plan.fit(samples.rows(train)).predict(samples.spectra.rows(test))
        right = np.append(right, predicted == samples.y[test])
        at_best = 1 - (right == 0).sum() / sum(len(rows) for _, rows in splits)
        margin = np.sqrt(to_beat * (1 - to_beat) / len(right))
        if at_best <= to_beat or right.mean() < to_beat - margin:
            break
    return float(right.mean()), list(plan.skipped)


def auto(samples: Samples, choices: Choices) -> Plan:
    """The most accurate candidate on inner folds; of equals, the full-spectrum PLS-DA."""
    splits = inner_folds(samples.y, samples.groups, 5, choices.seed)
    trim, plans, accuracy, skipped = _trim(samples, choices, splits), {}, {}, []
    for name in SEARCHES:
        ranked = _ranked(name, trim, samples, choices, splits)
        plans[name], accuracy[name] = _seconded(ranked), ranked[0][1]
    for name, recipe in PAPERS.items():
        try:
            accuracy[name], lacks = _race(recipe, samples, choices, splits, max(accuracy.values()))
        except (RuledOutError, MissingExtraError) as error:
            lacks = [str(error)]
        skipped += [f"{name}: {reason}" for reason in lacks]
    best = max(accuracy, key=accuracy.__getitem__)
    plan = plans[best] if best in plans else PAPERS[best](samples, choices)
    race = ", ".join(f"{name} {value:.3f}" for name, value in accuracy.items())
    return replace(
        plan,
        skipped=(*plan.skipped, *skipped) if best in plans else tuple(skipped),
        trail={"Inner accuracy": race, **plan.trail},
    )


RECIPES: dict[str, Recipe] = {
    "auto": auto,
    **PAPERS,
    **{name: partial(full_spectrum, name) for name in SEARCHES},
}


def choose(recipe: Recipe, samples: Samples, choices: Choices) -> Plan:
    """A recipe's plan. Kernels grow as the square of the rows, so a large table is sampled."""
    with config_context(skip_parameter_validation=True):  # thousands of small fits
        return recipe(samples.at_most(_MOST_TO_CHOOSE_ON, choices.seed), choices)
