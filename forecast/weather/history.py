"""All the weather known on one morning, kriged on demand for stretches of days."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pyproj import CRS

from forecast.arrays import Floats, Ints, as_date, day_numbers, mean_of_known, years_earlier
from forecast.knowledge import Inputs, morning_of
from forecast.weather.bias import BIAS_DAYS, local_bias
from forecast.weather.records import daily_series
from forecast.weather.surfaces import Method, Network, Probe, Surfaces
from forecast.weather.variables import SITE

Weather = dict[str, Floats]
"""Each variable as (days, locations)."""

MOST_SEASONS = 30
FORECAST_LIFE_DAYS = 5
"""A weather forecast older than this no longer speaks for the days ahead."""
FILL_DAYS = 30
"""How far back a day without observations can be filled from members."""


@dataclass(frozen=True)
class Stretch:
    """Fitted surfaces for ``length`` days from day ``first``, for each of some members."""

    first: int
    length: int
    members: int
    surfaces: dict[str, Surfaces]

    @classmethod
    def fit(cls, network: Network, first: int, members: int, values: Weather) -> "Stretch":
        """``values`` holds each variable as (members × days, positions)."""
        surfaces = {name: network.krige(name, fields) for name, fields in values.items()}
        return cls(first, len(next(iter(values.values()))) // max(members, 1), members, surfaces)

    def at(self, probe: Probe, days: Ints, member: int = 0) -> Weather:
        """One member's weather; NaN on days outside the stretch."""
        held = (days >= self.first) & (days < self.first + self.length)
        rows = member * self.length + days[held] - self.first
        weather = {}
        for name, surfaces in self.surfaces.items():
            weather[name] = np.full((len(days), len(probe)), np.nan, dtype=probe.dtype)
            if held.any():
                weather[name][held] = surfaces.at(probe, rows)
        return weather


class History:
    """Checked station days and weather forecasts, already cut to what was known."""

    def __init__(
        self, days: pd.DataFrame, forecasts: Sequence[pd.DataFrame], crs: CRS, method: Method
    ) -> None:
        self.days, self.forecasts, self.crs, self.method = days, forecasts, crs, method
        self.network = Network.of(days, crs, method)
        self._observed_days = np.unique(day_numbers(days["date"]))

    def as_on(self, issue: int) -> "History":
        """The same, with only the weather forecasts that were known on an earlier morning."""
        earlier = copy(self)
        known = Inputs(forecasts=tuple(self.forecasts)).known(morning_of(as_date(issue)))
        earlier.forecasts = known.forecasts
        return earlier

    def observed(self, names: Iterable[str], first: int, last: int) -> Stretch:
        values = self.network.matrices(self.days, names, np.arange(first, last + 1))
        return Stretch.fit(self.network, first, 1, values)

    def years_back(self, first: int, last: int) -> list[int]:
        """How many years earlier these dates have any observation."""
        return [
            back
            for back in range(1, MOST_SEASONS + 1)
            if np.isin(_earlier(first, last, back), self._observed_days).any()
        ]

    def climate(self, first: int, last: int) -> Stretch:
        """Mean temperature on the same dates of past seasons."""
        values = self._past(["tmean_c"], first, last, self.years_back(first, last))["tmean_c"]
        return Stretch.fit(self.network, first, 1, {"tmean_c": mean_of_known(values)})

    def past_seasons(self, names: Sequence[str], first: int, last: int, needed: Ints) -> Stretch:
        """The same dates of each past season that observed at least half the ``needed`` days."""
        values = self._past(names, first, last, self.years_back(first, last))
        seen = np.all([np.isfinite(fields).any(axis=2) for fields in values.values()], axis=0)
        usable = seen[:, needed - first].mean(axis=1) >= 0.5
        shape = (usable.sum() * (last - first + 1), len(self.network.places))
        kept = {name: fields[usable].reshape(shape) for name, fields in values.items()}
        return Stretch.fit(self.network, first, int(usable.sum()), kept)

    def forecast(self, names: Sequence[str], issue: int) -> Stretch:
        """The members of the newest forecast for each day."""
        network, first, values = self._forecast_values(names, issue)
        members, days, sites = values[names[0]].shape
        flat = {name: fields.reshape(members * days, sites) for name, fields in values.items()}
        return Stretch.fit(network, first, members, flat)

    def forecast_mean(self, issue: int) -> Stretch:
        network, first, values = self._forecast_values(["tmean_c"], issue)
        return Stretch.fit(network, first, 1, {"tmean_c": mean_of_known(values["tmean_c"])})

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
        table = daily_series(
            [_current(table, issue) for table in self.forecasts], ["issue_date", "member", *SITE]
        ).dropna(subset=list(names), how="all")
        table = table[table["issue_date"] == table.groupby("date")["issue_date"].transform("max")]
        network = Network.of(table, self.crs, self.method)
        if table.empty:
            return network, issue, {name: np.empty((0, 0, 0)) for name in names}
        numbers = day_numbers(table["date"]).astype(int)
        days = np.arange(numbers.min(), numbers.max() + 1)
        members = [network.matrices(rows, names, days) for _, rows in table.groupby("member")]
        values = {name: np.array([m[name] for m in members]) for name in names}
        return network, days[0], self._unbiased(values, network, days, issue)

    def _unbiased(self, values: Weather, network: Network, days: Ints, issue: int) -> Weather:
        """Shift each site's forecast by its recent error, so that it joins the observed days.

        Rain stays as it is: two weeks hold too few showers to tell its bias.
        """
        past = (days < issue) & (days >= issue - BIAS_DAYS)
        names = [name for name in values if name != "rain_mm"]
        if not (past.any() and names):
            return values
        stretch = self.observed(names, days[past][0], days[past][-1])
        return values | {
            name: values[name] - local_bias(mean_of_known(values[name][:, past]) - observed)
            for name, observed in stretch.at(Probe(network.places), days[past]).items()
        }


def _current(table: pd.DataFrame, issue: int) -> pd.DataFrame:
    """The rows of a forecast table that can speak for the days around an issue day."""
    issued, day = day_numbers(table["issue_date"]), day_numbers(table["date"])
    fresh = issued >= np.minimum(day, issue) - FORECAST_LIFE_DAYS
    return table[fresh & (issued <= issue) & (day >= issue - FILL_DAYS)]


def _earlier(first: int, last: int, back: int) -> Ints:
    return years_earlier(first, back) + np.arange(last - first + 1)
