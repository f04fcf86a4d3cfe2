"""Forecasts for fields other than the usual one, made on a sample of each district's cells."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from forecast.arrays import Ints, day_numbers
from forecast.crop.season import SOWINGS
from forecast.crop.stages import Stages
from forecast.districts import district_means, district_sums
from forecast.forecaster import ProbabilityForecaster
from forecast.ground import Ground
from forecast.region import Cells
from forecast.varieties import resistance_score

VARIETIES = ("S", "MS", "MR")
IN_WINDOW, DATED = "in_window", "dated"

_DATES = 7
_MODEL_ERROR_DAYS = 7  # of a flowering date that no scout gave
_FEW_CELLS = 6  # a district, for the cases that no advice rests on
_CELLS_AT_ONCE = 6000


@dataclass(frozen=True)
class _Case:
    fields: str
    variety: str
    stages: Stages  # of the whole sample
    cells: Ints


def district_cases(
    forecaster: ProbabilityForecaster, sample: Cells, ground: Ground, usual: pd.DataFrame
) -> pd.DataFrame:
    """One row per ``district_id``, ``fields``, ``variety`` and flowering date.

    ``fields`` is a sowing; "in_window" for each flowering day that leaves a field sprayable now;
    or "dated" for dates across the whole range. ``usual`` is the grid's result.
    """
    own, calendar = forecaster.variety, forecaster.calendar
    if not len(sample):
        return usual.assign(fields="usual", variety=own).rename_axis("district_id").reset_index()
    every, varieties = np.arange(len(sample)), list(dict.fromkeys([own, *VARIETIES]))
    few = every[pd.Series(every).groupby(sample.district).cumcount() < _FEW_CELLS]

    def tables(cases: list[_Case], *, explain: bool) -> list[pd.DataFrame]:
        step = max(_CELLS_AT_ONCE // len(every if explain else few), 1)
        batches = (cases[start : start + step] for start in range(0, len(cases), step))
        return [
            table
            for batch in batches
            for table in _assessed(forecaster, sample, ground, batch, len(usual), explain)
        ]

    def flowering_on(days: list[int]) -> list[Stages]:
        stages = calendar.flowering_on(ground, [np.array(day) for day in days])
        return [replace(each, basis=sowings["usual"].basis) for each in stages]

    sowings = calendar.stages(ground, tuple(SOWINGS))
    rows = tables(
        [_Case(name, own, stages, every) for name, stages in sowings.items()], explain=True
    )
    rows[list(sowings).index("usual")][usual.columns] = usual
    sown = pd.concat(rows)
    first, last = flowering_range(sown)
    known = np.r_[first, last, day_numbers(sown["flowering"])]
    known = known[np.isfinite(known)]

    sprayable = range(forecaster.issue - forecaster.disease.spray_days, forecaster.issue + 1)
    flowers = {day: where for day in sprayable if (where := (first <= day) & (day <= last)).any()}
    now = [_Case(IN_WINDOW, own, stages, every) for stages in flowering_on(list(flowers))]
    rows += [t[where] for t, where in zip(tables(now, explain=True), flowers.values(), strict=True)]

    others = [
        _Case(name, v, stages, few) for name, stages in sowings.items() for v in varieties[1:]
    ]
    if len(known):
        across = np.unique(np.linspace(known.min(), known.max(), _DATES).round()).tolist()
        others += [
            _Case(DATED, v, stages, few) for stages in flowering_on(across) for v in varieties
        ]
    return pd.concat(rows + tables(others, explain=False)).rename_axis("district_id").reset_index()


def _assessed(
    forecaster: ProbabilityForecaster,
    sample: Cells,
    ground: Ground,
    cases: list[_Case],
    districts: int,
    explain: bool,
) -> list[pd.DataFrame]:
    """Several cases in one pass over the members, as if each had districts of its own."""
    which, sizes = np.concatenate([case.cells for case in cases]), [len(c.cells) for c in cases]
    stages = Stages.joined([case.stages.of(case.cells) for case in cases])
    resistance = np.repeat([resistance_score(case.variety) for case in cases], sizes)
    result = forecaster.assess(ground[which], stages, resistance, explain=explain)
    cells = sample[which]
    cells = replace(
        cells, district=cells.district + districts * np.repeat(range(len(cases)), sizes)
    )
    sums = district_sums(forecaster, cells, stages, result)
    means = district_means(forecaster, sums, districts * len(cases))
    return [
        means[number * districts : (number + 1) * districts]
        .reset_index(drop=True)
        .assign(fields=case.fields, variety=case.variety)
        for number, case in enumerate(cases)
    ]


def flowering_range(sowings: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """The first and last flowering day of each district in the index.

    Unless scouts gave the date, they allow for its error: winter wheat's sowings flower within
    days of each other. The last is infinite where a sowing has no date: those fields may be yet
    to flower.
    """
    days = pd.Series(day_numbers(sowings["flowering"]), index=sowings.index)
    error = _MODEL_ERROR_DAYS * (
        (sowings["fields"] == "usual") & (sowings["flowering_basis"] != "scouts")
    )
    first, last = days - error, (days + error).fillna(np.inf)
    return first.groupby(level=0).min(), last.groupby(level=0).max()
