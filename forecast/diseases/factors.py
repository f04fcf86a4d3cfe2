"""Factors: daily weather, summed over windows around each field's own heading and flowering.

The library follows section 2.2.1 of the head blight paper. Windows leave out the stage's own day
("before", "after") or centre on it ("around": 11 days means five either side).
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd

from forecast.arrays import Bools, Floats, Ints
from forecast.crops.crop import STAGES
from forecast.crops.wheat import HEADING_DAYS, LONGEST_HEADING_DAYS
from forecast.fields import Stages
from forecast.weather.variables import WET_FROM_MM, Weather, complete

LENGTHS = (3, 5, 7, 11, 15)
SPAN = np.arange(-max(LENGTHS) - LONGEST_HEADING_DAYS, max(LENGTHS) + 1)
"""Every day, counted from flowering, that a window can reach."""

_BELLS = range(-12, 10, 3)
_LONG_RUN = 30  # of neighbouring fields with one date


@dataclass(frozen=True)
class Measure:
    """A daily quantity. One with the unit "days" is counted over a window; others are averaged.

    With ``short_of``, the factor is how far that mean falls below this limit, and 0 above it.
    """

    label: str
    unit: str
    variables: tuple[str, ...]
    daily: Callable[[Weather], Any]
    short_of: float | None = None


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
MEASURES |= {
    "cool": replace(MEASURES["tmean"], label="mean temperature below 17 °C", short_of=17),
    "drought": replace(MEASURES["root_rain"], label="drought", unit="", short_of=0.5),
}
_NOT_THE_PAPERS = ("root_rain", "cool", "drought")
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
    def is_a_count(self) -> bool:
        """Whether it counts days, rather than averaging over them."""
        return MEASURES[self.measure].unit == "days"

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
        if not self.is_a_count:
            shape = shape / shape.sum()
        return np.asarray(np.interp(offsets, np.arange(self.start, self.end + 1), shape, 0, 0))


def library(variables: Iterable[str], stages: Sequence[str] = STAGES) -> list[Factor]:
    """All the paper's factors that these ``variables`` can make, around these ``stages``."""
    return [
        Factor(name, stage, start, end)
        for name in _possible([m for m in MEASURES if m not in _NOT_THE_PAPERS], variables)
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
    """Overlapping bells of these ``variables``. A sum of them weighs each day by a smooth curve."""
    names = _possible(_SMOOTH, variables)
    return [Factor(name, "flowering", day - 6, day + 6, True) for name in names for day in _BELLS]


def _possible(measures: Sequence[str], variables: Iterable[str]) -> list[str]:
    available = set(variables)
    return [name for name in measures if available.issuperset(MEASURES[name].variables)]


def beyond_range(factors: Sequence[Factor], values: Floats, low: Floats, high: Floats) -> Bools:
    """Which ``values`` of some ``factors``, as (rows, factors), lie outside ``low`` to ``high``.

    Weather that is only drier, or further short of a limit, cannot make a low chance wrong. So it
    does not count.
    """
    moist = np.array([factor.theme.startswith(("humidity", "rain")) for factor in factors], bool)
    lack = np.array([MEASURES[factor.measure].short_of is not None for factor in factors], bool)
    low, high = np.where(moist, -np.inf, low), np.where(lack, np.inf, high)
    return (values < low.astype(values.dtype)) | (values > high.astype(values.dtype))


def variables_of(factors: Iterable[Factor]) -> list[str]:
    """The weather that these factors are made from, by name."""
    return sorted({name for factor in factors for name in MEASURES[factor.measure].variables})


@dataclass(frozen=True)
class _StageWindows:
    """The windows of some factors that are all counted from one ``stage``.

    ``offsets`` runs from the first day of any of them to the last. ``columns`` gives each measure's
    factors by number, and ``weights`` what each day counts for in those, as (factors, offsets).
    ``spans`` marks the days of each distinct window, as (windows, offsets).
    """

    stage: str
    offsets: Ints
    columns: dict[str, list[int]]
    weights: dict[str, Floats]
    spans: Bools


@lru_cache(maxsize=8)
def _by_stage(factors: tuple[Factor, ...]) -> list[_StageWindows]:
    stages = []
    for stage in sorted({factor.stage for factor in factors}):
        ends = {(factor.start, factor.end) for factor in factors if factor.stage == stage}
        offsets = np.arange(min(start for start, _ in ends), max(end for _, end in ends) + 1)
        columns: dict[str, list[int]] = {}
        for column, factor in enumerate(factors):
            if factor.stage == stage:
                columns.setdefault(factor.measure, []).append(column)
        weights = {
            measure: np.array([factors[column].weights(offsets) for column in numbers])
            for measure, numbers in columns.items()
        }
        spans = np.array([(offsets >= start) & (offsets <= end) for start, end in ends])
        stages.append(_StageWindows(stage, offsets, columns, weights, spans))
    return stages


def days_read(factors: Sequence[Factor], stages: Stages, margin: int = 0) -> Ints:
    """From the first day of any of the ``factors``' windows to the last, given fields' ``stages``.

    ``margin`` adds so many days at either end.
    """
    ends = []
    for windows in _by_stage(tuple(factors)):
        if not np.isnan(dates := stages[windows.stage]).all():
            ends.append(np.nanmin(dates) + windows.offsets[0] - margin)
            ends.append(np.nanmax(dates) + windows.offsets[-1] + margin)
    return np.arange(min(ends, default=0), max(ends, default=-1) + 1).astype(int)


def days_used(factors: Sequence[Factor], days: Ints, stages: Stages) -> Bools:
    """As (``days``, fields): which lie in a window of the ``factors``, given each field's
    ``stages``.
    """
    used = np.zeros((len(days), len(stages["flowering"])), dtype=bool)
    for windows in _by_stage(tuple(factors)):
        which, dates = pd.factorize(stages[windows.stage], use_na_sentinel=False)
        in_a_window = windows.offsets[windows.spans.any(axis=0)]
        used |= np.isin(days[:, None] - dates, in_a_window).take(which, axis=1)
    return used


def factor_values(
    factors: Sequence[Factor], weather: Weather, days: Ints, stages: Stages
) -> Floats:
    """Each factor at each field, in its measure's unit.

    Parameters
    ----------
    weather
        Each variable as (days, fields), or as (members, days, fields).
    days
        The day number of each row. They are consecutive.
    stages
        Each field's day numbers of heading and flowering.

    Returns
    -------
    A table of (fields, factors), or one for each member. A factor is NaN if a day of its window is.
    """
    return next(shifted_factor_values(factors, weather, days, stages, [0]))


def shifted_factor_values(
    factors: Sequence[Factor], weather: Weather, days: Ints, stages: Stages, shifts: Sequence[int]
) -> Iterator[Floats]:
    """``factor_values``, had the stages come later by each of some ``shifts`` [days] in turn.

    ``factors``, ``weather``, ``days`` and ``stages`` are as there.
    """
    margin, by_stage = max(map(abs, shifts)), _by_stage(tuple(factors))
    daily = {}
    for windows in by_stage:
        offsets = np.arange(windows.offsets[0] - margin, windows.offsets[-1] + margin + 1)
        from_stage = _counted_from(stages[windows.stage], offsets, days)
        names = {name for measure in windows.columns for name in MEASURES[measure].variables}
        aligned = {name: from_stage(weather[name]) for name in names}
        for measure in windows.columns:
            daily[windows.stage, measure] = _daily_and_missing(MEASURES[measure], aligned)

    any_variable = next(iter(weather.values()))
    *members, _, fields = any_variable.shape
    for shift in shifts:
        values = np.empty((len(factors), *members, fields), any_variable.dtype)
        for windows in by_stage:
            rows = slice(margin + shift, margin + shift + len(windows.offsets))
            for measure, columns in windows.columns.items():
                weights = windows.weights[measure].astype(values.dtype)
                amounts, missing = daily[windows.stage, measure]
                sums = weights @ amounts[..., rows, :]
                if missing is not None:
                    sums[weights @ missing[..., rows, :] > 0] = np.nan
                if (limit := MEASURES[measure].short_of) is not None:
                    sums = np.maximum(limit - sums, 0)
                values[columns] = np.moveaxis(sums, -2, 0)
        yield np.moveaxis(values, 0, -1)


def largest_window_share(
    factors: Sequence[Factor], shares: Floats, days: Ints, stages: Stages
) -> Floats:
    """For each field, the highest mean of some daily ``shares`` over any one factor's window.

    ``shares`` is (days, fields). The other parameters are as for ``factor_values``.
    """
    largest = np.zeros(shares.shape[1])
    for windows in _by_stage(tuple(factors)):
        aligned = _counted_from(stages[windows.stage], windows.offsets, days)(shares)
        weights = windows.spans / windows.spans.sum(axis=1, keepdims=True)
        largest = np.fmax(largest, (weights.astype(shares.dtype) @ aligned).max(axis=0))
    return largest


def _counted_from(dates: Floats, offsets: Ints, days: Ints) -> Callable[[Floats], Floats]:
    """A function that lines fields up on a stage: from (``days``, fields) to (``offsets`` from
    each field's date, fields). A day that is not among the ``days`` becomes NaN."""
    if not len(days) or not len(dates):
        return lambda daily: np.full((*daily.shape[:-2], len(offsets), len(dates)), np.nan)
    stage_row = np.nan_to_num(dates - days[0], nan=len(days) - offsets[0]).astype(int)
    beyond = (stage_row + offsets[0] < 0) | (stage_row + offsets[-1] >= len(days))
    changes = np.flatnonzero(np.diff(stage_row)) + 1
    if len(changes) <= len(dates) / _LONG_RUN and not beyond.any():
        return partial(
            _run_by_run, first_rows=stage_row + offsets[0], changes=changes, length=len(offsets)
        )
    positions = (offsets * len(dates))[:, None] + (stage_row * len(dates) + np.arange(len(dates)))

    def lined_up(daily: Floats) -> Floats:
        flat = daily.reshape(*daily.shape[:-2], len(days) * len(dates))
        aligned = flat.take(positions, axis=-1, mode="clip")
        if beyond.any():
            np.copyto(aligned, np.nan, where=(positions < 0) | (positions >= flat.shape[-1]))
        return np.asarray(aligned)

    return lined_up


def _run_by_run(daily: Floats, first_rows: Ints, changes: Ints, length: int) -> Floats:
    """``length`` days from each field's first row. Copying the fields between the ``changes`` of
    that row as blocks is several times as quick as picking out each value."""
    runs = zip(first_rows[np.r_[0, changes]], np.split(daily, changes, axis=-1), strict=True)
    blocks = [fields[..., first : first + length, :] for first, fields in runs]
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks, axis=-1)


def _daily_and_missing(measure: Measure, weather: Weather) -> tuple[Floats, Floats | None]:
    """A measure on each day, with 0 where its weather is missing; and 1 on those days, if any."""
    dtype = weather[measure.variables[0]].dtype
    amounts = measure.daily(weather).astype(dtype, copy=False)
    known = complete({name: weather[name] for name in measure.variables})
    if known.all():
        return amounts, None
    return np.where(known, amounts, 0), (~known).astype(dtype)
