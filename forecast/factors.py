"""Factors: daily weather, summed over windows around heading and flowering.

The library follows section 2.2.1 of the head blight paper. Windows leave out the stage's own day
("before", "after") or centre on it ("around": 11 days means five either side).
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from forecast.arrays import Bools, Floats, Ints
from forecast.crop.phenology import LONGEST_HEADING_DAYS
from forecast.crop.stages import Stages
from forecast.weather.history import Weather
from forecast.weather.variables import WET_DAY_MM

LENGTHS = (3, 5, 7, 11, 15)
STAGES = ("heading", "flowering")
SPAN = np.arange(-max(LENGTHS) - LONGEST_HEADING_DAYS, max(LENGTHS) + 1)
"""Every day, counted from flowering, that a window can reach."""

RESISTANCE = "resistance"
RESISTANCE_LABEL = "variety resistance"


@dataclass(frozen=True)
class Measure:
    """A daily quantity. One with the unit "days" is counted over a window; others are averaged."""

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
    "rainy": Measure(
        "days with rain", "days", ("rain_mm",), lambda w: w["rain_mm"] >= WET_DAY_MM - 1e-6
    ),
    "mild": Measure("days at 15–30 °C", "days", ("tmean_c",), _mild),
    **_humid(60),
    **_humid(70),
    **_humid(80),
}


@dataclass(frozen=True)
class Factor:
    """A measure over days ``start`` to ``end``, inclusive, counted from a stage."""

    measure: str
    stage: str
    start: int
    end: int

    @property
    def name(self) -> str:
        return f"{self.measure}_{self.stage}{self.start:+d}{self.end:+d}"

    @property
    def length(self) -> int:
        return self.end - self.start + 1

    @property
    def label(self) -> str:
        if self.end == -1:
            when = f"in the {self.length} days before"
        elif self.end == 0:
            when = f"in the {self.length} days up to"
        elif self.start == 1:
            when = f"in the {self.length} days after"
        elif self.start == -self.end:
            when = f"in the {self.length} days around"
        else:
            when = f"on days {self.start} to {self.end} from"
        return f"{MEASURES[self.measure].label} {when} {self.stage}"

    def window(self, days: Ints, stages: Stages) -> Bools:
        """Which (days, locations) lie in the window."""
        anchor = stages.heading if self.stage == "heading" else stages.flowering
        return (days[:, None] >= anchor + self.start) & (days[:, None] <= anchor + self.end)

    def part(self, weather: Weather, where: Bools) -> Floats:
        """What the chosen days add to the factor; NaN if any of them is missing.

        Parts add up, so observed days are summed once and only the rest once per member.
        """
        measure, rows = MEASURES[self.measure], where.any(axis=1)
        weather, where = {name: weather[name][rows] for name in measure.variables}, where[rows]
        total = np.sum(measure.daily(weather), axis=0, where=where, dtype=float)
        for values in weather.values():
            total[(np.isnan(values) & where).any(axis=0)] = np.nan
        return np.asarray(total if measure.unit == "days" else total / self.length)


def library(variables: Iterable[str], stages: Sequence[str] = STAGES) -> list[Factor]:
    """Every factor that can be made from these variables."""
    available = set(variables)
    return [
        Factor(name, stage, start, end)
        for name, measure in MEASURES.items()
        if available.issuperset(measure.variables)
        for stage in stages
        for days in LENGTHS
        for start, end in [(-days, -1), (1, days), (-(days // 2), days // 2)]
    ]


def variables_of(factors: Iterable[Factor]) -> list[str]:
    return sorted({name for factor in factors for name in MEASURES[factor.measure].variables})


def factor_values(
    factors: Sequence[Factor], weather: Weather, days: Ints, stages: Stages
) -> Floats:
    """A table of (locations, factors); NaN where a window is not wholly known."""
    columns = []
    for factor in factors:
        window = factor.window(days, stages)
        whole = window.sum(axis=0) == factor.length
        columns.append(np.where(whole, factor.part(weather, window), np.nan))
    return np.column_stack(columns)
