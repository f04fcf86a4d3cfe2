"""A district's cases: its fields as they would be with other sowings, dates and varieties.

Each is forecast on a sample of the district's cells.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil

import numpy as np
import pandas as pd

from forecast.advice import DATED, EARLY_DAYS, IN_WINDOW, LATE_DAYS, VARIETIES, flowering_range
from forecast.arrays import Floats, day_numbers
from forecast.crops.crop import SOWINGS
from forecast.districts import district_means, district_sums
from forecast.fields import Fields
from forecast.forecaster import ProbabilityForecaster
from forecast.probes import assess_for_means
from forecast.tiles import PAIRS_AT_ONCE, MapTiles

_DATES = 7  # of flowering, across the whole range
_FIELDS_AT_ONCE = 36_000


@dataclass(frozen=True)
class _Scenario:
    """Fields that began ``flowering`` on a day or, without one, that have the sowing so named."""

    name: str
    flowering: float | None = None


@dataclass(frozen=True)
class _Batch:
    """Some districts' sampled cells, of so many ``districts`` in all, and the cases to forecast."""

    sample: Fields
    districts: int
    scenarios: Sequence[_Scenario]
    varieties: Sequence[str]


def district_cases(
    forecaster: ProbabilityForecaster, sample: Fields, usual: pd.DataFrame, map_tiles: MapTiles
) -> pd.DataFrame:
    """Forecasts for fields other than the usual one.

    ``usual`` is the whole grid's result, by district. Returns one row per ``district_id``,
    ``fields``, ``variety`` and flowering date. ``fields`` is a sowing; "in_window" for each
    flowering day that leaves a field sprayable now; or "dated" for dates across the whole range.
    Each has its decision.
    """
    own, calendar = forecaster.variety, forecaster.calendar
    if not len(sample):
        return _decided(forecaster, usual.assign(fields="usual", variety=own))
    varieties = list(dict.fromkeys([own, *VARIETIES]))

    def assessed(scenarios: list[_Scenario]) -> pd.DataFrame:
        return _assessed(forecaster, _Batch(sample, len(usual), scenarios, varieties), map_tiles)

    by_sowing = assessed([_Scenario(name) for name in SOWINGS])
    is_own = (by_sowing["variety"] == own).to_numpy()
    is_usual = is_own & (by_sowing["fields"] == "usual").to_numpy()
    from_the_grid = by_sowing[is_usual].assign(**usual)
    sowings = pd.concat([from_the_grid, by_sowing[is_own & ~is_usual]])
    first, last = flowering_range(sowings, calendar.scouted)

    earliest, latest = first.min() - EARLY_DAYS, min(last.max() + LATE_DAYS, calendar.season.last)
    sprayable = range(forecaster.issue - forecaster.disease.spray_days, forecaster.issue + 1)
    across = _dates_across(np.r_[first, last, day_numbers(sowings["flowering"])])
    days = dict.fromkeys(across, DATED)
    days |= {day: IN_WINDOW for day in sprayable if earliest <= day <= latest}
    by_date = [assessed([_Scenario(name, day) for day, name in days.items()])] if days else []
    return _decided(forecaster, pd.concat([sowings, by_sowing[~is_own], *by_date]))


def usual_case(
    forecaster: ProbabilityForecaster, sample: Fields, districts: int, map_tiles: MapTiles
) -> pd.DataFrame:
    """Each district's forecast for the usual sowing and variety, from a sample of its cells."""
    whole = _Batch(sample, districts, [_Scenario("usual")], [forecaster.variety])
    return _assessed(forecaster, whole, map_tiles)


def _decided(forecaster: ProbabilityForecaster, table: pd.DataFrame) -> pd.DataFrame:
    cases = table.rename_axis("district_id").reset_index()
    return cases.join(forecaster.decide(cases).where(cases["status"] != "no_crop"))


def _dates_across(days: Floats) -> list[int]:
    """Evenly spaced, from the first of some days to the last."""
    if not len(days := days[np.isfinite(days)]):
        return []
    return list(np.unique(np.linspace(days.min(), days.max(), _DATES).round()))


def _assessed(
    forecaster: ProbabilityForecaster, whole: _Batch, map_tiles: MapTiles
) -> pd.DataFrame:
    """A row for each variety, scenario and district, in that order, indexed by district."""
    sample, cases = whole.sample, len(whole.varieties) * len(whole.scenarios)
    # Each batch has whole districts, so no district's sums come in two parts.
    centres = pd.DataFrame(sample.places.xy).groupby(sample.district).mean()
    for_pairs = len(sample) * len(forecaster.stations) / PAIRS_AT_ONCE
    count = min(ceil(max(len(sample) * cases / _FIELDS_AT_ONCE, for_pairs)), len(centres))

    def read(districts: pd.Index) -> _Batch:
        return replace(whole, sample=sample[np.isin(sample.district, districts)])

    done = map_tiles(_sums, forecaster, read, _close_together(centres, count))
    sums = pd.concat(own for _, own in done)
    means = district_means(forecaster, sums, whole.districts * cases)
    shape = len(whole.varieties), len(whole.scenarios), whole.districts
    variety, scenario, district = np.indices(shape).reshape(3, -1)
    names = np.array([each.name for each in whole.scenarios])
    table = means.assign(fields=names[scenario], variety=np.array(whole.varieties)[variety])
    return table.set_axis(district)


def _close_together(centres: pd.DataFrame, count: int) -> list[pd.Index]:
    """The districts in so many compact batches, each of which has few stations near it."""
    if count == 1:
        return [centres.index]
    along = centres.sort_values((centres.max() - centres.min()).idxmax(), kind="stable")
    half, split = count // 2, len(centres) * (count // 2) // count
    return _close_together(along[:split], half) + _close_together(along[split:], count - half)


def _sums(forecaster: ProbabilityForecaster, batch: _Batch) -> pd.DataFrame:
    """The cases share one pass over the members, numbered as if each had districts of its own."""
    calendar, sample, parts = forecaster.calendar, batch.sample, []
    for scenario in batch.scenarios:
        if scenario.flowering is None:
            sown = np.full(len(sample), float(calendar.season.sowing(scenario.name)))
            parts.append(replace(sample, sowing=sown))
        else:
            parts.append(sample.flowering_on(scenario.flowering))
    dated = calendar.dated(Fields.joined(parts, repeats=True))
    fields = Fields.joined([dated.of_variety(each) for each in batch.varieties], repeats=True)
    case = np.arange(len(fields)) // len(sample)
    fields = replace(fields, district=fields.district + case * batch.districts)
    dated = replace(dated, district=fields.district[: len(dated)])
    result = forecaster.adjusted(fields, assess_for_means(forecaster, dated, batch.varieties))
    return district_sums(forecaster, fields, result)
