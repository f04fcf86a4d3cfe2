"""Factors: daily weather, summed over windows around each field's own heading and flowering.

The library follows section 2.2.1 of the head blight paper. Windows leave out the stage's own day
("before", "after") or centre on it ("around": 11 days means five either side).
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, pairwise, repeat
from typing import Any

import numpy as np

from forecast.arrays import Bools, Floats, Ints
from forecast.crops.crop import STAGES
from forecast.crops.wheat import HEADING_DAYS, LONGEST_HEADING_DAYS
from forecast.fields import Stages
from forecast.weather.variables import WET_FROM_MM, Weather

LENGTHS = (3, 5, 7, 11, 15)
SPAN = np.arange(-max(LENGTHS) - LONGEST_HEADING_DAYS, max(LENGTHS) + 1)
"""Every day, counted from flowering, that a window can reach."""

_BELLS = range(-12, 10, 3)
_UNDATED = -1e6  # a day number that no window reaches


@dataclass(frozen=True)
class Measure:
    """A daily quantity. One with the unit "days" is counted over a window; others are averaged.

    Each is 0 on a day whose weather is all zeros.
    """

    label: str
    unit: str
    variables: tuple[str, ...]
    daily: Callable[[Weather], Any]


def _mild(weather: Weather) -> Bools:
    return (weather["tmean_c"] > 15) & (weather["tmean_c"] < 30)


def _humid(limit: int) -> dict[str, Measure]:
    over = f"humidity over {limit}%"
    return {
        f"rh{limit}": Measure(
            f"days with {over}", "days", ("rh_pct",), lambda w: w["rh_pct"] > limit
        ),
        f"mild_rh{limit}": Measure(
            f"days at 15–30 °C with {over}",
            "days",
            ("tmean_c", "rh_pct"),
            lambda w: _mild(w) & (w["rh_pct"] > limit),
        ),
    }


MEASURES = {
    "tmean": Measure("mean temperature", "°C", ("tmean_c",), lambda w: w["tmean_c"]),
    "tmin": Measure("mean minimum temperature", "°C", ("tmin_c",), lambda w: w["tmin_c"]),
    "rh": Measure("mean humidity", "%", ("rh_pct",), lambda w: w["rh_pct"]),
    "rain": Measure("mean daily rain", "mm", ("rain_mm",), lambda w: w["rain_mm"]),
    "rainy": Measure("days with rain", "days", ("rain_mm",), lambda w: w["rain_mm"] >= WET_FROM_MM),
    "mild": Measure("days at 15–30 °C", "days", ("tmean_c",), _mild),
    **_humid(60),
    **_humid(70),
    **_humid(80),
    "humid_hours": Measure(
        "daily hours at 90% humidity or more", "h", ("humid_hours",), lambda w: w["humid_hours"]
    ),
    "rust_hours": Measure(
        "daily hours of cool dew", "h", ("rust_hours",), lambda w: w["rust_hours"]
    ),
    "wet_hours": Measure(
        "daily hours of wet leaves", "h", ("wet_hours",), lambda w: w["wet_hours"]
    ),
    "wind": Measure("mean wind speed", "m/s", ("wind_ms",), lambda w: w["wind_ms"]),
    "dew": Measure("mean dew point", "°C", ("dew_point_c",), lambda w: w["dew_point_c"]),
    "root_rain": Measure(
        "mean square root of daily rain", "√mm", ("rain_mm",), lambda w: np.sqrt(w["rain_mm"])
    ),
}
_SMOOTH = ("tmean", "tmin", "rh", "root_rain")


@dataclass(frozen=True)
class Factor:
    """A measure over days ``start`` to ``end``, inclusive, counted from a stage.

    A ``bell`` window weighs its middle days most.
    """

    measure: str
    stage: str
    start: int
    end: int
    bell: bool = False

    @property
    def name(self) -> str:
        return f"{self.measure}_{self.stage}{self.start:+d}{self.end:+d}{'~' * self.bell}"

    @property
    def length(self) -> int:
        return self.end - self.start + 1

    @property
    def position(self) -> str:
        """How the window lies to its stage: before, up_to, after, around, or between days."""
        named = {"before": self.end == -1, "up_to": self.end == 0, "after": self.start == 1}
        named["around"] = self.start == -self.end
        return next((name for name, holds in named.items() if holds), "between")

    @property
    def label(self) -> str:
        when = f"in the {self.length} days {self.position.replace('_', ' ')}"
        if self.position == "between":
            when = f"on days {self.start} to {self.end} from"
        return f"{MEASURES[self.measure].label} {when} {self.stage}"

    @property
    def theme(self) -> str:
        """The kind of weather, and whether mostly before or after flowering."""
        variables = set(MEASURES[self.measure].variables)
        kind = "warmth" if variables <= {"tmean_c", "tmin_c"} else "humidity"
        kind = "wind" if variables == {"wind_ms"} else kind
        middle = (self.start + self.end) / 2 - HEADING_DAYS * (self.stage == "heading")
        return (
            f"{'rain' if 'rain_mm' in variables else kind}_{'after' if middle >= 0 else 'before'}"
        )

    def weights(self, offsets: Ints) -> Floats:
        """What a day counts for, at each offset from the stage."""
        shape = np.hanning(self.length + 2)[1:-1] if self.bell else np.ones(self.length)
        if MEASURES[self.measure].unit != "days":
            shape = shape / shape.sum()
        return np.asarray(np.interp(offsets, np.arange(self.start, self.end + 1), shape, 0, 0))


def library(variables: Iterable[str], stages: Sequence[str] = STAGES) -> list[Factor]:
    """Every one of the paper's factors that can be made from these variables."""
    return [
        Factor(name, stage, start, end)
        for name in _possible([m for m in MEASURES if m != "root_rain"], variables)
        for stage in stages
        for days in LENGTHS
        for start, end in [(-days, -1), (1, days), (-(days // 2), days // 2)]
    ]


def factor_named(name: str) -> Factor | None:
    """The factor that has this ``name``, if any has."""
    found = re.fullmatch(r"(\w+)_([a-z]+)([-+]\d{1,3})([-+]\d{1,3})(~?)", name)
    if found is None or found[1] not in MEASURES or found[2] not in STAGES:
        return None
    return Factor(found[1], found[2], int(found[3]), int(found[4]), bool(found[5]))


def smooth_basis(variables: Iterable[str]) -> list[Factor]:
    """Overlapping bells. A sum of them weighs each day's weather by a smooth curve."""
    names = _possible(_SMOOTH, variables)
    return [Factor(name, "flowering", day - 6, day + 6, True) for name in names for day in _BELLS]


def _possible(measures: Sequence[str], variables: Iterable[str]) -> list[str]:
    available = set(variables)
    return [name for name in measures if available.issuperset(MEASURES[name].variables)]


def variables_of(factors: Iterable[Factor]) -> list[str]:
    """The weather that these factors are made from, by name."""
    return sorted({name for factor in factors for name in MEASURES[factor.measure].variables})


def sharp_variables(factors: Sequence[Factor]) -> list[str]:
    """The weather that gives these factors sharp edges on a map: rain, and whatever is counted."""
    counted = [factor for factor in factors if MEASURES[factor.measure].unit == "days"]
    return sorted({*variables_of(counted), *({"rain_mm"} & set(variables_of(factors)))})


@dataclass(frozen=True)
class _Block:
    """The factors of one stage."""

    stage: str
    offsets: Ints
    measures: dict[str, tuple[Ints, Floats]]  # the factors' numbers, and (factors, offsets) weights
    spans: Floats  # (distinct windows, offsets), each summing to 1


@lru_cache(maxsize=8)
def _blocks(factors: tuple[Factor, ...]) -> list[_Block]:
    blocks = []
    for stage in sorted({factor.stage for factor in factors}):
        own = sorted((f.measure, n) for n, f in enumerate(factors) if f.stage == stage)
        spans = {(factors[n].start, factors[n].end) for _, n in own}
        offsets = np.arange(min(spans)[0], max(end for _, end in spans) + 1)
        measures = {}
        for measure, group in groupby(own, key=lambda pair: pair[0]):
            numbers = np.array([number for _, number in group])
            measures[measure] = numbers, np.array([factors[n].weights(offsets) for n in numbers])
        inside = np.array([(offsets >= start) & (offsets <= end) for start, end in spans])
        blocks.append(_Block(stage, offsets, measures, inside / inside.sum(axis=1, keepdims=True)))
    return blocks


def days_read(factors: Sequence[Factor], dates: Sequence[Stages]) -> Ints:
    """From the first day of any window to the last, for any location and any of some ``dates``."""
    ends = []
    for block in _blocks(tuple(factors)):
        anchors = np.concatenate([stages[block.stage] for stages in dates])
        if not np.isnan(anchors).all():
            ends += [np.nanmin(anchors) + block.offsets[0], np.nanmax(anchors) + block.offsets[-1]]
    return np.arange(min(ends, default=0), max(ends, default=-1) + 1).astype(int)


def days_used(factors: Sequence[Factor], days: Ints, stages: Stages) -> Bools:
    """Which (days, locations) lie in any window."""
    used = np.zeros((len(days), len(stages["flowering"])), dtype=bool)
    for block in _blocks(tuple(factors)):
        read = np.r_[False, block.spans.any(axis=0), False]
        first = np.nan_to_num(stages[block.stage], nan=_UNDATED).astype(np.int32) + block.offsets[0]
        used |= read.take(days.astype(np.int32)[:, None] - first + 1, mode="clip")
    return used


class Windows:
    """Sums the chosen (days, locations) into each factor.

    Sums add up, so observed days are summed once and only the others once per member.
    """

    def __init__(
        self, factors: Sequence[Factor], days: Ints, stages: Stages, chosen: Bools
    ) -> None:
        self.shape = len(factors), chosen.shape[1]
        self._parts = []
        if not len(days):
            return
        row_of = np.full(days[-1] - days[0] + 3, -1)
        row_of[days - days[0] + 1] = np.arange(len(days))
        for block in _blocks(tuple(factors)):
            anchor = np.nan_to_num(stages[block.stage], nan=_UNDATED).astype(int)
            anchors, which = np.unique(anchor, return_inverse=True)
            rows = row_of.take(block.offsets[:, None] + (anchors - days[0] + 1), mode="clip")
            reached = np.append(chosen.any(axis=1), False)[rows].any(axis=1)
            rows = rows[reached].take(which, axis=1)
            flat = np.maximum(rows, 0) * chosen.shape[1] + np.arange(chosen.shape[1])
            counted = (rows >= 0) & chosen.take(flat)
            self._parts.append((block, reached, flat, counted))

    def sums(self, weather: Weather) -> Floats:
        """(factors, locations); NaN where a chosen day in the window is missing.

        Weather as (members, days, locations) gives (members, factors, locations).
        """
        *members, _, _ = (first := next(iter(weather.values()))).shape
        totals, dtype = np.zeros((*members, *self.shape), first.dtype), first.dtype
        for block, offsets, flat, counted in self._parts:
            names = {name for measure in block.measures for name in MEASURES[measure].variables}
            aligned = {n: weather[n].reshape(*members, -1).take(flat, axis=-1) for n in names}
            for values in aligned.values() if not counted.all() else ():
                np.copyto(values, 0, where=~counted)
            gaps = {name: gap for name in names if (gap := np.isnan(aligned[name])).any()}
            for name, gap in gaps.items():
                aligned[name][gap] = 0
            for measure, (numbers, weights) in block.measures.items():
                weights = weights[:, offsets].astype(dtype)
                sums = weights @ MEASURES[measure].daily(aligned).astype(dtype, copy=False)
                for name in gaps.keys() & MEASURES[measure].variables:
                    sums[weights @ gaps[name].astype(dtype) > 0] = np.nan
                totals[..., numbers, :] = sums
        return totals

    def largest_share(self, marked: Floats) -> Floats:
        """The most that chosen and marked days make up of any one window, per location."""
        shares = [np.zeros((1, self.shape[1]))]
        for block, offsets, flat, counted in self._parts:
            shares.append(block.spans[:, offsets] @ (marked.take(flat) * counted))
        return np.asarray(np.concatenate(shares).max(axis=0))


def factor_values(
    factors: Sequence[Factor], weather: Weather, days: Ints, stages: Stages
) -> Floats:
    """Each factor at each location, in its measure's unit.

    Parameters
    ----------
    weather
        Each variable as (days, locations).
    days
        The day number of each row. They must hold every window.
    stages
        Each location's day numbers of heading and flowering.

    Returns
    -------
    A table of (locations, factors); NaN where a day of the window is missing.
    """
    everything = np.ones((len(days), len(stages["flowering"])), dtype=bool)
    return Windows(factors, days, stages, everything).sums(weather).T


class Runs:
    """The windows of locations that are sorted by their dates, for each of several ``dates``.

    A run of locations with the same dates takes one matrix product, where ``Windows`` would gather
    each location's days. ``days`` are the day numbers that the weather may have.
    """

    def __init__(self, factors: Sequence[Factor], days: Ints, dates: Sequence[Stages]) -> None:
        self.shape = len(factors), len(dates), len(dates[0]["flowering"])
        self._parts: dict[str, list[tuple[slice, slice, Floats]]] = {}
        """By measure: some factors, a run, and the weights as (factors × dates, days)."""
        for block in _blocks(tuple(factors)):
            anchors = np.nan_to_num([stages[block.stage] for stages in dates], nan=_UNDATED)
            starts = np.flatnonzero(np.diff(anchors, prepend=np.inf).any(axis=0))
            runs = [slice(*ends) for ends in pairwise([*starts, self.shape[2]])]
            # As (runs, dates, days): the place of each day among the offsets, counted from 1.
            place = (days - anchors[:, starts].T[:, :, None] - block.offsets[0] + 1).astype(int)
            for measure, (numbers, weights) in block.measures.items():
                padded = np.zeros((len(weights), len(block.offsets) + 2), np.float32)
                padded[:, 1:-1] = weights
                breaks = np.flatnonzero(np.diff(numbers, prepend=-2, append=-2) != 1)
                for first, end in pairwise(breaks):  # of consecutive factors
                    own = slice(numbers[first], numbers[end - 1] + 1)
                    by_run = padded[first:end].take(place, axis=1, mode="clip").swapaxes(0, 1)
                    by_run = by_run.reshape(len(runs), (end - first) * len(dates), len(days))
                    self._parts.setdefault(measure, []).extend(zip(repeat(own), runs, by_run))

    def sums(self, weather: Weather, rows: slice) -> Floats:
        """What some ``rows`` of the days add to each factor, as (factors, dates, locations).

        A variable may have one column for all locations. A mean is NaN where a day of its window
        is, but a count never is.
        """
        totals = np.empty(self.shape, np.float32)
        for measure, parts in self._parts.items():
            daily = MEASURES[measure].daily(weather).astype(np.float32, copy=False)
            gaps = np.isnan(daily) if np.isnan(daily.max(initial=0)) else None
            daily = daily if gaps is None else np.where(gaps, np.float32(0), daily)
            for factors, run, weights in parts:
                sums = totals[factors].reshape(len(weights), -1)[:, run]
                columns = run if daily.shape[1] > 1 else slice(None)
                if daily.shape[1] > 1:
                    np.matmul(weights[:, rows], daily[:, run], out=sums)
                else:
                    sums[:] = weights[:, rows] @ daily
                if gaps is not None:
                    lacking = weights[:, rows] @ gaps[:, columns].astype(np.float32) > 0
                    np.copyto(sums, np.nan, where=lacking)
        return totals
