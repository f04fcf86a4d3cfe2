"""What a study of a trial found: its scores, each plot's grade, and the yield that is at stake."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import norm

from forecast.arrays import Bools, Floats, Ints, ratio
from forecast.errors import InputError
from forecast.learning.labelled import class_names
from forecast.learning.scores import Confusion, Estimate
from forecast.plots.measurements import Cover, Measurements
from forecast.plots.study import UNKNOWN, Grader, Study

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


@dataclass(frozen=True)
class Harvest:
    yields: Floats
    unit: str
    test: YieldTest


@dataclass(frozen=True)
class Findings:
    """``held_out`` says what the folds hold out, unless that is plots at random."""

    title: str
    study: Study
    grader: Grader
    ranked: bool
    held_out: str | None
    features: pd.DataFrame
    shapes: Any
    harvest: Harvest | None
    notes: list[str]
    synthetic: bool

    @property
    def main_view(self) -> str:
        return list(self.study.comparisons)[-1]

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row for each view and model."""
        rows = []
        for view, comparison in self.study.comparisons.items():
            for model, scores in comparison.scores.items():
                assert scores.confusion is not None
                recalls = zip(self.study.classes, scores.confusion.producers_accuracy, strict=True)
                rows.append(
                    {
                        "flight": view,
                        "model": model,
                        "saved": model == comparison.chosen,
                        "plots": scores.rows,
                        "accuracy": scores.accuracy.value,
                        "f1": scores.f1.value,
                        "kappa": scores.kappa.value,
                        **{f"accuracy_{name}": recall for name, recall in recalls},
                    }
                )
        return pd.DataFrame(rows)

    @cached_property
    def grades(self) -> tuple[Ints, Bools]:
        """A graded plot gets its held-out prediction, and any other the saved model's."""
        found = self.study.comparisons[self.main_view]
        classes, unlike = self.grader.grade(self.main_view, self.study.measurements)
        classes[found.graded.X], unlike[found.graded.X] = found.held_out[found.chosen], False
        return classes, unlike

    @cached_property
    def plots(self) -> pd.DataFrame:
        study, (classes, unlike) = self.study, self.grades
        table = pd.DataFrame(
            {
                "id": study.measurements.ids,
                "surveyed": class_names(study.classes, study.y),
                "predicted": class_names(study.classes, classes),
                "fold": pd.Series(study.fold + 1, dtype="Int64").mask(study.fold == UNKNOWN),
                "note": reasons(study.measurements, unlike),
            }
        )
        for view, found in list(study.comparisons.items())[:-1]:
            names = class_names(study.classes, found.held_out[found.chosen])
            table[f"predicted_{view}"] = pd.Series(names, index=found.graded.X)
        if self.harvest:
            table["yield"] = self.harvest.yields
            within = table.groupby("surveyed")["yield"]
            offset, deviation = table["yield"] - within.transform("mean"), within.transform("std")
            table["yield_z_in_class"] = ratio(offset, deviation).round(2)
        return table

    @cached_property
    def kept(self) -> pd.DataFrame:
        """By flight: the worst plots found, the plots flagged and the yield that could be kept."""
        assert self.harvest is not None
        rows, doubt = [], "" if self.harvest.test.gap.low > 0 else "no loss shown"
        for flight in self.study.measurements.flights:
            scores = self.study.comparisons[flight].scores_of_worst()
            assert scores.confusion is not None
            (_, false_alarms), (missed, found) = scores.confusion.counts
            rows.append(
                {
                    "flight": flight,
                    "worst": missed + found,
                    "found": found,
                    "false_alarms": false_alarms,
                    **yield_kept(self.harvest.test, scores.confusion)._asdict(),
                    "note": doubt if scores.skilful else "no better than chance",
                }
            )
        table = pd.DataFrame(rows).rename(columns={"value": "kept"})
        table.loc[table["note"] != "", ["kept", "low", "high"]] = np.nan
        return table


def reasons(seen: Measurements, unfamiliar: Bools) -> list[str | None]:
    """Why each plot has no prediction; None if it has one."""
    found = []
    for covers, unlike in zip(seen.cover.T, unfamiliar, strict=True):
        by_flight = zip(seen.flights, covers, strict=True)
        gaps = [f"{cover} on {flight}" for flight, cover in by_flight if cover != Cover.OK]
        found.append("unlike the training plots" if unlike else "; ".join(gaps) or None)
    return found
