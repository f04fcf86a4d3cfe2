"""The named recipes. Each looks at training samples and returns its plan."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from sklearn.pipeline import Pipeline

from forecast.arrays import Floats
from forecast.indices.index import Index
from forecast.indices.narrowband import NARROWBAND, SHEATH_BLIGHT
from forecast.spectra.features import index_values
from forecast.spectra.key_bands import CARS, SPA, LoadingPeaks
from forecast.spectra.plan import DESIGNED, Plan, as_reflectance
from forecast.spectra.preprocess import possible_steps, preprocess
from forecast.spectra.rbvi import IndexSearch
from forecast.spectra.samples import Samples, inner_folds
from forecast.spectra.screening import (
    CorrelationFilter,
    ForestElimination,
    TopSeparable,
    VIFPruning,
)
from forecast.spectra.selector import Selector
from forecast.spectra.separability import ranking
from forecast.spectra.spectra import RuledOutError, Spectra
from forecast.spectra.tuning import tune


@dataclass(frozen=True)
class Choices:
    """What the user put in place of a recipe's own preprocessing and classifier."""

    steps: tuple[str, ...] | None = None
    classifier: str | None = None
    seed: int = 0


Recipe = Callable[[Samples, Choices], Plan]


def rbvi_stacking(samples: Samples, choices: Choices) -> Plan:
    """The leaf blast paper: an index designed on the data, and the five that rank best."""
    plan = start("rbvi-stacking", samples, choices, ("smooth",), "stacking")
    spectra = as_reflectance(samples.spectra, plan.steps)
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


def stepwise_svm(samples: Samples, choices: Choices) -> Plan:
    """The sheath blight paper: key bands and indices, thinned by importance and correlation."""
    plan = start("stepwise-svm", samples, choices, ("water", "normalise"), "svm")
    spectra = _defined(preprocess(samples.spectra, plan.steps))
    finders = {"CARS": CARS(seed=plan.seed), "SPA": SPA(seed=plan.seed), "PCA": LoadingPeaks()}
    found = {
        name: finder.fit(spectra.values, samples.y, samples.groups).chosen_
        for name, finder in finders.items()
    }
    plan, indices = _indices(plan, as_reflectance(samples.spectra, plan.steps), SHEATH_BLIGHT)
    plan = replace(plan, trail={name: f"{len(bands)} bands" for name, bands in found.items()})
    screen = {
        "RF-RFE": ForestElimination(seed=plan.seed),
        "JM and correlation": CorrelationFilter(),
    }
    key_bands = spectra.bands(np.unique(np.hstack(list(found.values()))))
    return _screened(plan, samples, key_bands, indices, screen)


def tvif_svm(samples: Samples, choices: Choices) -> Plan:
    """The nitrogen and mosaic paper: the most separable bands, less the collinear ones."""
    plan = start("tvif-svm", samples, choices, ("vnir", "3sv"), "svm")
    screen = {"Top 5% by threshold": TopSeparable(), "VIF under 10": VIFPruning()}
    return _screened(plan, samples, _defined(preprocess(samples.spectra, plan.steps)), {}, screen)


PAPERS: dict[str, Recipe] = {
    "rbvi-stacking": rbvi_stacking,
    "stepwise-svm": stepwise_svm,
    "tvif-svm": tvif_svm,
}


def start(
    recipe: str, samples: Samples, choices: Choices, steps: tuple[str, ...], classifier: str
) -> Plan:
    wanted = steps if choices.steps is None else choices.steps
    steps, reasons = possible_steps(samples.spectra.nm, wanted)
    classifier = choices.classifier or classifier
    return Plan(recipe, steps, classifier=classifier, seed=choices.seed, skipped=tuple(reasons))


def tuned(plan: Plan, samples: Samples) -> Plan:
    splits = inner_folds(samples.y, samples.groups, 5, plan.seed)
    X = np.nan_to_num(plan.features(samples.spectra))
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
    samples: Samples,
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
