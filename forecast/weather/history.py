"""All the weather known on one morning, kriged on demand, and the days ahead as members."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import reduce
from math import lcm

import numpy as np
import pandas as pd
from pyproj import CRS

from forecast.arrays import (
    Bools,
    Ints,
    as_date,
    as_dates,
    day_number,
    day_numbers,
    mean_of_known,
    years_earlier,
)
from forecast.knowledge import Inputs, morning_of
from forecast.weather.bias import BIAS_DAYS, local_bias, with_reanalysis
from forecast.weather.daily import HourlyRule, merge_services
from forecast.weather.quality import check_stations, daily_series, empty_log, joined_logs
from forecast.weather.surfaces import Method, Network, PredictionPoints, Surfaces, refuse_too_many
from forecast.weather.variables import MEASURED, SITE, Weather, variables_in

MOST_SEASONS = 30
FORECAST_LIFE_DAYS = 5
"""A weather forecast older than this no longer speaks for the days ahead."""
FILL_DAYS = 30
"""How far back a day without observations can be filled from members."""


@dataclass(frozen=True)
class KrigedDays:
    """Fitted surfaces for ``length`` days from day ``first``, for each of some members."""

    first: int
    length: int
    members: int
    surfaces: dict[str, Surfaces]

    @classmethod
    def fit(cls, network: Network, first: int, members: int, values: Weather) -> "KrigedDays":
        """``values`` holds each variable as (members × days, positions)."""
        surfaces = {name: network.krige(name, fields) for name, fields in values.items()}
        return cls(first, len(next(iter(values.values()))) // max(members, 1), members, surfaces)

    @property
    def sites(self) -> int:
        return max(len(surfaces.network.places) for surfaces in self.surfaces.values())

    def holds(self, days: Ints) -> Bools:
        return (days >= self.first) & (days < self.first + self.length)

    def at(self, points: PredictionPoints, days: Ints, member: int = 0) -> Weather:
        """One member's weather; NaN on days outside the kriged."""
        held = self.holds(days)
        rows = member * self.length + days[held] - self.first
        if held.all() and len(days):
            return {name: surfaces.at(points, rows) for name, surfaces in self.surfaces.items()}
        weather = {}
        for name, surfaces in self.surfaces.items():
            weather[name] = np.full((len(days), len(points)), np.nan, dtype=points.dtype)
            if held.any():
                weather[name][held] = surfaces.at(points, rows)
        return weather


class History:
    """Checked station days and weather forecasts, already cut to what was known.

    ``dropped`` logs the values that quality control removed, and ``rules`` are the hours counted.
    """

    def __init__(
        self,
        days: pd.DataFrame,
        forecasts: Sequence[pd.DataFrame],
        crs: CRS,
        method: Method,
        rules: Sequence[HourlyRule] = (),
        dropped: pd.DataFrame | None = None,
    ) -> None:
        self.days, self.forecasts, self.crs, self.method = days, forecasts, crs, method
        self.rules, self.dropped = rules, empty_log() if dropped is None else dropped
        self.network = Network.of(days, crs, method)
        self._observed_days = np.unique(day_numbers(days["date"]))

    @classmethod
    def of(
        cls, known: Inputs, crs: CRS, method: Method, rules: Sequence[HourlyRule] = ()
    ) -> "History":
        """Merge and check the stations, and let reanalysis stand in where there are none."""
        fetched = merge_services(known.stations, known.fetched, crs)
        tables = [*known.stations, *([] if fetched is None else [fetched])]
        refuse_too_many(tables, "Together, the stations have")
        days, dropped = check_stations(tables, crs, rules)
        dropped = joined_logs([*known.dropped, dropped])
        if known.reanalysis and known.moment:
            reanalysis = daily_series(known.reanalysis, rules=rules)
            days = with_reanalysis(days, reanalysis, crs, method, day_number(known.moment.date()))
        return cls(days, known.forecasts, crs, method, rules, dropped)

    def with_days(self, days: pd.DataFrame) -> "History":
        """The same, with other station days."""
        return History(days, self.forecasts, self.crs, self.method, self.rules)

    @property
    def variables(self) -> list[str]:
        """The measured variables, and the counts of hours that any station gives."""
        days = self.days
        return [name for name in variables_in(days) if name in MEASURED or days[name].notna().any()]

    def as_on(self, issue: int) -> "History":
        """The same, with only the weather forecasts that were known on an earlier morning."""
        earlier = copy(self)
        known = Inputs(forecasts=tuple(self.forecasts)).known(morning_of(as_date(issue)))
        earlier.forecasts = known.forecasts
        return earlier

    def observed(self, names: Iterable[str], first: int, last: int) -> KrigedDays:
        values = self.network.matrices(self.days, names, np.arange(first, last + 1))
        return KrigedDays.fit(self.network, first, 1, values)

    def years_back(self, first: int, last: int) -> list[int]:
        """How many years earlier these dates have any observation."""
        return [
            back
            for back in range(1, MOST_SEASONS + 1)
            if np.isin(_earlier(first, last, back), self._observed_days).any()
        ]

    def climate(self, first: int, last: int) -> KrigedDays:
        """Mean temperature on the same dates of past seasons."""
        values = self._past(["tmean_c"], first, last, self.years_back(first, last))["tmean_c"]
        return KrigedDays.fit(self.network, first, 1, {"tmean_c": mean_of_known(values)})

    def past_seasons(self, names: Sequence[str], first: int, last: int, needed: Ints) -> KrigedDays:
        """The same dates of each past season that observed at least half the ``needed`` days."""
        values = self._past(names, first, last, self.years_back(first, last))
        seen = np.all([np.isfinite(fields).any(axis=2) for fields in values.values()], axis=0)
        usable = seen[:, needed - first].mean(axis=1) >= 0.5
        shape = (usable.sum() * (last - first + 1), len(self.network.places))
        kept = {name: fields[usable].reshape(shape) for name, fields in values.items()}
        return KrigedDays.fit(self.network, first, int(usable.sum()), kept)

    def forecast(self, names: Sequence[str], issue: int) -> KrigedDays:
        """The members of the newest forecast for each day."""
        network, first, values = self._forecast_values(names, issue)
        members, days, sites = values[names[0]].shape
        flat = {name: fields.reshape(members * days, sites) for name, fields in values.items()}
        return KrigedDays.fit(network, first, members, flat)

    def forecast_mean(self, issue: int) -> KrigedDays:
        network, first, values = self._forecast_values(["tmean_c"], issue)
        return KrigedDays.fit(network, first, 1, {"tmean_c": mean_of_known(values["tmean_c"])})

    def forecast_issued(self, issue: int) -> int | None:
        """The issue day of the newest forecast on or before a day."""
        days = [day_numbers(table["issue_date"].unique()) for table in self.forecasts]
        return max((int(day) for each in days for day in each if day <= issue), default=None)

    def _past(self, names: Sequence[str], first: int, last: int, backs: list[int]) -> Weather:
        wanted = np.array([_earlier(first, last, back) for back in backs], dtype=int).ravel()
        shape = (len(backs), last - first + 1, len(self.network.places))
        values = self.network.matrices(self.days, names, wanted)
        return {name: fields.reshape(shape) for name, fields in values.items()}

    def _forecast_values(self, names: Sequence[str], issue: int) -> tuple[Network, int, Weather]:
        """Each variable as (members, days, positions), less its local bias."""
        current = [_current(table, issue) for table in self.forecasts]
        table = daily_series(current, ["issue_date", "member", *SITE], self.rules)
        table = table.dropna(subset=list(names), how="all")
        table = table[table["issue_date"] == table.groupby("date")["issue_date"].transform("max")]
        network = Network.of(table, self.crs, self.method)
        if table.empty:
            return network, issue, {name: np.empty((0, 0, 0)) for name in names}
        numbers = day_numbers(table["date"]).astype(int)
        days = np.arange(numbers.min(), numbers.max() + 1)
        member = np.unique(table["member"], return_inverse=True)[1]
        in_turn = table.assign(date=as_dates(numbers - days[0] + len(days) * member))
        stacked = network.matrices(in_turn, names, np.arange(len(days) * (member.max() + 1)))
        values = {
            n: rows.reshape(-1, len(days), len(network.places)) for n, rows in stacked.items()
        }
        return network, days[0], self._unbiased(values, network, days, issue)

    def _unbiased(self, values: Weather, network: Network, days: Ints, issue: int) -> Weather:
        """Shift each site's forecast by its recent error, so that it joins the observed days.

        Rain stays as it is: two weeks hold too few showers to tell its bias.
        """
        past = (days < issue) & (days >= issue - BIAS_DAYS)
        names = [name for name in values if name != "rain_mm"]
        if not (past.any() and names):
            return values
        kriged = self.observed(names, days[past][0], days[past][-1])
        return values | {
            name: values[name] - local_bias(mean_of_known(values[name][:, past]) - observed)
            for name, observed in kriged.at(PredictionPoints(network.places), days[past]).items()
        }


def _current(table: pd.DataFrame, issue: int) -> pd.DataFrame:
    """The rows of a forecast table that can speak for the days around an issue day."""
    issued, day = day_numbers(table["issue_date"]), day_numbers(table["date"])
    fresh = issued >= np.minimum(day, issue) - FORECAST_LIFE_DAYS
    return table[fresh & (issued <= issue) & (day >= issue - FILL_DAYS)]


def _earlier(first: int, last: int, back: int) -> Ints:
    return years_earlier(first, back) + np.arange(last - first + 1)


_MOST_PAIRS = 64


@dataclass(frozen=True)
class Member:
    """One possible course of the weather. Where not ``forecast``, it is past ``season``'s."""

    weather: Weather
    forecast: Bools
    season: int | None


def pairs(forecasts: int, seasons: int) -> list[tuple[int | None, int | None]]:
    """Forecast members matched with past seasons, each used equally often or nearly so."""
    count = lcm(forecasts, seasons)
    if not 0 < count <= _MOST_PAIRS:
        count = max(forecasts, seasons)
    return [
        (each % forecasts if forecasts else None, each % seasons if seasons else None)
        for each in range(count)
    ]


def complete(weather: Weather) -> Bools:
    """The days and locations at which every variable is known."""
    return reduce(np.logical_and, map(np.isfinite, weather.values()))


@dataclass(frozen=True)
class Ensemble:
    """The days ahead as members: weather forecasts as far as they go, then past seasons."""

    forecast: KrigedDays
    seasons: KrigedDays
    most: int | None = None  # members to use

    @property
    def size(self) -> int:
        return len(pairs(self.forecast.members, self.seasons.members))

    def members(self, points: PredictionPoints, days: Ints) -> Iterator[Member]:
        for member, season in pairs(self.forecast.members, self.seasons.members)[: self.most]:
            weather = self.forecast.at(points, days, member or 0)
            covered = complete(weather)
            gaps = ~covered.all(axis=1)
            for name, past in self.seasons.at(points, days[gaps], season or 0).items():
                if covered[gaps].any():
                    np.copyto(past, weather[name][gaps], where=covered[gaps])
                weather[name][gaps] = past
            yield Member(weather, covered, season)
