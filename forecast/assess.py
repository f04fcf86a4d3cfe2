"""From weather and crop stages to a probability and a status, at any locations.

Grid cells, sampled cells and held-out surveys all pass through ``assess``.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from forecast.arrays import Bools, Floats, Ints, ratio
from forecast.crop.stages import Stages
from forecast.factors import LENGTHS
from forecast.models.base import RiskModel
from forecast.weather.history import Weather
from forecast.weather.members import Member, complete
from forecast.windows import Windows, days_used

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
    value: Floats  # the probability or index: the mean over members
    score: Floats  # what risk classes are cut from
    spread: Floats  # the members' standard deviation
    unobserved_share: Floats  # of the days that the model reads
    filled_days: Floats  # past days among them that came from members
    members: Floats
    past_seasons: Floats  # how many filled any day
    unfamiliar: Bools  # most members lie outside the model's training range
    rank: Floats  # of an index among past seasons, from 0 to 1
    details: dict[str, Floats] = field(default_factory=dict)


def days_needed(stages: Stages, issue: int) -> Ints:
    """The days that ``assess`` must be given: any window's, and the last four before the issue."""
    recent = np.arange(issue - MOST_MISSING_DAYS - 1, issue)
    if np.isnan(stages.flowering).all():
        return recent
    first, last = np.nanmin(stages.heading), np.nanmax(stages.flowering)
    return np.union1d(
        recent, np.arange(first - max(LENGTHS) - 2, last + max(LENGTHS) + 1).astype(int)
    )


def assess(
    model: RiskModel,
    observed: Weather,
    days: Ints,
    stages: Stages,
    resistance: Floats,
    issue: int,
    members: Members,
    *,
    explain: bool = False,
) -> Assessment:
    """Run the model on each member's weather in turn, and only then average."""
    past = (days < issue)[:, None]
    seen, used = complete(observed) & past, days_used(model.factors, days, stages)
    unseen = used & ~seen
    known = Windows(model.factors, days, stages, seen).sums(observed)
    gap = _long_gap(past & ~seen, days, stages, issue)
    possible = ~gap & np.isfinite(stages.flowering)
    tally = Tally(len(resistance))
    factors, strange = np.zeros(known.shape if explain else 0), np.zeros(len(resistance))

    def add(values: Floats, where: Bools) -> None:
        if where.any():
            which = slice(None) if where.all() else where
            table = values[:, which].T
            tally.add(model.probability(table, resistance[which]), where)
            strange[which] += model.unfamiliar(table)
            if explain:
                factors[:, which] += table.T

    add(known, possible & ~unseen.any(axis=0))
    rows, waiting = unseen.any(axis=1), possible & unseen.any(axis=0)
    windows, unseen_rows = Windows(model.factors, days[rows], stages, unseen[rows]), unseen[rows]
    seasonal = np.zeros(unseen_rows.shape, dtype=np.float32)
    for member in members(days[rows]) if waiting.any() else ():
        valid = waiting & ~(unseen_rows & ~complete(member.weather)).any(axis=0)
        add(known + windows.sums(member.weather), valid)
        drawn = unseen_rows & ~member.forecast & valid
        seasonal += drawn
        tally.note_season(member.season, np.asarray(drawn.any(axis=0)))

    ahead = (used & ~past).any(axis=0) | np.isnan(stages.flowering)
    outlook = windows.largest_share(seasonal) > 0.5 * tally.count + 1e-6
    none = np.isnan(tally.mean)
    status = np.select(
        [gap, (tally.count == 0) & ahead, none, outlook],
        [Status.NO_DATA, Status.TOO_EARLY, Status.NO_DATA, Status.OUTLOOK],
        Status.FORECAST,
    )
    details = model.explain((factors / np.maximum(tally.count, 1)).T, resistance) if explain else {}
    return Assessment(
        status=status,
        value=tally.mean,
        score=tally.mean,
        spread=tally.spread,
        unobserved_share=unseen.sum(axis=0) / np.maximum(used.sum(axis=0), 1),
        filled_days=(unseen & past).sum(axis=0).astype(float),
        members=tally.count,
        past_seasons=tally.seasons,
        unfamiliar=strange > tally.count / 2,
        rank=np.full(len(resistance), np.nan),
        details=details,
    )


def _long_gap(missing: Bools, days: Ints, stages: Stages, issue: int) -> Bools:
    """Judged over every window of the library, so that no choice of factors hides an outage."""
    rows, reach = missing.any(axis=1), max(LENGTHS)
    day = days[rows, None]
    matters = (day >= stages.heading - reach) & (day <= stages.flowering + reach)
    matters |= day >= issue - MOST_MISSING_DAYS - 1
    return np.asarray((missing[rows] & matters).sum(axis=0) > MOST_MISSING_DAYS)


class Tally:
    """Running sums over the members that are complete at each location."""

    def __init__(self, locations: int) -> None:
        self.count, self._total, self._squares = np.zeros((3, locations))
        self._seasons: dict[int, Bools] = {}

    def add(self, values: Floats, where: Bools) -> None:
        self.count += where
        self._total[where] += values
        self._squares[where] += np.square(values, dtype=float)

    def note_season(self, season: int | None, where: Bools) -> None:
        if season is not None:
            self._seasons[season] = where | self._seasons.get(season, False)

    @property
    def mean(self) -> Floats:
        return ratio(self._total, self.count)

    @property
    def spread(self) -> Floats:
        return np.sqrt(np.maximum(ratio(self._squares, self.count) - self.mean**2, 0))

    @property
    def seasons(self) -> Floats:
        return np.asarray(np.sum([np.zeros(len(self.count)), *self._seasons.values()], axis=0))
