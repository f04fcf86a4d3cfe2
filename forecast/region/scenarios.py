"""A district's scenarios: its fields as they would be with other sowings, dates and varieties.

Each is forecast on a sample of the district's cells. The archive calls them its cases.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import pandas as pd

from forecast.advice.decisions import Adviser
from forecast.crops.crop import SOWINGS
from forecast.fields import Fields
from forecast.region.district_advice import (
    DATED,
    EARLY_DAYS,
    IN_WINDOW,
    LATE_DAYS,
    VARIETIES,
    dates_across,
    flowering_range,
)
from forecast.region.district_cells import compact_batches
from forecast.region.sampling import assess_varieties
from forecast.region.tile_places import RepeatedPlaces, TilePlaces
from forecast.region.tiles import MapWork
from forecast.risk.chance import ChanceForecaster
from forecast.risk.forecaster import group_means, group_sums

DAYS_AHEAD = 14
"""Every day of flowering up to so far ahead has a decision, if a crop could flower then."""


class _Scenario(NamedTuple):
    """Fields that began ``flowering`` on a day or, without one, that have the sowing so named."""

    name: str
    flowering: float | None = None


def district_scenarios(
    adviser: Adviser, sample: Fields, usual: pd.DataFrame, map_work: MapWork
) -> pd.DataFrame:
    """Forecasts and decisions for fields other than the usual one.

    Parameters
    ----------
    adviser
        That of a disease whose model gives a chance.
    sample
        The cells that stand for each district, from ``sample_cells``.
    usual
        The whole grid's result, by district.
    map_work
        Runs the work on each batch of districts.

    Returns
    -------
    A row per ``district_id``, ``fields``, ``variety`` and flowering date. ``fields`` is a sowing;
    "in_window" for each flowering day that leaves a field sprayable now; or "dated" for each of
    the next ``DAYS_AHEAD``, and for a few dates across the whole range.
    """
    forecaster = adviser.forecaster
    assert isinstance(forecaster, ChanceForecaster)
    usual_variety, calendar, issue = forecaster.variety, forecaster.calendar, forecaster.issue
    if not len(sample):
        return _decided(adviser, usual.assign(fields="usual", variety=usual_variety))
    varieties = list(dict.fromkeys([usual_variety, *VARIETIES]))

    scenarios = [_Scenario(sowing) for sowing in SOWINGS]
    by_sowing = _forecast(forecaster, scenarios, varieties, sample, len(usual), map_work)
    of_usual_variety = (by_sowing["variety"] == usual_variety).to_numpy()
    on_the_grid = of_usual_variety & (by_sowing["fields"] == "usual").to_numpy()
    sowings = pd.concat(
        [by_sowing[on_the_grid].assign(**usual), by_sowing[of_usual_variety & ~on_the_grid]]
    )
    tables = [sowings, by_sowing[~of_usual_variety]]

    first, last = flowering_range(sowings, calendar.scouted)
    earliest, latest = first.min() - EARLY_DAYS, min(last.max() + LATE_DAYS, calendar.season.last)
    days = dict.fromkeys(dates_across(sowings, calendar.scouted), DATED)
    for day in range(issue - forecaster.disease.spray_days, issue + DAYS_AHEAD + 1):
        if earliest <= day <= latest:
            days[day] = IN_WINDOW if day <= issue else DATED
    if days:
        scenarios = [_Scenario(name, day) for day, name in days.items()]
        tables.append(_forecast(forecaster, scenarios, varieties, sample, len(usual), map_work))
    return _decided(adviser, pd.concat(tables))


def usual_scenario(
    forecaster: ChanceForecaster, sample: Fields, districts: int, map_work: MapWork
) -> pd.DataFrame:
    """The forecast for the usual sowing and variety in so many ``districts``, with no decision.

    ``sample`` and ``map_work`` are as for ``district_scenarios``.
    """
    scenarios = [_Scenario("usual")]
    return _forecast(forecaster, scenarios, [forecaster.variety], sample, districts, map_work)


def _decided(adviser: Adviser, table: pd.DataFrame) -> pd.DataFrame:
    rows = table.rename_axis("district_id").reset_index()
    return rows.join(adviser.decide(rows).where(rows["status"] != "no_crop"))


def _forecast(
    forecaster: ChanceForecaster,
    scenarios: Sequence[_Scenario],
    varieties: Sequence[str],
    sample: Fields,
    districts: int,
    map_work: MapWork,
) -> pd.DataFrame:
    """A row for each variety, scenario and district, in that order, indexed by district."""
    work = partial(_sums, scenarios=scenarios, varieties=varieties, districts=districts)
    sums = pd.concat(map_work(work, forecaster, compact_batches(sample)))
    names = [scenario.name for scenario in scenarios]
    rows = pd.MultiIndex.from_product([varieties, names, range(districts)])
    variety, name, district = map(rows.get_level_values, range(3))
    means = group_means(forecaster, sums, len(rows))
    return means.assign(fields=name, variety=variety).set_axis(district)


def _sums(
    forecaster: ChanceForecaster,
    sample: Fields,
    *,
    scenarios: Sequence[_Scenario],
    varieties: Sequence[str],
    districts: int,
) -> pd.DataFrame:
    """Their ``group_sums``, numbered as if each variety and scenario had districts of its own."""
    sample = replace(sample, places=TilePlaces.of(sample.places))
    calendar, parts = forecaster.calendar, []
    for number, (name, flowering) in enumerate(scenarios):
        if flowering is None:
            fields = calendar.dated(sample, sowing=name)
        else:
            fields = calendar.dated(sample.flowering_on(flowering))
        parts.append(replace(fields, district=sample.district + number * districts))
    fields = Fields.joined(parts)
    fields = replace(fields, places=RepeatedPlaces.of(fields.places))
    sums = []
    for number, result in enumerate(assess_varieties(forecaster, fields, varieties)):
        groups = fields.district + number * len(scenarios) * districts
        sums.append(group_sums(forecaster, replace(fields, district=groups), result))
    return pd.concat(sums)
