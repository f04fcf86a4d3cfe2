"""What a fit found, as tables."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from forecast.arrays import Bools, Floats, Ints, ratio
from forecast.plots.grader import Grader
from forecast.plots.measurements import Cover, Measurements
from forecast.plots.study import UNKNOWN, Study, beats_chance, worst_or_not

if TYPE_CHECKING:
    from forecast.plots.yields import YieldTest


@dataclass(frozen=True)
class Harvest:
    yields: Floats
    unit: str
    test: "YieldTest"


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
        rows = []
        for view, comparison in self.study.comparisons.items():
            for model in comparison.held_out:
                found = self.study.confusion(view, model)
                recalls = zip(found.classes, found.producers_accuracy, strict=True)
                rows.append(
                    {
                        "flight": view,
                        "model": model,
                        "saved": model == comparison.chosen,
                        "plots": len(comparison.plots),
                        "accuracy": found.accuracy,
                        "f1": np.nanmean(found.f1),
                        "kappa": found.kappa,
                        **{f"accuracy_{name}": recall for name, recall in recalls},
                    }
                )
        return pd.DataFrame(rows)

    @cached_property
    def grades(self) -> tuple[Ints, Bools]:
        """A graded plot gets its held-out prediction, and any other the saved model's."""
        found = self.study.comparisons[self.main_view]
        classes, strange = self.grader.grade(self.main_view, self.study.measurements)
        classes[found.plots], strange[found.plots] = found.held_out[found.chosen], False
        return classes, strange

    @cached_property
    def plots(self) -> pd.DataFrame:
        study, (classes, strange) = self.study, self.grades
        table = pd.DataFrame(
            {
                "id": study.measurements.ids,
                "surveyed": class_names(study.classes, study.y),
                "predicted": class_names(study.classes, classes),
                "fold": pd.Series(study.fold + 1, dtype="Int64").mask(study.fold == UNKNOWN),
                "note": reasons(study.measurements, strange),
            }
        )
        for view, found in list(study.comparisons.items())[:-1]:
            names = class_names(study.classes, found.held_out[found.chosen])
            table[f"predicted_{view}"] = pd.Series(names, index=found.plots)
        if self.harvest:
            table["yield"] = self.harvest.yields
            within = table.groupby("surveyed")["yield"]
            offset, deviation = table["yield"] - within.transform("mean"), within.transform("std")
            table["yield_z_in_class"] = ratio(offset, deviation).round(2)
        return table

    @cached_property
    def kept(self) -> pd.DataFrame:
        """By flight: the worst plots found, the plots flagged and the yield that could be kept."""
        from forecast.plots.yields import yield_kept

        assert self.harvest is not None
        rows, doubt = [], "" if self.harvest.test.gap.low > 0 else "no loss shown"
        for flight in self.study.measurements.flights:
            found = self.study.confusion(flight)
            rows.append(
                {
                    "flight": flight,
                    "worst": found.counts[-1].sum(),
                    "found": found.counts[-1, -1],
                    "false_alarms": found.counts[:-1, -1].sum(),
                    **yield_kept(self.harvest.test, found)._asdict(),
                    "note": doubt if beats_chance(worst_or_not(found)) else "no better than chance",
                }
            )
        table = pd.DataFrame(rows).rename(columns={"value": "kept"})
        table.loc[table["note"] != "", ["kept", "low", "high"]] = np.nan
        return table


def class_names(classes: tuple[str, ...], codes: Ints) -> list[str | None]:
    return [None if code == UNKNOWN else classes[code] for code in codes]


def reasons(seen: Measurements, strange: Bools) -> list[str | None]:
    """Why a plot has no prediction."""
    return [
        "unlike the training plots"
        if unlike
        else "; ".join(
            f"{cover} on {flight}"
            for flight, cover in zip(seen.flights, covers, strict=True)
            if cover != Cover.OK
        )
        or None
        for covers, unlike in zip(seen.cover.T, strange, strict=True)
    ]
