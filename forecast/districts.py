"""Crop-weighted district figures: from all cells, and for other sowings and varieties.

Sums add across tiles, and means are taken last.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from forecast.advice import (
    DATED,
    EARLY_DAYS,
    IN_WINDOW,
    LATE_DAYS,
    VARIETIES,
    flowering_range,
    risk_level,
    risk_names,
)
from forecast.arrays import Bools, Floats, as_dates, day_numbers, ratio
from forecast.assess import Assessment, Status, status_names
from forecast.crops.crop import SOWINGS
from forecast.fields import Basis, Fields
from forecast.forecaster import Forecaster, IndexForecaster, ProbabilityForecaster
from forecast.severity import severity_columns

_MEANS = ("spread", "unobserved_share", "filled_days", "members", "past_seasons")
_SUMS = [
    *("weight", "covered", "classed", "dated", "ranked", "value", "score", "rank", *_MEANS),
    *("heading", "flowering", "at_risk", "high", "unfamiliar", "weather_only"),
    *(each.name for each in (*Status, *Basis)),
]
DETAIL = "detail:"

_DATES = 7

_FEW_CELLS = 6

_CELLS_AT_ONCE = 6000


def district_sums(forecaster: Forecaster, cells: Fields, result: Assessment) -> pd.DataFrame:
    """Weighted sums, one row per district that has any of these cells."""
    covered, level = np.isfinite(result.value), risk_level(result.score, forecaster.thresholds)
    averaged = {
        name: getattr(result, name)
        for name in ("value", "score", "unfamiliar", "weather_only", *_MEANS)
    }
    averaged |= {DETAIL + name: values for name, values in result.details.items()}
    shown = {f"has:{name}": covered & np.isfinite(v) for name, v in result.details.items()}
    terms = {
        **shown,
        "rank": result.rank,
        "ranked": np.isfinite(result.rank),
        "weight": np.ones(len(cells)),
        "covered": covered,
        "classed": level >= 0,
        "dated": np.isfinite(cells.stage("flowering")),
        "heading": cells.stage("heading"),
        "flowering": cells.stage("flowering"),
        "at_risk": level >= 1,
        "high": level == 2,
        **{name: np.where(covered, values, 0) for name, values in averaged.items()},
        **{status.name: result.status == status for status in Status},
        **{basis.name: cells.basis == basis for basis in Basis},
    }
    districts, position = np.unique(cells.district, return_inverse=True)
    weight = cells.weight
    sums = [np.bincount(position, np.nan_to_num(term * weight)) for term in terms.values()]
    return pd.DataFrame(np.transpose(sums), districts, list(terms))


def district_means(forecaster: Forecaster, sums: pd.DataFrame, districts: int) -> pd.DataFrame:
    """One row per district. It has a value only if half its crop or more has one."""
    if sums.columns.empty:  # no district has any of the crop
        sums = pd.DataFrame(columns=_SUMS, dtype=float)
    sums = sums.reindex(range(districts), fill_value=0.0)

    def mean(name: str, over: str = "covered", of: str | None = None) -> Floats:
        enough = (sums[over] >= sums["weight"] / 2).to_numpy()
        return np.where(enough, ratio(sums[name].to_numpy(), sums[of or over].to_numpy()), np.nan)

    value, flowering = mean("value"), np.round(mean("flowering", "dated"))
    status = np.select(
        [
            sums["weight"] == 0,
            np.isnan(value) & (sums["NO_DATA"] >= sums["TOO_EARLY"] + sums["PAST_WINDOW"]),
            np.isnan(value) & (sums["TOO_EARLY"] >= sums["PAST_WINDOW"]),
            np.isnan(value) | forecaster.closed(flowering),
            mean("OUTLOOK") >= 0.5,
        ],
        [Status.NO_CROP, Status.NO_DATA, Status.TOO_EARLY, Status.PAST_WINDOW, Status.OUTLOOK],
        Status.FORECAST,
    )
    basis = sums[[basis.name for basis in Basis]].idxmax(axis=1).str.lower()
    names = [column.removeprefix(DETAIL) for column in sums.columns if column.startswith(DETAIL)]
    heads = forecaster.season.crop.kind.has_heading
    details = {name: mean(DETAIL + name, f"has:{name}") for name in names}
    return pd.DataFrame(
        {
            "status": status_names(status),
            **{"probability": np.nan, "index": np.nan, forecaster.disease.output: value},
            "risk": pd.Series(
                risk_names(mean("score", "classed"), forecaster.thresholds), dtype="str"
            ),
            "rank": mean("rank", "ranked"),
            **severity_columns(forecaster.severity, value),
            **{name: mean(name) for name in _MEANS},
            "outlook_share": mean("OUTLOOK"),
            "unfamiliar_share": mean("unfamiliar"),
            "weather_only_share": mean("weather_only"),
            "covered_share": ratio(sums["covered"].to_numpy(), sums["weight"].to_numpy()),
            "at_risk_share": mean("at_risk", "classed", "weight"),
            "high_share": mean("high", "classed", "weight"),
            "heading": as_dates(np.where(heads, np.round(mean("heading", "dated")), np.nan)),
            "flowering": as_dates(flowering),
            "flowering_basis": basis.where(np.isfinite(flowering)),
            **details,
        }
    )


def index_outlook(forecaster: IndexForecaster, cells: Fields, districts: int) -> pd.DataFrame:
    """For each district of some dated cells: the days on which the disease is followed, the worst
    of the days ahead, and the model's other figures as ``detail:NAME``."""
    follower = forecaster.follower

    def mean(values: Floats, own: Fields = cells) -> Floats:
        weight = np.isfinite(values) * own.weight
        total = np.bincount(own.district, np.nan_to_num(values) * weight, districts)
        return ratio(total, np.bincount(own.district, weight, districts))

    first, last = forecaster.model.period_of(cells, forecaster.season)
    few = cells[_first_few(cells)]
    ahead = follower.ahead(few)
    risk = risk_names(mean(ahead.score, few), forecaster.thresholds)
    return pd.DataFrame(
        {
            "followed_from": as_dates(mean(first).round()),
            "followed_until": as_dates(mean(last).round()),
            "ahead": mean(ahead.value, few),
            "ahead_risk": pd.Series(risk, dtype="str"),
            "ahead_until": as_dates(mean(ahead.until, few).round()),
            **{DETAIL + name: mean(values) for name, values in follower.details(cells).items()},
        }
    )


def _first_few(cells: Fields) -> Bools:
    return np.asarray(pd.Series(cells.district).groupby(cells.district).cumcount() < _FEW_CELLS)


class _Scenario(NamedTuple):
    """Sampled cells as they would be with some sowing or flowering date, and some variety."""

    name: str
    variety: str
    cells: Fields


def district_cases(
    forecaster: ProbabilityForecaster, sample: Fields, usual: pd.DataFrame
) -> pd.DataFrame:
    """Forecasts for fields other than the usual one, made on a sample of each district's cells.

    ``usual`` is the whole grid's result, by district. Returns one row per ``district_id``,
    ``fields``, ``variety`` and flowering date. ``fields`` is a sowing; "in_window" for each
    flowering day that leaves a field sprayable now; or "dated" for dates across the whole range.
    Each has its decision.
    """
    own, calendar, districts = forecaster.variety, forecaster.calendar, len(usual)
    if not len(sample):
        return _decided(forecaster, [usual.assign(fields="usual", variety=own)])

    sowings = [_Scenario(name, own, calendar.dated(sample, name)) for name in SOWINGS]
    tables = _assessed(forecaster, sowings, districts, explain=True)
    at_usual = list(SOWINGS).index("usual")
    tables[at_usual][usual.columns] = usual
    by_sowing, dated = pd.concat(tables), sowings[at_usual].cells
    first, last = flowering_range(by_sowing, calendar.scouted)

    earliest, latest = first.min() - EARLY_DAYS, min(last.max() + LATE_DAYS, calendar.season.last)
    sprayable = range(forecaster.issue - forecaster.disease.spray_days, forecaster.issue + 1)
    days = dict.fromkeys(
        _dates_across(np.r_[first, last, day_numbers(by_sowing["flowering"])]), DATED
    )
    days |= {day: IN_WINDOW for day in sprayable if earliest <= day <= latest}

    # The scenarios that a district's own advice does not rest on make do with a few of its cells.
    few = _first_few(sample)
    varieties, in_window, others = list(dict.fromkeys([own, *VARIETIES])), [], []
    for name, _, cells in sowings:
        others += [_Scenario(name, variety, cells[few]) for variety in varieties[1:]]
    for day, name in days.items():
        if name == IN_WINDOW:
            cells = calendar.dated(dated.flowering_on(day))
            in_window.append(_Scenario(name, own, cells))
            others += [_Scenario(name, variety, cells[few]) for variety in varieties[1:]]
        else:
            cells = calendar.dated(dated[few].flowering_on(day))
            others += [_Scenario(name, variety, cells) for variety in varieties]
    tables += _assessed(forecaster, in_window, districts, explain=True)
    tables += _assessed(forecaster, others, districts, explain=False)
    return _decided(forecaster, tables)


def _decided(forecaster: Forecaster, tables: list[pd.DataFrame]) -> pd.DataFrame:
    cases = pd.concat(tables).rename_axis("district_id").reset_index()
    return cases.join(forecaster.decide(cases).where(cases["status"] != "no_crop"))


def usual_case(forecaster: Forecaster, sample: Fields, districts: int) -> pd.DataFrame:
    """Each district's forecast for the usual sowing and variety, from a sample of its cells."""
    usual = _Scenario("usual", forecaster.variety, forecaster.calendar.dated(sample))
    return _assessed(forecaster, [usual], districts, explain=False)[0]


def _dates_across(days: Floats) -> list[int]:
    """Evenly spaced, from the first of some days to the last."""
    if not len(days := days[np.isfinite(days)]):
        return []
    return list(np.unique(np.linspace(days.min(), days.max(), _DATES).round()))


def _assessed(
    forecaster: Forecaster, scenarios: list[_Scenario], districts: int, *, explain: bool
) -> list[pd.DataFrame]:
    """A table for each scenario. Several share one pass over the members, numbered as if each had
    districts of its own."""
    tables = []
    step = max(_CELLS_AT_ONCE // len(scenarios[0].cells), 1) if scenarios else 1
    for start in range(0, len(scenarios), step):
        batch, parts = scenarios[start : start + step], []
        for number, (_, variety, cells) in enumerate(batch):
            apart = replace(cells, district=cells.district + number * districts)
            parts.append(apart.of_variety(variety))
        together = Fields.joined(parts)
        sums = district_sums(forecaster, together, forecaster.assess(together, explain=explain))
        means = district_means(forecaster, sums, districts * len(batch))
        for number, (name, variety, _) in enumerate(batch):
            own = means[number * districts : (number + 1) * districts].reset_index(drop=True)
            tables.append(own.assign(fields=name, variety=variety))
    return tables
