"""The recipes. Each looks at training spectra and returns its plan; ``auto`` picks among them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from sklearn import config_context
from sklearn.pipeline import Pipeline

from forecast.arrays import Floats
from forecast.canopy.indices import Index
from forecast.errors import MissingExtraError
from forecast.learning.labelled import Fold, Labelled, inner_folds
from forecast.spectra.classifiers import SEARCHES, tune
from forecast.spectra.detector import DESIGNED, Plan, as_reflectance
from forecast.spectra.indices import NARROWBAND, SHEATH_BLIGHT, index_values
from forecast.spectra.preprocess import possible_steps, preprocess
from forecast.spectra.selectors import (
    CARS,
    SPA,
    CorrelationFilter,
    ForestElimination,
    LoadingPeaks,
    Selector,
    TopSeparable,
    VIFPruning,
)
from forecast.spectra.separability import IndexSearch, ranking
from forecast.spectra.spectra import RuledOutError, Spectra


@dataclass(frozen=True)
class Choices:
    """What the user put in place of a recipe's own preprocessing and classifier."""

    steps: tuple[str, ...] | None = None
    classifier: str | None = None
    seed: int = 0


Recipe = Callable[[Labelled[Spectra], Choices], Plan]


def rbvi_stacking(samples: Labelled[Spectra], choices: Choices) -> Plan:
    """The leaf blast paper: an index designed on the data, and the five that rank best."""
    plan = start("rbvi-stacking", samples, choices, ("smooth",), "stacking")
    spectra = as_reflectance(samples.X, plan.steps)
    plan, candidates = _indices(plan, spectra, NARROWBAND.values())
    try:
        search = IndexSearch(spectra.nm, ordered=samples.ordered).fit(spectra.values, samples.y)
    except RuledOutError as error:
        if not candidates:
            raise RuledOutError(f"rbvi-stacking has no index to use: {error}.") from None
        plan = replace(plan, skipped=(*plan.skipped, str(error)))
    else:
        plan, candidates[DESIGNED] = replace(plan, designed=search.index_), search.index_(spectra)
    order = ranking(candidates, samples.y, ordered=samples.ordered, seed=plan.seed).index
    best = tuple(name for name in order if name != DESIGNED)[:5]
    trail = {"Spearman, mutual information and JM ranking": ", ".join(order[:10]) + ", …"}
    return tuned(replace(plan, bands=(), indices=best, trail=trail), samples)


def stepwise_svm(samples: Labelled[Spectra], choices: Choices) -> Plan:
    """The sheath blight paper: key bands and indices, thinned by importance and correlation."""
    plan = start("stepwise-svm", samples, choices, ("water", "normalise"), "svm")
    spectra = _defined(preprocess(samples.X, plan.steps))
    finders = {"CARS": CARS(seed=plan.seed), "SPA": SPA(seed=plan.seed), "PCA": LoadingPeaks()}
    found = {
        name: finder.fit(spectra.values, samples.y, samples.groups).chosen_
        for name, finder in finders.items()
    }
    plan, indices = _indices(plan, as_reflectance(samples.X, plan.steps), SHEATH_BLIGHT)
    plan = replace(plan, trail={name: f"{len(bands)} bands" for name, bands in found.items()})
    screen = {
        "RF-RFE": ForestElimination(seed=plan.seed),
        "JM and correlation": CorrelationFilter(),
    }
    key_bands = spectra.bands(np.unique(np.hstack(list(found.values()))))
    return _screened(plan, samples, key_bands, indices, screen)


def tvif_svm(samples: Labelled[Spectra], choices: Choices) -> Plan:
    """The nitrogen and mosaic paper: the most separable bands, less the collinear ones."""
    plan = start("tvif-svm", samples, choices, ("vnir", "3sv"), "svm")
    screen = {"Top 5% by threshold": TopSeparable(), "VIF under 10": VIFPruning()}
    return _screened(plan, samples, _defined(preprocess(samples.X, plan.steps)), {}, screen)


PAPERS: dict[str, Recipe] = {
    "rbvi-stacking": rbvi_stacking,
    "stepwise-svm": stepwise_svm,
    "tvif-svm": tvif_svm,
}


def start(
    recipe: str,
    samples: Labelled[Spectra],
    choices: Choices,
    steps: tuple[str, ...],
    classifier: str,
) -> Plan:
    wanted = steps if choices.steps is None else choices.steps
    steps, reasons = possible_steps(samples.X.nm, wanted)
    classifier = choices.classifier or classifier
    return Plan(recipe, steps, classifier=classifier, seed=choices.seed, skipped=tuple(reasons))


def tuned(plan: Plan, samples: Labelled[Spectra]) -> Plan:
    splits = inner_folds(samples.y, samples.groups, 5, plan.seed)
    X = np.nan_to_num(plan.features(samples.X))
    return replace(plan, settings=tune(plan.classifier, X, samples.y, splits))


def _defined(spectra: Spectra) -> Spectra:
    return Spectra(spectra.nm, np.nan_to_num(spectra.values))


def _indices(
    plan: Plan, spectra: Spectra, catalogue: Iterable[Index]
) -> tuple[Plan, dict[str, Floats]]:
    found, lacking = index_values(spectra, catalogue)
    undefined = [name for name, values in found.items() if not np.isfinite(values).all()]
    reasons = {"lacking wavelengths": lacking, "undefined for some spectra": undefined}
    skipped = [f"indices {why}: {', '.join(names)}" for why, names in reasons.items() if names]
    usable = {name: values for name, values in found.items() if name not in undefined}
    return replace(plan, skipped=(*plan.skipped, *skipped)), usable


def _screened(
    plan: Plan,
    samples: Labelled[Spectra],
    bands: Spectra,
    indices: Mapping[str, Floats],
    steps: Mapping[str, Selector],
) -> Plan:
    X = np.column_stack([bands.values, *indices.values()])
    groups = {f"{name}__groups": samples.groups for name in steps}
    Pipeline(list(steps.items())).fit(X, samples.y, **groups)
    kept, trail = np.arange(X.shape[1]), dict(plan.trail)
    for name, step in steps.items():
        trail[name] = f"{len(step.chosen_)} of {len(kept)} features"
        kept = kept[step.get_support()]
    names = [name for column, name in enumerate(indices, len(bands.nm)) if column in kept]
    nm = bands.nm[kept[kept < len(bands.nm)]].tolist()
    return tuned(replace(plan, bands=tuple(nm), indices=tuple(names), trail=trail), samples)


_CHAINS = ((), ("derivative",), ("smooth", "derivative"), ("normalise",), ("snv",))
_MOST_TO_CHOOSE_ON = 1500


def _ranked(
    name: str,
    trim: tuple[str, ...],
    samples: Labelled[Spectra],
    choices: Choices,
    splits: Sequence[Fold],
) -> list[tuple[Plan, float]]:
    """A classifier on all bands after each preprocessing, tuned, with its accuracy. Best first."""
    tried: dict[tuple[str, ...], tuple[Plan, float]] = {}
    for chain in _CHAINS:
        plan = start(name, samples, choices, trim + chain, name)
        if plan.steps not in tried:
            X = np.nan_to_num(plan.features(samples.X))
            settings, accuracy = SEARCHES[name](X, samples.y, splits)
            tried[plan.steps] = replace(plan, settings=settings), accuracy
    return sorted(tried.values(), key=lambda trial: -trial[1])


def _trim(samples: Labelled[Spectra], choices: Choices, splits: Sequence[Fold]) -> tuple[str, ...]:
    """Water bands are noise outdoors and signal under a lamp. They go if that gains a point."""
    trim = possible_steps(samples.X.nm, ["water"])[0]
    if not trim:
        return ()
    whole, dry = (_ranked("pls-da", each, samples, choices, splits)[0][1] for each in ((), trim))
    return trim if dry > whole + 0.01 else ()


def _with_voters(ranked: list[tuple[Plan, float]]) -> Plan:
    """Which preprocessing comes first is partly luck, so the best three vote."""
    plans = [plan for plan, _ in ranked]
    return replace(plans[0], seconds=tuple(plans[1:3]) if len(plans) > 2 else ())


def full_spectrum(name: str, samples: Labelled[Spectra], choices: Choices) -> Plan:
    splits = inner_folds(samples.y, samples.groups, 5, choices.seed)
    return _with_voters(_ranked(name, _trim(samples, choices, splits), samples, choices, splits))


def _held_out_accuracy(
    recipe: Recipe,
    samples: Labelled[Spectra],
    choices: Choices,
    splits: Sequence[Fold],
    to_beat: float,
) -> tuple[float, list[str]]:
    """A recipe's held-out accuracy and what it skipped.

    It is given up once it cannot win, or is a standard error behind.
    """
    right = np.empty(0)
    for train, test in splits:
        plan = recipe(samples[train], choices)
        predicted = plan.fit(samples[train]).predict(samples.X[test])
        right = np.append(right, predicted == samples.y[test])
        at_best = 1 - (right == 0).sum() / sum(len(rows) for _, rows in splits)
        margin = np.sqrt(to_beat * (1 - to_beat) / len(right))
        if at_best <= to_beat or right.mean() < to_beat - margin:
            break
    return float(right.mean()), list(plan.skipped)


def auto(samples: Labelled[Spectra], choices: Choices) -> Plan:
    """The most accurate candidate on inner folds; of equals, the full-spectrum PLS-DA."""
    splits = inner_folds(samples.y, samples.groups, 5, choices.seed)
    trim, plans, accuracy, skipped = _trim(samples, choices, splits), {}, {}, []
    for name in SEARCHES:
        ranked = _ranked(name, trim, samples, choices, splits)
        plans[name], accuracy[name] = _with_voters(ranked), ranked[0][1]
    for name, recipe in PAPERS.items():
        try:
            accuracy[name], lacks = _held_out_accuracy(
                recipe, samples, choices, splits, max(accuracy.values())
            )
        except (RuledOutError, MissingExtraError) as error:
            lacks = [str(error)]
        skipped += [f"{name}: {reason}" for reason in lacks]
    best = max(accuracy, key=accuracy.__getitem__)
    plan = plans[best] if best in plans else PAPERS[best](samples, choices)
    accuracies = ", ".join(f"{name} {value:.3f}" for name, value in accuracy.items())
    return replace(
        plan,
        skipped=(*plan.skipped, *skipped) if best in plans else tuple(skipped),
        trail={"Inner accuracy": accuracies, **plan.trail},
    )


RECIPES: dict[str, Recipe] = {
    "auto": auto,
    **PAPERS,
    **{name: partial(full_spectrum, name) for name in SEARCHES},
}


def choose(recipe: Recipe, samples: Labelled[Spectra], choices: Choices) -> Plan:
    """A recipe's plan. Kernels grow as the square of the rows, so a large table is sampled."""
    with config_context(skip_parameter_validation=True):  # thousands of small fits
        return recipe(samples.at_most(_MOST_TO_CHOOSE_ON, choices.seed), choices)
