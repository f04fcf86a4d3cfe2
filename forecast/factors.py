"""Factors: daily weather, summed over windows around heading and flowering.

The library follows section 2.2.1 of the head blight paper. Windows leave out the stage's own day
("before", "after") or centre on it ("around": 11 days means five either side).
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from forecast.arrays import Bools, Floats, Ints
from forecast.crop.phenology import HEADING_DAYS, LONGEST_HEADING_DAYS
from forecast.weather.history import Weather
from forecast.weather.variables import WET_DAY_MM

LENGTHS = (3, 5, 7, 11, 15)
STAGES = ("heading", "flowering")
SPAN = np.arange(-max(LENGTHS) - LONGEST_HEADING_DAYS, max(LENGTHS) + 1)
"""Every day, counted from flowering, that a window can reach."""

RESISTANCE = "resistance"
_BELLS = range(-12, 10, 3)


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
    "rainy": Measure(
        "days with rain", "days", ("rain_mm",), lambda w: w["rain_mm"] >= WET_DAY_MM - 1e-6
    ),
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


def smooth_basis(variables: Iterable[str]) -> list[Factor]:
    """Overlapping bells. A sum of them weighs each day's weather by a smooth curve."""
    names = _possible(_SMOOTH, variables)
    return [Factor(name, "flowering", day - 6, day + 6, True) for name in names for day in _BELLS]


def _possible(measures: Sequence[str], variables: Iterable[str]) -> list[str]:
    available = set(variables)
    return [name for name in measures if available.issuperset(MEASURES[name].variables)]


def variables_of(factors: Iterable[Factor]) -> list[str]:
    return sorted({name for factor in factors for name in MEASURES[factor.measure].variables})
