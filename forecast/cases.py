"""Forecasts for fields other than the usual one, made on a sample of each district's cells."""

from dataclasses import replace

import numpy as np
import pandas as pd

from forecast.arrays import day_numbers
from forecast.crop.season import SOWINGS
from forecast.crop.stages import Stages
from forecast.districts import district_means, district_sums
from forecast.forecaster import Forecaster
from forecast.region import Cells
from forecast.weather.surfaces import Probe

VARIETIES = ("S", "MS", "MR")
IN_WINDOW = "in_window"


def district_cases(forecaster: Forecaster, sample: Cells, usual: pd.DataFrame) -> pd.DataFrame:
    """One row per ``district_id``, ``fields`` and ``variety``. ``usual`` is the grid's result.

    ``fields`` is a sowing, or "in_window" for the usual variety flowering on each of the days
    that leave it sprayable now.
    """
    rows = [usual.assign(fields="usual", variety=forecaster.variety)]
    if not len(sample):
        return rows[0].rename_axis("district_id").reset_index()
    probe = Probe(sample.places)

    def case(fields: str, stages: Stages, variety: str) -> pd.DataFrame:
        sums = district_sums(forecaster, sample, stages, forecaster.assess(probe, stages, variety))
        return district_means(forecaster, sums, len(usual)).assign(fields=fields, variety=variety)

    sowings = forecaster.stages(sample, probe, tuple(SOWINGS))
    for sowing, stages in sowings.items():
        for variety in dict.fromkeys([forecaster.variety, *VARIETIES]):
            if (sowing, variety) != ("usual", forecaster.variety):
                rows.append(case(sowing, stages, variety))

    first, last = flowering_range(pd.concat(rows))
    tmean = forecaster.stage_model.temperatures(probe)[0]
    for day in range(forecaster.issue - forecaster.disease.spray_days, forecaster.issue + 1):
        if (flowers := (first <= day) & (day <= last)).any():
            flowering = np.full(len(sample), float(day))
            stages = Stages.from_flowering(tmean, forecaster.stage_model.days, flowering)
            stages = replace(stages, basis=sowings["usual"].basis)
            rows.append(case(IN_WINDOW, stages, forecaster.variety)[flowers])
    return pd.concat(rows).rename_axis("district_id").reset_index()


def flowering_range(sowings: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """The first and last flowering day of each district in the index.

    The last is infinite where a sowing has no date: those fields may be yet to flower.
    """
    days = pd.Series(day_numbers(sowings["flowering"]), index=sowings.index)
    return days.groupby(level=0).min(), days.fillna(np.inf).groupby(level=0).max()
