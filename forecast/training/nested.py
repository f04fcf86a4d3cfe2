"""Fit the best model to a table, and score the whole procedure on rows that it never saw."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from joblib import Parallel, delayed
from sklearn.model_selection import StratifiedShuffleSplit

from forecast.arrays import Floats, Ints
from forecast.errors import InputError
from forecast.models.best import BestModel
from forecast.models.candidates import candidates
from forecast.models.folds import Fold, folds
from forecast.models.names import AUTO, BASE_RATE, STACKING
from forecast.models.predictors import Blend
from forecast.models.roles import Roles
from forecast.models.skill import Skill
from forecast.progress import Progress
from forecast.training.scores import FEWEST_SURVEYS, HeldOut, skill

FEWEST_OF_A_CLASS = 5
RANDOM_SPLITS = 10
_MOST_FOLDS = 40
_WORTH_PROCESSES = 10_000  # cells of the table

HeldOutBy = Literal["season", "block", "group", "row"]


@dataclass(frozen=True)
class Evaluation:
    """``model`` was fitted to every row, and ``fitted`` holds each outer fold's own."""

    model: Blend
    thresholds: tuple[float, float] | None
    fitted: list[tuple[Ints, BestModel]]
    held_out: HeldOut
    skill: Skill
    candidates: dict[str, Skill]
    random_splits: Floats  # (scores, splits)


def require_enough(y: Ints) -> None:
    if len(y) < FEWEST_SURVEYS or min(y.sum(), len(y) - y.sum()) < FEWEST_OF_A_CLASS:
        raise InputError(
            f"{len(y)} rows can be used, and {y.sum()} of them are epidemics. Training needs "
            f"{FEWEST_SURVEYS}, with {FEWEST_OF_A_CLASS} epidemics and as many without. Add "
            "surveys or their weather, or check what counts as an epidemic."
        )


def evaluate(
    X: Floats,
    y: Ints,
    groups: Ints | None,
    roles: Roles,
    force: str,
    progress: Progress,
    *,
    random_splits: bool = True,
) -> Evaluation:
    """Each outer fold repeats the choice of model, settings and thresholds without its own rows.

    Left to choose, a procedure that does not beat the base rate there yields the base rate.
    """
    require_enough(y)
    if force not in (AUTO, BASE_RATE, STACKING, *candidates(roles)):
        raise InputError(f"The model {force!r} needs factors that are not here. Choose another.")
    outer = folds(y, groups, _MOST_FOLDS if groups is not None else 10)
    everything = np.arange(len(y))
    splitter = StratifiedShuffleSplit(RANDOM_SPLITS, test_size=0.3, random_state=0)
    splits: list[Fold] = [
        (everything, everything),
        *outer,
        *list(splitter.split(X, y)) * random_splits,
    ]
    parallel = Parallel(-1 if X.size > _WORTH_PROCESSES else 1, return_as="generator")
    fits = parallel(
        delayed(BestModel(force=force, roles=roles).fit)(
            X[rows], y[rows], None if groups is None else groups[rows]
        )
        for rows, _ in splits
    )
    steps = progress(splits, "Comparing models on held-out rows")
    (_, final), *fitted = [(test, fit) for fit, (_, test) in zip(fits, steps, strict=True)]
    fitted, at_random = fitted[: len(outer)], fitted[len(outer) :]

    units = everything if groups is None else groups
    held_out = _held_out(X, y, fitted)
    if (overall := skill(held_out, units, "observed", None)) is None:
        raise InputError(
            "One group holds all the epidemics, or all the others: none can be held out."
        )
    each = {
        name: skill(_held_out(X, y, fitted, name), units, "observed", None)
        for name in final.models_
    }
    beaten = force == AUTO and overall.brier_skill.value <= 0
    return Evaluation(
        model=final.models_[BASE_RATE] if beaten else final.model_,
        thresholds=None if beaten else final.thresholds_,
        fitted=fitted,
        held_out=held_out,
        skill=overall,
        candidates={name: found for name, found in each.items() if found},
        random_splits=np.array(
            [_held_out(X, y, [one]).rows(one[0]).scores()[:, 0] for one in at_random]
        ).T,
    )


def _held_out(
    X: Floats, y: Ints, fitted: list[tuple[Ints, BestModel]], name: str | None = None
) -> HeldOut:
    probability, base_rate, threshold = np.full((3, len(y)), np.nan)
    for rows, fit in fitted:
        probability[rows] = (fit.models_[name] if name else fit.model_).probability(X[rows])
        base_rate[rows] = fit.model_.base_rate
        threshold[rows] = fit.thresholds_[1] if fit.thresholds_ else 0.5
    return HeldOut(y, probability, base_rate, threshold)
