"""Crop-weighted district figures, and the cells that stand for a district.

Sums add across tiles, and means are taken last.
"""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from forecast.arrays import Floats, Ints, as_dates, group_numbers, ratio
from forecast.assess import Assessment, Status, status_names
from forecast.fields import Basis, Fields
from forecast.forecaster import Forecaster, IndexForecaster
from forecast.risk import risk_level, risk_names
from forecast.severity import severity_columns

_MEANS = ("spread", "unobserved_share", "filled_days", "members", "past_seasons")
_SUMS = [
    *("weight", "covered", "classed", "dated", "ranked", "value", "score", "rank", *_MEANS),
    *("heading", "flowering", "at_risk", "high", "unfamiliar", "weather_only"),
    *(each.name for each in (*Status, *Basis)),
]
DETAIL = "detail:"
"""What the name of a column starts with, if it holds one of a model's own figures."""


_RANDOM_CELLS, _FEW_CELLS = 256, 6


def random_cells(cells: Fields) -> Fields:
    """Up to 256 cropped cells a district. Drawing from the union of draws gives the same cells as
    drawing from the whole, because each cell's rank comes from its position alone."""
    cropped = np.flatnonzero(cells.weight > 0)
    x, y = cells.places.xy[cropped].T
    order = cropped[np.argsort(pd.util.hash_array(x + np.pi * y))]
    return replace(cells, canopy=None)[order[_ranks(cells.district[order]) < _RANDOM_CELLS]]


def sample_cells(cells: Fields) -> Fields:
    """Up to 32 cells that stand for each district, each weighted by the crop that it stands for.

    The district's ``random_cells`` are halved again and again, by height and by position, and one
    is taken from each part. That errs far less than 32 taken at random would.
    """
    cells = random_cells(cells)
    (x, y), height, part = cells.places.xy.T, cells.places.elevation, cells.district
    for axis in (height, x, y, height, x + y):
        order, upper = np.argsort(axis, kind="stable"), np.zeros(len(cells), dtype=bool)
        upper[order] = 2 * _ranks(part[order]) >= np.bincount(part)[part[order]]
        part = group_numbers(part, upper)
    chosen = np.flatnonzero(_ranks(part) == 0)
    weights = np.bincount(part, cells.weight).astype(float)
    return replace(cells[chosen], crop=weights[part[chosen]])


def _ranks(group: Ints) -> Ints:
    """Each row's place among those of its group, from 0."""
    sizes, ranks = np.bincount(group), np.empty(len(group), dtype=int)
    order = np.argsort(group.astype(np.min_scalar_type(len(sizes))), kind="stable")  # a radix sort
    ranks[order] = np.arange(len(group)) - np.repeat(sizes.cumsum() - sizes, sizes)
    return ranks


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
    # Neighbouring cells mostly share a district, so each such run is summed first.
    starts, weight = np.flatnonzero(np.diff(cells.district, prepend=-1)), cells.weight
    districts, position = np.unique(cells.district[starts], return_inverse=True)
    table = np.zeros((len(terms), len(districts)))
    for sums, values in zip(table, terms.values(), strict=True):
        if values.any():
            weighted = np.multiply(weight, values, dtype=float)
            if np.isnan(by_run := np.add.reduceat(weighted, starts)).any():
                by_run = np.add.reduceat(np.where(np.isnan(weighted), 0, weighted), starts)
            sums[:] = np.bincount(position, by_run)
    return pd.DataFrame(table.T, districts, _column_names(tuple(terms)))


@cache
def _column_names(names: tuple[str, ...]) -> pd.Index:
    """Made once: pandas takes longer over them than a small tile's sums do."""
    return pd.Index(names)


def district_means(forecaster: Forecaster, sums: pd.DataFrame, districts: int) -> pd.DataFrame:
    """One row per district. It has a value only if half its crop or more has one."""
    if sums.columns.empty:  # no district has any of the crop
        sums = pd.DataFrame(columns=_SUMS, dtype=float)
    table = sums.reindex(range(districts), fill_value=0.0)
    total = dict(zip(table.columns, table.to_numpy().T, strict=True))

    def mean(name: str, over: str = "covered", of: str | None = None) -> Floats:
        """The sum ``name`` as a share ``of`` another, by default ``over``. It is NaN unless the
        sum ``over`` holds half of the crop."""
        enough = total[over] >= total["weight"] / 2
        return np.where(enough, ratio(total[name], total[of or over]), np.nan)

    value, flowering = mean("value"), np.round(mean("flowering", "dated"))
    status = np.select(
        [
            total["weight"] == 0,
            np.isnan(value) & (total["NO_DATA"] >= total["TOO_EARLY"] + total["PAST_WINDOW"]),
            np.isnan(value) & (total["TOO_EARLY"] >= total["PAST_WINDOW"]),
            np.isnan(value) | forecaster.closed(flowering),
            mean("OUTLOOK") >= 0.5,
        ],
        [Status.NO_CROP, Status.NO_DATA, Status.TOO_EARLY, Status.PAST_WINDOW, Status.OUTLOOK],
        Status.FORECAST,
    )
    commonest = np.argmax([total[basis.name] for basis in Basis], axis=0)
    basis = pd.Series([Basis(number).name.lower() for number in commonest], dtype="str")
    names = [column.removeprefix(DETAIL) for column in total if column.startswith(DETAIL)]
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
            "covered_share": ratio(total["covered"], total["weight"]),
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
    few = cells[_ranks(cells.district) < _FEW_CELLS]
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
