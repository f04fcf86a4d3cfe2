"""What disease costs in yield, and how much of that acting on a flight could keep."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.stats import norm

from forecast.arrays import Floats, Ints
from forecast.errors import InputError
from forecast.learning.scores import Confusion, Estimate

_DRAWS = 100_000


@dataclass(frozen=True)
class YieldTest:
    """``by_class`` has count, mean and std. ``pairs`` has the second class's mean less the first's.

    ``gap`` is the healthiest class's mean less the worst's, and ``worst_share`` is the worst
    class's share of the area of the ``graded`` plots.
    """

    by_class: pd.DataFrame
    f: float
    p: float
    pairs: pd.DataFrame
    gap: Estimate
    mean: float
    worst_share: float
    graded: int


def compare_yields(classes: tuple[str, ...], y: Ints, yields: Floats, areas: Floats) -> YieldTest:
    """One-way ANOVA and Tukey's test, on graded plots. Classes run from healthiest to worst."""
    from statsmodels.stats.multicomp import pairwise_tukeyhsd  # an extra
    from statsmodels.stats.oneway import anova_oneway

    weighed = np.isfinite(yields)
    by_class = pd.Series(yields).groupby(y).agg(["count", "mean", "std"])
    by_class = by_class.reindex(range(len(classes))).set_axis(classes)
    for name, count in by_class["count"].fillna(0).items():
        if count < 2:
            raise InputError(
                f"Class {name!r} has a yield for {count:.0f} of its plots, and comparing classes "
                "needs 2. Add yields, or do without them."
            )
    if not by_class["std"].any():
        raise InputError("Yields do not vary within any class. Give each plot's own yield.")
    anova = anova_oneway(yields[weighed], y[weighed], use_var="equal")
    tukey = pairwise_tukeyhsd(yields[weighed], y[weighed])
    pairs = pd.DataFrame(combinations(classes, 2), columns=["first", "second"]).assign(
        difference=tukey.meandiffs,
        low=tukey.confint[:, 0],
        high=tukey.confint[:, 1],
        p=tukey.pvalues,
    )
    extremes = pairs.iloc[len(classes) - 2]
    return YieldTest(
        by_class,
        float(anova.statistic),
        float(anova.pvalue),
        pairs,
        gap=Estimate(-extremes["difference"], -extremes["high"], -extremes["low"]),
        mean=float(np.average(yields[weighed], weights=areas[weighed])),
        worst_share=float(areas[y == len(classes) - 1].sum() / areas.sum()),
        graded=len(y),
    )


def yield_kept(test: YieldTest, held_out: Confusion) -> Estimate:
    """Per unit of the whole area: recall of the worst class × its share of the area × yield gap.

    This assumes perfect control of every plot that is found. The interval carries the error of
    all three: Jeffreys' distributions for the two proportions, and Tukey's interval for the gap.
    """
    found, worst = held_out.counts[-1, -1], held_out.counts[-1].sum()
    if worst == 0:
        return Estimate(np.nan, np.nan, np.nan)
    random, share, gap = np.random.default_rng(0), test.worst_share, test.gap
    draws = (
        random.beta(found + 0.5, worst - found + 0.5, _DRAWS)
        * random.beta(share * test.graded + 0.5, (1 - share) * test.graded + 0.5, _DRAWS)
        * random.normal(gap.value, (gap.high - gap.value) / norm.ppf(0.975), _DRAWS)
    )
    value = float(found / worst * share * gap.value)
    low, high = np.quantile(draws, [0.025, 0.975])
    return Estimate(value, min(float(low), value), max(float(high), value))
