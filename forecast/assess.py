"""From weather and crop stages to a probability and a status, at any fields.

Grid cells, a district's scenarios and held-out surveys all pass through ``assess``.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from itertools import islice
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from forecast.arrays import Bools, Floats, Ints, mean_of_known, ratio
from forecast.canopy.series import CanopyFactor
from forecast.factors import LENGTHS, Factor, Windows, days_used, variables_of
from forecast.fields import Stages
from forecast.learning.trained import TrainedModel
from forecast.learning.trust import shares_at, towards_base_rate
from forecast.severity import Severity
from forecast.weather.history import Member, complete, members_at_once
from forecast.weather.variables import Weather

MOST_MISSING_DAYS = 3
ALWAYS_NEEDED = ("tmean_c", "rh_pct")

Members = Callable[[Ints], Iterable[Member]]
"""Gives the members' weather on the days asked for."""


class Status(IntEnum):
    """The kind of answer. An outlook rests mostly on past seasons; the last three have no value."""

    FORECAST = 0
    OUTLOOK = 1
    PAST_WINDOW = 2
    TOO_EARLY = 3
    NO_DATA = 4
    NO_CROP = 5


def status_names(codes: ArrayLike) -> list[str]:
    """Each ``Status`` as the archive's tables spell it."""
    names = {status.value: status.name.lower() for status in Status}
    return [names[code] for code in np.asarray(codes).tolist()]


class RiskModel(Protocol):
    """Its methods take complete rows of (locations, factors). The canopy may have gaps."""

    @property
    def name(self) -> str: ...

    @property
    def factors(self) -> tuple[Factor, ...]: ...

    @property
    def key_factors(self) -> tuple[Factor, ...]:
        """The few worth showing."""

    @property
    def canopy(self) -> tuple[CanopyFactor, ...]: ...

    @property
    def uses_resistance(self) -> bool: ...

    @property
    def thresholds(self) -> tuple[float, float] | None:
        """The probabilities at which moderate and high risk begin; None if it has no classes."""

    @property
    def severity(self) -> Severity | None: ...

    @property
    def rotation(self) -> tuple[float, float]:
        """What the log odds gain after maize, and after a crop that is no host."""

    def probability(
        self, values: Floats, resistance: Floats, canopy: Floats | None = None
    ) -> Floats: ...

    def unfamiliar(self, values: Floats) -> Bools:
        """Where the weather lies outside what the model learnt from."""

    def explain(
        self, values: Floats, resistance: Floats, canopy: Floats | None = None
    ) -> dict[str, Floats]:
        """Key factors by name and, as ``effect_THEME``, what each theme adds to the chance."""


@dataclass(frozen=True)
class Assessment:
    """One value per location. ``status`` is never NO_CROP, and PAST_WINDOW only for an index."""

    status: Ints
    value: Floats  # the probability or index: the mean over members
    score: Floats  # what risk classes are cut from
    spread: Floats  # the members' standard deviation
    unobserved_share: Floats  # of the days that the model reads
    filled_days: Floats  # past days among them that came from members
    members: Floats
    past_seasons: Floats  # how many filled any day
    unfamiliar: Bools  # most members lie outside the model's training range
    weather_only: Bools  # the model reads the canopy, but no image shows it here
    rank: Floats  # among past seasons, from 0 to 1
    details: dict[str, Floats] = field(default_factory=dict)

    def __getitem__(self, rows: Ints) -> "Assessment":
        arrays = {name: own[rows] for name, own in vars(self).items() if name != "details"}
        return Assessment(**arrays, details={name: own[rows] for name, own in self.details.items()})

    def overwrite(self, rows: Bools, other: "Assessment") -> None:
        """Put another's values in the place of some rows."""
        theirs = vars(other) | other.details
        for name, values in (vars(self) | self.details).items():
            if name != "details":
                values[rows] = theirs[name]

    def shrunk(
        self, model: TrainedModel, leads: Floats, had_forecast: Bools | bool
    ) -> "Assessment":
        """Where days were not observed, keep only the share of the distance from the base rate
        that came true so many days before flowering, with that source of weather."""
        share = np.where(
            had_forecast & (self.status != Status.OUTLOOK),
            shares_at(model.trust, "forecast", leads),
            shares_at(model.trust, "past_seasons", leads),
        )
        share = np.where(self.unobserved_share > 0, share, 1)
        value = towards_base_rate(self.value, model.blend.base_rate, share)
        return replace(self, value=value, score=value, spread=share * self.spread)

    def pooled_with(self, others: Sequence["Assessment"]) -> "Assessment":
        """The mean and spread over this and other cases, all as likely. All else is this one's."""
        values = np.array([each.value for each in (self, *others)])
        spreads = np.array([each.spread for each in (self, *others)])
        value = np.where(np.isnan(self.value), np.nan, mean_of_known(values))
        spread = np.sqrt(mean_of_known(spreads**2 + (values - value) ** 2))
        return replace(self, value=value, score=value, spread=spread)


def variables_read(model: RiskModel) -> list[str]:
    """The weather that a model's members must give. One with no factors still needs some."""
    return variables_of(model.factors) or list(ALWAYS_NEEDED)


def days_needed(stages: Stages, issue: int) -> Ints:
    """The days that ``assess`` must be given: any window's, and the last four before the issue."""
    recent = np.arange(issue - MOST_MISSING_DAYS - 1, issue)
    if np.isnan(stages["flowering"]).all():
        return recent
    either = np.concatenate([stages["heading"], stages["flowering"]])
    first = np.fmin.reduce(either) - max(LENGTHS) - 3  # the earliest bell reaches so much further
    days = range(int(first), int(np.fmax.reduce(either)) + max(LENGTHS) + 1)
    return np.array(sorted({*recent.tolist(), *days}))


def assess(
    model: RiskModel,
    observed: Weather,
    days: Ints,
    stages: Stages,
    resistance: Floats,
    issue: int,
    members: Members,
    canopy: Floats | None = None,
    *,
    modelled: Bools | None = None,
    explain: bool = False,
) -> Assessment:
    """Run the model on each member's weather in turn, and only then average.

    Parameters
    ----------
    observed
        Each variable as (``days``, fields), NaN where it was not observed.
    days
        Day numbers, ascending, that include ``days_needed``.
    stages, resistance
        Each field's stages, and its variety's score. Given (varieties, fields) scores, the result
        holds all the fields for each variety in turn, and the weather is summed only once.
    issue
        The day of the forecast. Nothing from that day on counts as observed.
    members
        The weather that stands in for days that were not observed.
    canopy
        The model's canopy factors as (fields, factors), NaN where no image shows them.
    modelled
        As (``days``, fields), where ``observed`` is a weather model's. Such a day is no gap, but it
        comes from the members, which carry its error.
    explain
        Whether to fill in ``details``.
    """
    past, varieties = (days < issue)[:, None], np.atleast_2d(resistance)
    count = varieties.shape[1]
    seen, used = complete(observed) & past, days_used(model.factors, days, stages)
    gap = _long_gap(past & ~seen, days, stages, issue)
    if modelled is not None:
        seen &= ~modelled
    unseen = used & ~seen
    known = Windows(model.factors, days, stages, seen).sums(observed)
    possible = ~gap & np.isfinite(stages["flowering"])
    own_canopy = np.full((count, len(model.canopy)), np.nan) if canopy is None else canopy
    by_variety = [MemberSums(count) for _ in varieties]
    factors, unfamiliar = np.zeros(known.shape if explain else 0), np.zeros(count)

    def add(values: Floats, valid: Bools) -> None:
        """Run the model on some members' factors, as (members, factors, fields), and add up its
        results where they are ``valid``, as (members, fields)."""
        if not valid.any():
            return
        # The table has a column for each valid pair of a member and a field.
        table, field = values.swapaxes(0, 1).reshape(len(known), valid.size), valid.nonzero()[1]
        table = table if valid.all() else table[:, valid.ravel()]
        for own, scores in zip(by_variety, varieties, strict=True):
            chances = np.zeros(valid.shape)
            chances[valid] = model.probability(table.T, scores[field], own_canopy[field])
            own.add(chances, valid)
        unfamiliar[:] += np.bincount(field, model.unfamiliar(table.T), len(unfamiliar))
        if explain:
            factors[:] += np.where(valid[:, None], values, 0).sum(axis=0)

    # A field whose days were all observed needs no members: it is run once.
    add(known[None], (possible & ~unseen.any(axis=0))[None])
    rows, waiting = unseen.any(axis=1), possible & unseen.any(axis=0)
    windows, unseen_rows = Windows(model.factors, days[rows], stages, unseen[rows]), unseen[rows]
    seasonal = np.zeros(unseen_rows.shape, dtype=np.float32)
    for batch in _in_batches(members(days[rows]), count) if waiting.any() else ():
        weather = {n: np.array([each.weather[n] for each in batch]) for n in batch[0].weather}
        valid = waiting & ~(unseen_rows & ~complete(weather)).any(axis=1)
        add(known + windows.sums(weather), valid)
        drawn = unseen_rows & ~np.array([each.forecast for each in batch]) & valid[:, None]
        seasonal += drawn.sum(axis=0, dtype=np.uint16)
        for member, used_season in zip(batch, np.asarray(drawn.any(axis=1)), strict=True):
            by_variety[0].note_season(member.season, used_season)

    sums = by_variety[0]  # the same members count for every variety
    ahead = (used & ~past).any(axis=0) | np.isnan(stages["flowering"])
    outlook = windows.largest_share(seasonal) > 0.5 * sums.count + 1e-6
    none = np.isnan(sums.mean)
    status = np.select(
        [gap, (sums.count == 0) & ahead, none, outlook],
        [Status.NO_DATA, Status.TOO_EARLY, Status.NO_DATA, Status.OUTLOOK],
        Status.FORECAST,
    )
    first = Assessment(
        status=status,
        value=sums.mean,
        score=sums.mean,
        spread=sums.spread,
        unobserved_share=unseen.sum(axis=0) / np.maximum(used.sum(axis=0), 1),
        filled_days=(unseen & past).sum(axis=0).astype(float),
        members=sums.count,
        past_seasons=sums.seasons,
        unfamiliar=unfamiliar > sums.count / 2,
        weather_only=np.asarray(np.isnan(own_canopy).any(axis=1)),
        rank=np.full(count, np.nan),
    )
    each = np.tile(np.arange(count), len(varieties))
    value = np.concatenate([own.mean for own in by_variety])
    spread, details = np.concatenate([own.spread for own in by_variety]), {}
    if explain:
        means = (factors / np.maximum(sums.count, 1))[:, each]
        details = model.explain(means.T, varieties.ravel(), own_canopy[each])
    return replace(first[each], value=value, score=value, spread=spread, details=details)


def _in_batches(members: Iterable[Member], fields: int) -> Iterator[list[Member]]:
    """At few fields, several members are worked through at once."""
    each = iter(members)
    while batch := list(islice(each, members_at_once(fields))):
        yield batch


def _long_gap(missing: Bools, days: Ints, stages: Stages, issue: int) -> Bools:
    """Judged over every window of the library, so that no choice of factors hides an outage."""
    rows, reach = missing.any(axis=1), max(LENGTHS)
    day = days[rows, None]
    matters = (day >= stages["heading"] - reach) & (day <= stages["flowering"] + reach)
    matters |= day >= issue - MOST_MISSING_DAYS - 1
    return np.asarray((missing[rows] & matters).sum(axis=0) > MOST_MISSING_DAYS)


class MemberSums:
    """Running sums over the members that are complete at each location."""

    def __init__(self, locations: int) -> None:
        self.count, self._total, self._squares = np.zeros((3, locations))
        self._seasons: dict[int, Bools] = {}

    def add(self, values: Floats, valid: Bools) -> None:
        """Both as (members, locations). A value that is not valid must be 0."""
        self.count += valid.sum(axis=0)
        self._total += values.sum(axis=0)
        self._squares += np.square(values).sum(axis=0)

    def note_season(self, season: int | None, where: Bools) -> None:
        """Record where a past season filled any day, so that ``seasons`` counts each once."""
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
