"""From weather to the value of a disease's index, at any fields: today, and on the days ahead.

Today's value reads the days up to yesterday. A few that nobody observed may be filled from the
members, and are counted as filled. With more missing, there is no value.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from forecast.arrays import Bools, Floats, Ints, mean_of_known, ratio
from forecast.assess import MOST_MISSING_DAYS, Assessment, MemberSums, Status
from forecast.crops.crop import Season
from forecast.crops.temperatures import EARLIEST_SOWING_DAYS
from forecast.diseases.index import IndexModel, Window
from forecast.fields import IRRIGATED, LAST_SPRAY, ROW_SPACING, Fields
from forecast.weather.filling import Filled
from forecast.weather.history import FILL_DAYS, History, KrigedDays, pairs
from forecast.weather.surfaces import PredictionPoints
from forecast.weather.variables import Weather

FEWEST_SEASONS_TO_RANK = 5

_OUTLOOK_SHARE = 0.1  # of a window that past seasons may fill before it is only an outlook
_COLUMNS_AT_ONCE = 30_000  # of a field and a member


@dataclass(frozen=True)
class ByVariable:
    """Kriged days, a variable at a time, so that diseases can share them."""

    names: tuple[str, ...]
    kriged: Mapping[str, KrigedDays]

    @property
    def members(self) -> int:
        return max((each.members for each in self.kriged.values()), default=0)

    def at(self, points: PredictionPoints, days: Ints, member: int = 0) -> Weather:
        """One member's weather; NaN where a variable has none."""
        weather: Weather = {}
        for name in self.names:
            if (each := self.kriged.get(name)) and each.members:
                weather |= each.at(points, days, member % each.members)
            else:
                weather[name] = np.full((len(days), len(points)), np.nan, points.dtype)
        return weather


@dataclass(frozen=True)
class Ahead:
    """The members' mean of their highest ``value`` and ``score``, up to the day ``until``."""

    value: Floats
    score: Floats
    until: Floats


@dataclass(frozen=True)
class Follower:
    """A model, with the weather that was known on the morning of day ``issue``.

    ``modelled`` says where a weather model stood in for the stations, a variable at a time, and
    ``unreported`` names the variables that nothing gave on any day of the window.
    """

    model: IndexModel
    season: Season
    issue: int
    observed: ByVariable
    forecast: ByVariable
    past_seasons: ByVariable
    modelled: tuple[Filled, ...]
    unreported: tuple[str, ...]

    @classmethod
    def fit(cls, model: IndexModel, season: Season, history: History, issue: int) -> "Follower":
        """Krige what the model will read in any field, however early it was sown."""
        first = model.first_day(season, season.first - EARLIEST_SOWING_DAYS, issue - 1)
        recent = np.arange(np.clip(first, issue - model.days, issue - 1), issue)
        first = min(first, issue - FILL_DAYS)  # as most models ask, so that they share it
        observed, forecast = {}, {}
        for name in model.variables:
            observed[name], forecast[name] = history.around(name, first, issue)
        given = [
            name
            for name, kriged in observed.items()
            if kriged.surfaces[name].present[recent - first].any()
        ]
        seasons = {}
        if given:  # together, so that a member takes every variable from one season
            last = issue - 1 + model.ahead * model.relative
            past = history.past_seasons(given, int(recent[0]), last, recent)
            seasons = {name: replace(past, surfaces={name: past.surfaces[name]}) for name in given}
        unreported = tuple(name for name in model.variables if name not in given)
        return cls(
            model,
            season,
            issue,
            observed=ByVariable(model.variables, observed),
            forecast=ByVariable(model.variables, forecast),
            past_seasons=ByVariable(model.variables, seasons),
            modelled=tuple(filter(None, map(history.filled, observed.values()))),
            unreported=unreported,
        )

    def today(self, fields: Fields) -> Assessment:
        """The value at dated fields. Outside the model's stages there is none."""
        first, _, followed = self._period(fields)
        values, scores = MemberSums(len(fields)), MemberSums(len(fields))
        filled: Floats = np.zeros(len(fields))
        seasonal, rank, length = filled.copy(), filled * np.nan, 1
        if followed.any():
            window = self._observed(fields, first, followed)
            self._add(window, followed, values, scores)
            filled, seasonal = self._add_members(window, fields.points, followed, values, scores)
            filled += self._modelled_days(window, fields.points)
            length = len(window.days[-self.model.days :])
        seasons: Floats = np.where(seasonal > 0, self.past_seasons.members, 0.0)
        if self.model.relative and followed.any():
            rank, seasons = self._rank(window, fields.points, values.mean)

        status = np.select(
            [first > self.issue, ~followed, values.count == 0, seasonal > _OUTLOOK_SHARE * length],
            [Status.TOO_EARLY, Status.PAST_WINDOW, Status.NO_DATA, Status.OUTLOOK],
            Status.FORECAST,
        )
        return Assessment(
            status=status,
            value=values.mean,
            score=_steadied(rank if self.model.relative else scores.mean),
            spread=values.spread,
            unobserved_share=np.minimum(filled / length, 1),
            filled_days=filled,
            members=values.count,
            past_seasons=seasons,
            unfamiliar=np.zeros(len(fields), dtype=bool),
            weather_only=np.zeros(len(fields), dtype=bool),
            rank=rank,
        )

    def _period(self, fields: Fields) -> tuple[Floats, Floats, Bools]:
        """The first and last days on which each field is followed, and whether it is today."""
        first, last = self.model.period_of(fields, self.season)
        return first, last, (first <= self.issue) & (self.issue <= last)

    def _add(self, window: Window, where: Bools, values: MemberSums, scores: MemberSums) -> None:
        value = self.model.value(window)
        for sums, own in ((values, value), (scores, self.model.score(window, value))):
            known = where & np.isfinite(own)
            sums.add(np.where(known, own, 0.0)[None].astype(float), known[None])

    def _add_members(
        self,
        window: Window,
        points: PredictionPoints,
        followed: Bools,
        values: MemberSums,
        scores: MemberSums,
    ) -> tuple[Floats, Floats]:
        """Run each member at the fields that short gaps have left without a value.

        Returns how many days were filled at each field, and the most that past seasons filled.
        """
        gaps, waiting = self._short_gaps(window), followed & (values.count == 0)
        filled = np.any(list(gaps.values()), axis=0).sum(axis=0) * waiting.astype(float)
        seasonal = np.zeros(len(points))
        members = pairs(self.forecast.members, self.past_seasons.members)
        for member, season in members if filled.any() else ():
            whole, drawn = self._filled(window, gaps, points, member or 0, season or 0)
            self._add(whole, filled > 0, values, scores)
            seasonal = np.maximum(seasonal, drawn * (filled > 0))
        return filled, seasonal

    def details(self, fields: Fields) -> dict[str, Floats]:
        """The model's other figures, from observed weather alone."""
        first, _, followed = self._period(fields)
        if not followed.any():
            return {}
        found = self.model.details(self._observed(fields, first, followed))
        return {name: np.where(followed, values, np.nan) for name, values in found.items()}

    def ahead(self, fields: Fields) -> Ahead:
        """The worst of the coming days that the weather forecast covers, within the stages.

        Past seasons never stand in for them: they would only pull the value towards the usual.
        """
        found = np.full((3, len(fields)), np.nan)
        first, last, today = self._period(fields)
        followed = np.flatnonzero(today)
        step = max(_COLUMNS_AT_ONCE // max(self.forecast.members, 1), 1)
        for start in range(0, len(followed) if self.forecast.members else 0, step):
            rows = followed[start : start + step]
            found[:, rows] = self._ahead(fields[rows], first[rows], last[rows])
        return Ahead(*found)

    def _ahead(self, fields: Fields, first: Floats, last: Floats) -> tuple[Floats, Floats, Floats]:
        past = self._observed(fields, first, np.ones(len(fields), dtype=bool))
        days, gaps = self.issue + np.arange(self.model.ahead), self._short_gaps(past)
        members = []
        for member in range(self.forecast.members):
            before = self._filled(past, gaps, fields.points, member, member)[0].weather
            coming = self.forecast.at(fields.points, days, member)
            for values in coming.values():  # a forecast may begin too late for today's night
                np.copyto(values[:1], values[1:2], where=np.isnan(values[:1]))
            members.append({name: np.vstack([before[name], coming[name]]) for name in coming})
        together = _side_by_side(replace(past, days=np.r_[past.days, days]), members)
        value, score = np.full((2, len(members), len(fields)), np.nan)
        until = np.full(len(fields), np.nan)
        for day in days.tolist():
            window = _ending_on(together, day)
            own = self.model.value(window)
            scored = self.model.score(window, own).reshape(value.shape)
            own = np.where(day <= last, own.reshape(value.shape), np.nan)
            if self.model.relative:
                dates = replace(past, days=window.days)
                scored = self._rank(dates, fields.points, own)[0]
            value = np.fmax(value, own)
            score = np.fmax(score, np.where(np.isnan(own), np.nan, scored))
            until[np.isfinite(own).any(axis=0)] = day
        return mean_of_known(value), _steadied(mean_of_known(score)), until

    def _observed(self, fields: Fields, first: Floats, followed: Bools) -> Window:
        start = self.model.first_day(self.season, int(first[followed].min()), self.issue - 1)
        days = np.arange(start, self.issue)
        return Window(self.observed.at(fields.points, days), days, first, self._traits(fields))

    def _traits(self, fields: Fields) -> dict[str, Floats]:
        """Each field's own, or else the region's. A later spray was not yet known."""
        crop, traits = self.season.crop, {}
        usual = {LAST_SPRAY: np.nan, IRRIGATED: crop.irrigated, ROW_SPACING: crop.row_spacing_cm}
        for name in self.model.traits:
            own = fields.traits.get(name, np.full(len(fields), np.nan))
            if name == LAST_SPRAY:
                own = np.where(own <= self.issue, own, np.nan)
            traits[name] = np.where(np.isnan(own), usual[name], own)
        return traits

    def _modelled_days(self, window: Window, points: PredictionPoints) -> Floats:
        """How many of the window's days had a weather model's value in place of a station's."""
        days = window.days[-self.model.days :]
        where = [own for each in self.modelled for own in each.at(points, days).values()]
        return np.asarray(np.any(where, axis=0).sum(axis=0) if where else np.zeros(len(points)))

    def _short_gaps(self, window: Window) -> dict[str, Bools]:
        """By variable, the missing days of the window, at the fields that lack only a few."""
        recent, gaps = (window.days > window.days[-1] - self.model.days)[:, None], {}
        for name, values in window.weather.items():
            missing = np.isnan(values) & recent
            gaps[name] = missing & (missing.sum(axis=0) <= MOST_MISSING_DAYS)
        return gaps

    def _filled(
        self,
        window: Window,
        gaps: Mapping[str, Bools],
        points: PredictionPoints,
        member: int,
        season: int,
    ) -> tuple[Window, Floats]:
        """With the gaps taken from a weather forecast or else a past season; and how many days of
        each field came from the latter."""
        rows = np.any([gap.any(axis=1) for gap in gaps.values()], axis=0)
        if not rows.any():
            return window, np.zeros(len(points))
        forecast = self.forecast.at(points, window.days[rows], member)
        past = self.past_seasons.at(points, window.days[rows], season)
        weather, drawn = {}, np.zeros((rows.sum(), len(points)), dtype=bool)
        for name, values in window.weather.items():
            gap, unforecast = gaps[name][rows], np.isnan(forecast[name])
            stand_in = np.where(unforecast, past[name], forecast[name])
            weather[name] = values.copy()
            weather[name][rows] = np.where(gap, stand_in, values[rows])
            drawn |= gap & unforecast
        return replace(window, weather=weather), drawn.sum(axis=0)

    def _rank(
        self, window: Window, points: PredictionPoints, value: Floats
    ) -> tuple[Floats, Floats]:
        """The share of past seasons with a lower value on the window's dates, and their number."""
        lower, count = np.zeros(value.shape), np.zeros(len(points))
        for season in range(self.past_seasons.members):
            weather = self.past_seasons.at(points, window.days, season)
            past = self.model.value(replace(window, weather=weather))
            lower += np.where(np.isclose(past, value, atol=0), 0.5, past < value)
            count += np.isfinite(past)
        ranked = (count >= FEWEST_SEASONS_TO_RANK) & np.isfinite(value)
        return np.where(ranked, ratio(lower, count + 0 * lower), np.nan), count


def _steadied(score: Floats) -> Floats:
    """A count that lies on a threshold must not fall under it through rounding in the kriging."""
    return np.round(score, 4) + 1e-9


def _side_by_side(window: Window, members: Sequence[Weather]) -> Window:
    """Every member's fields as the columns of one window."""
    return Window(
        {name: np.hstack([member[name] for member in members]) for name in members[0]},
        window.days,
        np.tile(window.start, len(members)),
        {name: np.tile(values, len(members)) for name, values in window.traits.items()},
    )


def _ending_on(window: Window, day: int) -> Window:
    count = int(day - window.days[0]) + 1
    weather = {name: values[:count] for name, values in window.weather.items()}
    return replace(window, weather=weather, days=window.days[:count])
