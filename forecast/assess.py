"""From weather and crop stages to a probability and a status, at any locations.

Grid cells, sampled cells and held-out surveys all pass through ``assess``.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from forecast.arrays import Bools, Floats, Ints, ratio
from forecast.crop.stages import Stages
from forecast.factors import LENGTHS
from forecast.models.base import RiskModel
from forecast.weather.history import Weather
from forecast.weather.members import Member, complete

MOST_MISSING_DAYS = 3
ALWAYS_NEEDED = ("tmean_c", "rh_pct")

Members = Callable[[Ints], Iterable[Member]]
"""Gives the members' weather on the days asked for."""


class Status(IntEnum):
    FORECAST = 0
    OUTLOOK = 1
    PAST_WINDOW = 2
    TOO_EARLY = 3
    NO_DATA = 4
    NO_CROP = 5


@dataclass(frozen=True)
class Assessment:
    """One value per location. ``status`` is never PAST_WINDOW or NO_CROP: those are the crop's."""

    status: Ints
    probability: Floats  # mean over members
    spread: Floats  # their standard deviation
    unobserved_share: Floats  # of the days in the model's windows
    filled_days: Floats  # past days among them that came from members
    members: Floats
    past_seasons: Floats  # how many filled any day
    factors: Floats  # (locations, factors), mean over members


def days_needed(stages: Stages, issue: int) -> Ints:
    """The days that ``assess`` must be given: any window's, and the last four before the issue."""
    recent = np.arange(issue - MOST_MISSING_DAYS - 1, issue)
    if np.isnan(stages.flowering).all():
        return recent
    first, last = np.nanmin(stages.heading), np.nanmax(stages.flowering)
    return np.union1d(recent, np.arange(first - max(LENGTHS), last + max(LENGTHS) + 1).astype(int))


def assess(
    model: RiskModel,
    observed: Weather,
    days: Ints,
    stages: Stages,
    resistance: Floats,
    issue: int,
    members: Members,
) -> Assessment:
    """Run the model on each member's weather in turn, and only then average."""
    past = (days < issue)[:, None]
    seen = complete(observed) & past
    windows = [factor.window(days, stages) for factor in model.factors]
    used = np.any([np.zeros_like(seen), *windows], axis=0)
    unseen = used & ~seen
    known = np.zeros((len(resistance), len(windows)))
    for column, (factor, window) in enumerate(zip(model.factors, windows, strict=True)):
        known[:, column] = factor.part(observed, window & seen)

    gap = _long_gap(past & ~seen, days, stages, issue)
    possible = ~gap & np.isfinite(stages.flowering)
    tally = _Tally(model, resistance)
    tally.add(known, possible & ~unseen.any(axis=0))
    rows, waiting = unseen.any(axis=1), possible & unseen.any(axis=0)
    missing = [(window & ~seen)[rows] for window in windows]
    for member in members(days[rows]) if waiting.any() else ():
        parts = [f.part(member.weather, m) for f, m in zip(model.factors, missing, strict=True)]
        values = known + np.column_stack(parts)
        valid = waiting & np.isfinite(values).all(axis=1)
        tally.add(values, valid)
        tally.note_source(member, missing, valid)

    ahead = (used & ~past).any(axis=0) | np.isnan(stages.flowering)
    status = np.select(
        [gap, (tally.count == 0) & ahead, tally.count == 0, tally.outlook],
        [Status.NO_DATA, Status.TOO_EARLY, Status.NO_DATA, Status.OUTLOOK],
        Status.FORECAST,
    )
    mean = ratio(tally.total, tally.count)
    return Assessment(
        status=status,
        probability=mean,
        spread=np.sqrt(np.maximum(ratio(tally.squares, tally.count) - mean**2, 0)),
        unobserved_share=unseen.sum(axis=0) / np.maximum(used.sum(axis=0), 1),
        filled_days=(unseen & past).sum(axis=0).astype(float),
        members=tally.count,
        past_seasons=np.sum([np.zeros(len(resistance)), *tally.seasons.values()], axis=0),
        factors=ratio(tally.factors, tally.count[:, None]),
    )


def _long_gap(missing: Bools, days: Ints, stages: Stages, issue: int) -> Bools:
    """Judged over every window of the library, so that no choice of factors hides an outage."""
    day, reach = days[:, None], max(LENGTHS)
    matters = (day >= stages.heading - reach) & (day <= stages.flowering + reach)
    matters |= day >= issue - MOST_MISSING_DAYS - 1
    return np.asarray((missing & matters).sum(axis=0) > MOST_MISSING_DAYS)


class _Tally:
    """Running sums over the members that are complete at each location."""

    def __init__(self, model: RiskModel, resistance: Floats) -> None:
        self.model, self.resistance = model, resistance
        self.count, self.total, self.squares = np.zeros((3, len(resistance)))
        self.factors = np.zeros((len(resistance), len(model.factors)))
        self.seasonal_share = np.zeros_like(self.factors)
        self.seasons: dict[int, Bools] = {}

    def add(self, values: Floats, where: Bools) -> None:
        if where.any():
            chance = self.model.probability(values[where], self.resistance[where])
            self.count[where] += 1
            self.total[where] += chance
            self.squares[where] += chance**2
            self.factors[where] += values[where]

    def note_source(self, member: Member, missing: list[Bools], where: Bools) -> None:
        if member.season is None:
            return
        days = np.column_stack([(window & ~member.forecast).sum(axis=0) for window in missing])
        self.seasonal_share += where[:, None] * days / [f.length for f in self.model.factors]
        drawn_on = where & days.any(axis=1)
        self.seasons[member.season] = drawn_on | self.seasons.get(member.season, False)

    @property
    def outlook(self) -> Bools:
        """Where past seasons fill most of any one window."""
        return np.asarray((self.seasonal_share > 0.5 * self.count[:, None]).any(axis=1))
