"""Forecasts for fields other than the usual one, made on a sample of each district's cells."""

from dataclasses import replace

import numpy as np
import pandas as pd

from forecast.arrays import day_numbers
from forecast.crop.season import SOWINGS
from forecast.crop.stages import Stages
from forecast.districts import district_means, district_sums
from forecast.forecaster import ProbabilityForecaster
from forecast.region import Cells
from forecast.weather.surfaces import Probe

VARIETIES = ("S", "MS", "MR")
IN_WINDOW, DATED = "in_window", "dated"
_DATES = 7


def district_cases(
    forecaster: ProbabilityForecaster, sample: Cells, usual: pd.DataFrame
) -> pd.DataFrame:
    """One row per ``district_id``, ``fields``, ``variety`` and flowering date.

    ``fields`` is a sowing; "in_window" for each flowering day that leaves a field sprayable now;
    or "dated" for dates across the whole range. ``usual`` is the grid's result.
    """
    own, rows = forecaster.variety, []
    if not len(sample):
        return usual.assign(fields="usual", variety=own).rename_axis("district_id").reset_index()
    probe, varieties = Probe(sample.places, np.float32), list(dict.fromkeys([own, *VARIETIES]))

    def case(fields: str, stages: Stages, variety: str) -> pd.DataFrame:
        result = forecaster.assess(
            probe, stages, variety, explain=variety == own and fields != DATED
        )
        sums = district_sums(forecaster, sample, stages, result)
        return district_means(forecaster, sums, len(usual)).assign(fields=fields, variety=variety)

    sowings = forecaster.calendar.stages(sample, probe, tuple(SOWINGS))
    for sowing, stages in sowings.items():
        for variety in varieties:
            rows.append(case(sowing, stages, variety))
            if (sowing, variety) == ("usual", own):
                rows[-1][usual.columns] = usual

    first, last = flowering_range(pd.concat(rows))
    sprayable = range(forecaster.issue - forecaster.disease.spray_days, forecaster.issue + 1)
    wanted = [
        (IN_WINDOW, day, [own]) for day in sprayable if ((first <= day) & (day <= last)).any()
    ]
    if len(known := day_numbers(pd.concat(rows)["flowering"].dropna())):
        across = np.unique(np.linspace(known.min(), known.max(), _DATES).round().astype(int))
        wanted += [(DATED, day, varieties) for day in across]
    flowering = forecaster.calendar.flowering_on(probe, [np.array(day) for _, day, _ in wanted])
    for (fields, day, classes), stages in zip(wanted, flowering, strict=True):
        kept = (first <= day) & (day <= last) | (fields == DATED)
        stages = replace(stages, basis=sowings["usual"].basis)
        rows += [case(fields, stages, variety)[kept] for variety in classes]
    return pd.concat(rows).rename_axis("district_id").reset_index()


def flowering_range(sowings: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """The first and last flowering day of each district in the index.

    The last is infinite where a sowing has no date: those fields may be yet to flower.
    """
    days = pd.Series(day_numbers(sowings["flowering"]), index=sowings.index)
    return days.groupby(level=0).min(), days.fillna(np.inf).groupby(level=0).max()
