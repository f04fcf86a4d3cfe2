"""All the weather known on one morning, kriged on demand, and the days ahead as members."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import groupby
from math import ceil, lcm

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pyproj import CRS

from forecast.arrays import (
    Bools,
    Floats,
    Ints,
    as_date,
    as_dates,
    day_number,
    day_numbers,
    mean_of_known,
    years_earlier,
)
from forecast.grid import Locations
from forecast.knowledge import Inputs, morning_of
from forecast.weather.bias import STAND_IN
from forecast.weather.calibration import calibrated
from forecast.weather.daily import merge_services
from forecast.weather.filling import (
    FORECAST_STAND_IN,
    MEMBERS,
    MOST_LEFT_TO_MEMBERS,
    Filled,
    lacking,
    median_of_members,
    with_reanalysis,
    with_stand_ins,
)
from forecast.weather.hours import HourlyRule
from forecast.weather.issued import PERIOD_DAYS, IssuedForecasts, Stations
from forecast.weather.quality import check_stations, daily_series, empty_log, joined_logs
from forecast.weather.surfaces import (
    REACH_M,
    IndexedDays,
    Method,
    Network,
    PredictionPoints,
    Surfaces,
    refuse_too_many,
)
from forecast.weather.variables import MAIN, MEASURED, SITE, Weather, variables_in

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
    def fit(
        cls,
        network: Network,
        first: int,
        members: int,
        values: Weather,
        likely: range | None = None,
    ) -> "KrigedDays":
        """``values`` holds each variable as (members × days, positions).

        If only some days are ``likely`` to be read, the others are put off until one of them is.
        """
        length = len(next(iter(values.values()))) // max(members, 1)
        days = np.tile(first + np.arange(length), max(members, 1))
        soon = None if likely is None else (days >= likely.start) & (days < likely.stop)
        surfaces = {name: network.krige(name, fields, soon) for name, fields in values.items()}
        return cls(first, length, members, surfaces)

    @property
    def sites(self) -> Locations:
        return next(iter(self.surfaces.values())).network.places

    def holds(self, days: Ints) -> Bools:
        return (days >= self.first) & (days < self.first + self.length)

    def at(self, points: PredictionPoints, days: Ints, member: ArrayLike = 0) -> Weather:
        """One member's weather as (days, locations), or several's as (members, days, locations).

        It is NaN on days that were not kriged.
        """
        held, weather, members = self.holds(days), {}, np.ravel(member)
        distinct = np.array(sorted(set(members.tolist())))
        rows = (distinct[:, None] * self.length + days[held] - self.first).ravel()
        shape = len(distinct), len(days), len(points)
        for name, surfaces in self.surfaces.items():
            if len(rows) == shape[0] * shape[1] > 0:
                values = surfaces.at(points, rows).reshape(shape)
            else:
                values = np.full(shape, np.nan, points.dtype)
                if len(rows):
                    values[:, held] = surfaces.at(points, rows).reshape(shape[0], -1, shape[2])
            if members.tolist() != distinct.tolist():
                values = values[np.searchsorted(distinct, members)]
            weather[name] = values if np.ndim(member) else values[0]
        return weather

    def days_known(self, name: str, points: PredictionPoints, days: Ints) -> Ints:
        """On how many of some days the first member has a variable, at each location."""
        return self.surfaces[name].count_known(points, days[self.holds(days)] - self.first)


class History:
    """Checked station days and weather forecasts, already cut to what was known.

    ``dropped`` logs the values that quality control removed, and ``rules`` are the hours counted.
    ``errors`` are those of the days that a model filled, by variable.
    """

    def __init__(
        self,
        days: pd.DataFrame,
        forecasts: Sequence[pd.DataFrame],
        crs: CRS,
        method: Method,
        rules: Sequence[HourlyRule] = (),
        dropped: pd.DataFrame | None = None,
        errors: Mapping[str, float] | None = None,
    ) -> None:
        self.days, self.forecasts, self.crs, self.method = days, forecasts, crs, method
        self.rules, self.dropped = rules, empty_log() if dropped is None else dropped
        self.network, self.errors = Network.of(days, crs, method), errors or {}
        self._indexed = IndexedDays(days, self.network)
        self._observed_days = np.sort(pd.unique(self._indexed.rows[0]))
        from_forecasts = days["station"].str.startswith(FORECAST_STAND_IN)
        truth = days[~from_forecasts] if from_forecasts.any() else days  # none calibrates itself
        # Copies for earlier mornings share the stations, every forecast and the periods.
        self.stations, self._every_forecast = Stations(truth, self.network), forecasts
        self._periods: dict[int, IssuedForecasts] = {}
        self._shared: dict[tuple[str, int, int], tuple[KrigedDays, KrigedDays]] = {}
        self._newest: dict[int, pd.DataFrame] = {}

    @classmethod
    def of(
        cls,
        known: Inputs,
        crs: CRS,
        method: Method,
        rules: Sequence[HourlyRule] = (),
        region: Floats | None = None,
    ) -> "History":
        """Merge and check the stations. Reanalysis fills their gaps, and then past forecasts do.

        ``region`` is projected positions, spread over it, that must not be left without weather.
        """
        fetched = merge_services(known.stations, known.fetched, crs)
        tables = [*known.stations, *([] if fetched is None else [fetched])]
        refuse_too_many(tables, "Together, the stations have")
        days, dropped = check_stations(tables, crs, rules)
        dropped = joined_logs([*known.dropped, dropped])
        if known.moment is None:
            return cls(days, known.forecasts, crs, method, rules, dropped)
        today = day_number(known.moment.date())
        by_source = groupby(filter(len, known.reanalysis), lambda table: table["source"].iloc[0])
        sources = [daily_series(own, rules=rules) for _, own in by_source]
        days, errors = with_reanalysis(days, sources, crs, method, today, region)
        history = cls(days, known.forecasts, crs, method, rules, dropped, errors)
        return history._filled_from_forecasts(today, region)

    def _filled_from_forecasts(self, today: int, region: Floats | None) -> "History":
        """The same, with the calibrated forecast's median on the days of a long gap."""
        current = [_current(table, today) for table in self.forecasts]
        past = [table[day_numbers(table["date"]) < today] for table in current]
        if not (past := [table for table in past if len(table)]):
            return self
        sites = pd.concat(table.drop_duplicates(SITE) for table in past)
        model, days = Network.of(sites, self.crs, self.method), np.arange(today - FILL_DAYS, today)
        offered = np.isin(days, np.concatenate([day_numbers(t["date"].unique()) for t in past]))

        def gaps(names: Sequence[str], points: Network) -> dict[str, Bools]:
            xy = self.network.places.xy, points.places.xy
            given = self._indexed.matrices(names, days)
            return {n: lacking(np.isfinite(v), *xy, region, REACH_M) for n, v in given.items()}

        missing = np.any(list(gaps(MAIN, model).values()), axis=(0, 2))
        if missing.sum() <= MOST_LEFT_TO_MEMBERS or not (missing & offered).any():
            return self
        names = variables_in(self.days)
        model, first, members = self.forecast_at_sites(names, today)
        filled = {}
        for name, needed in gaps(names, model).items():
            middle = median_of_members(members[name])
            held = (days >= first) & (days < first + len(middle))
            filled[name] = np.full(needed.shape, np.nan)
            filled[name][held] = np.where(needed[held], middle[days[held] - first], np.nan)
        table = with_stand_ins(self.days, model, days, filled, FORECAST_STAND_IN)
        other = History(
            table, self.forecasts, self.crs, self.method, self.rules, self.dropped, self.errors
        )
        other._periods = self._periods
        return other

    def with_days(self, days: pd.DataFrame) -> "History":
        """The same, with other station days."""
        return History(days, self.forecasts, self.crs, self.method, self.rules, None, self.errors)

    def with_forecasts(self, forecasts: Sequence[pd.DataFrame]) -> "History":
        """The same, with other weather forecasts."""
        other = copy(self)
        other.forecasts, other._every_forecast, other._periods = forecasts, forecasts, {}
        other._shared, other._newest = {}, {}
        return other

    @property
    def variables(self) -> list[str]:
        """The measured variables, and any others that some station gives."""
        days = self.days
        return [name for name in variables_in(days) if name in MEASURED or days[name].notna().any()]

    def as_on(self, issue: int) -> "History":
        """The same, with only the weather forecasts that were known on an earlier morning."""
        earlier = copy(self)
        known = Inputs(forecasts=tuple(self.forecasts)).known(morning_of(as_date(issue)))
        earlier.forecasts, earlier._shared, earlier._newest = known.forecasts, {}, {}
        return earlier

    def observed(
        self, names: Iterable[str], first: int, last: int, likely: range | None = None
    ) -> KrigedDays:
        """The stations' weather from day ``first`` to ``last``, with any stand-ins.

        ``likely``, here and below, is as for ``KrigedDays.fit``.
        """
        values = self._indexed.matrices(names, np.arange(first, last + 1))
        return KrigedDays.fit(self.network, first, 1, values, likely)

    def around(self, name: str, first: int, issue: int) -> tuple[KrigedDays, KrigedDays]:
        """One variable as observed from ``first`` to yesterday, and as forecast on ``issue``.

        Each is kriged once, for all the diseases that ask.
        """
        if (key := (name, first, issue)) not in self._shared:
            self._shared[key] = (
                self.observed([name], first, issue - 1),
                self.forecast([name], issue),
            )
        return self._shared[key]

    def filled(self, observed: KrigedDays) -> Filled | None:
        """Which of some ``observed`` days came from a model, if any did."""
        days = observed.first + np.arange(observed.length)
        table = self.days[np.isin(self._indexed.rows[0], days)]
        if not (stood_in := table["station"].str.startswith(STAND_IN)).any():
            return None

        def given(rows: pd.DataFrame) -> dict[str, Bools]:
            values = self.network.matrices(rows, observed.surfaces, days)
            return {name: np.isfinite(own) for name, own in values.items()}

        measured, modelled = given(table[~stood_in]), given(table[stood_in])
        return Filled(
            observed.first, observed.surfaces, self.network, measured, modelled, self.errors
        )

    def years_back(self, first: int, last: int) -> list[int]:
        """How many years earlier these dates have any observation."""
        backs = np.arange(1, MOST_SEASONS + 1)
        starts = np.array([years_earlier(first, back) for back in backs.tolist()])
        before, through = np.searchsorted(self._observed_days, [starts, starts + last - first + 1])
        return [int(back) for back in backs[through > before]]

    def climate(self, first: int, last: int, likely: range | None = None) -> KrigedDays:
        """Mean temperature on the same dates of past seasons."""
        values = self._past(["tmean_c"], first, last, self.years_back(first, last))["tmean_c"]
        return KrigedDays.fit(self.network, first, 1, {"tmean_c": mean_of_known(values)}, likely)

    def past_seasons(
        self, names: Sequence[str], first: int, last: int, needed: Ints, likely: range | None = None
    ) -> KrigedDays:
        """The same dates of each past season that observed at least half the ``needed`` days."""
        values = self._past(names, first, last, self.years_back(first, last))
        seen = np.all([np.isfinite(fields).any(axis=2) for fields in values.values()], axis=0)
        usable = seen[:, needed - first].mean(axis=1) >= 0.5
        shape = (usable.sum() * (last - first + 1), len(self.network.places))
        kept = {name: fields[usable].reshape(shape) for name, fields in values.items()}
        return KrigedDays.fit(self.network, first, int(usable.sum()), kept, likely)

    def forecast(
        self, names: Sequence[str], issue: int, *, raw: bool = False, first: int | None = None
    ) -> KrigedDays:
        """The members of the newest forecast for each day from ``first``, calibrated unless
        ``raw``. By default it includes recent days, which may lack observations."""
        network, start, values = self.forecast_at_sites(names, issue, raw=raw)
        first = start if first is None else max(first, start)
        values = {name: fields[:, first - start :] for name, fields in values.items()}
        members, days, sites = values[names[0]].shape
        flat = {name: fields.reshape(members * days, sites) for name, fields in values.items()}
        return KrigedDays.fit(network, first, members, flat)

    def forecast_mean(self, issue: int) -> KrigedDays:
        """Mean temperature, as the mean of the calibrated members."""
        network, first, values = self.forecast_at_sites(["tmean_c"], issue)
        return KrigedDays.fit(network, first, 1, {"tmean_c": mean_of_known(values["tmean_c"])})

    def forecast_issued(self, issue: int) -> int | None:
        """The issue day of the newest forecast on or before a day."""
        return max(self.issue_days(issue).tolist(), default=None)

    def issue_days(self, last: int) -> Ints:
        """The days up to ``last`` on which a forecast was issued, in order."""
        each = [day_numbers(table["issue_date"].unique()) for table in self.forecasts]
        days = np.unique(np.concatenate([[], *each])).astype(int)
        return np.asarray(days[days <= last])

    def _past(self, names: Sequence[str], first: int, last: int, backs: list[int]) -> Weather:
        wanted = np.array([_earlier(first, last, back) for back in backs], dtype=int).ravel()
        shape = (len(backs), last - first + 1, len(self.network.places))
        values = self._indexed.matrices(names, wanted)
        return {name: fields.reshape(shape) for name, fields in values.items()}

    def forecast_at_sites(
        self, names: Sequence[str], issue: int, *, raw: bool = False
    ) -> tuple[Network, int, Weather]:
        """The forecast's own sites, its first day, and each variable as (members, days, sites).

        Unless ``raw``, it is calibrated on the forecasts and station days before ``issue``.
        """
        if not self.forecasts:
            return self._no_forecast(names, issue)
        if issue not in self._newest:
            current = [_current(table, issue) for table in self.forecasts]
            self._newest = {
                issue: daily_series(current, ["issue_date", "member", *SITE], self.rules)
            }
        table = self._newest[issue].dropna(subset=list(names), how="all")
        table = table[table["issue_date"] == table.groupby("date")["issue_date"].transform("max")]
        if table.empty:
            return self._no_forecast(names, issue)
        issued, numbers = self._issued_around(issue), day_numbers(table["date"]).astype(int)
        network, days = issued.network, np.arange(numbers.min(), numbers.max() + 1)
        member = np.unique(table["member"], return_inverse=True)[1]
        # The members are laid end to end on one run of days, so that one call reads them all.
        in_turn = table.assign(date=as_dates(numbers - days[0] + len(days) * member))
        stacked = network.matrices(in_turn, names, np.arange(len(days) * (member.max() + 1)))
        values = {
            n: rows.reshape(-1, len(days), len(network.places)) for n, rows in stacked.items()
        }
        if raw:
            return network, days[0], values
        leads, known = np.zeros(len(days), dtype=int), self.issue_days(issue)
        leads[numbers - days[0]] = numbers - day_numbers(table["issue_date"])
        for name, members in values.items():
            record = issued.record(name, issue, known)
            values[name] = calibrated(name, members, leads, issued.normal(name, days), record)
        return network, days[0], _in_order(values)

    def _no_forecast(self, names: Sequence[str], issue: int) -> tuple[Network, int, Weather]:
        nowhere = Network(self.network.places[:0], self.network.site_of.iloc[:0], self.method)
        return nowhere, issue, {name: np.empty((0, 0, 0)) for name in names}

    def _issued_around(self, issue: int) -> IssuedForecasts:
        start = issue - issue % PERIOD_DAYS
        if start not in self._periods:
            self._periods.clear()  # replays go forwards
            self._periods[start] = IssuedForecasts(
                self._every_forecast, self.stations, start, self.crs, self.rules
            )
        return self._periods[start]


def _in_order(weather: Weather) -> Weather:
    """No minimum or dew point above the mean temperature, and no maximum below it."""
    mean = weather.get("tmean_c", np.nan)
    for name, beyond in (("tmin_c", np.greater), ("dew_point_c", np.greater), ("tmax_c", np.less)):
        if name in weather:
            weather[name] = np.where(beyond(weather[name], mean), mean, weather[name])
    return weather


def _current(table: pd.DataFrame, issue: int) -> pd.DataFrame:
    """The rows of a forecast table that can speak for the days around an issue day."""
    issued, day = day_numbers(table["issue_date"]), day_numbers(table["date"])
    fresh = issued >= np.minimum(day, issue) - FORECAST_LIFE_DAYS
    return table[fresh & (issued <= issue) & (day >= issue - FILL_DAYS)]


def _earlier(first: int, last: int, back: int) -> Ints:
    return years_earlier(first, back) + np.arange(last - first + 1)


_MOST_PAIRS = 64
_COLUMNS_AT_ONCE = 6000  # of a member and a location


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
    """The days ahead as members: weather forecasts as far as they go, then past seasons.

    On the past days that a model ``filled``, each member has that weather with an error of its own.
    """

    forecast: KrigedDays
    seasons: KrigedDays
    half: int | None = None  # to use only the even members, 0; only the odd, 1
    filled: Filled | None = None

    @property
    def size(self) -> int:
        return len(self._pairs)

    @property
    def _pairs(self) -> list[tuple[int | None, int | None]]:
        """Too few to carry the errors of filled days are each used several times."""
        own = pairs(self.forecast.members, self.seasons.members)
        if self.filled is None or len(own) >= MEMBERS:
            return own
        own = own or [(None, None)]
        return [pair for pair in own for _ in range(2 * ceil(MEMBERS / 2 / len(own)))]

    def only(self, names: Sequence[str]) -> "Ensemble":
        """The same members, with just some of their variables."""
        forecast, seasons = (
            replace(own, surfaces={name: own.surfaces[name] for name in names})
            for own in (self.forecast, self.seasons)
        )
        return replace(self, forecast=forecast, seasons=seasons)

    def modelled(self, points: PredictionPoints, days: Ints) -> Bools:
        """As (days, locations): where any of the weather that counts as observed is a model's."""
        nowhere = np.zeros((len(days), len(points)), dtype=bool)
        where = self.filled.at(points, days).values() if self.filled else ()
        return reduce(np.logical_or, where, nowhere)

    def members(self, points: PredictionPoints, days: Ints) -> Iterator[Member]:
        """Each in turn. A day that its forecast does not give whole is its past season's."""
        filled = self.filled.on(points, days, self.size) if self.filled else None
        every, step = self._pairs, members_at_once(len(points))
        numbers = range(len(every)) if self.half is None else range(self.half, len(every), 2)
        for start in range(0, len(numbers), step):
            batch = numbers[start : start + step]
            forecasts, seasons = zip(*(every[number] for number in batch), strict=True)
            past = partial(self.seasons.at, points, member=[each or 0 for each in seasons])
            if not filled and not self.forecast.holds(days).any():
                weather, covered = past(days), np.zeros((len(batch), len(days), len(points)), bool)
                yield from map(Member, _one_by_one(weather), covered, seasons)
                continue
            weather = self.forecast.at(points, days, [each or 0 for each in forecasts])
            members = _one_by_one(weather)
            if filled:
                for number, own in zip(batch, members, strict=True):
                    filled.write_into(own, number)
            covered = complete(weather)
            gaps = ~covered.all(axis=(0, 2))
            for name, values in past(days[gaps]).items() if gaps.any() else ():
                if covered[:, gaps].any():
                    np.copyto(values, weather[name][:, gaps], where=covered[:, gaps])
                weather[name][:, gaps] = values
            yield from map(Member, members, covered, seasons)

    def coverage(self, points: PredictionPoints) -> Ints:
        """A number that is the same at locations where the same members have the same days."""
        each = [*self.forecast.surfaces.values(), *self.seasons.surfaces.values()]
        return np.asarray(sum(surfaces.coverage(points) for surfaces in each))


def _one_by_one(members: Weather) -> list[Weather]:
    return [dict(zip(members, own, strict=True)) for own in zip(*members.values(), strict=True)]


def members_at_once(locations: int) -> int:
    """Enough to spread the cost of a call, and few enough to stay in the processor's cache."""
    return max(_COLUMNS_AT_ONCE // max(locations, 1), 1)
