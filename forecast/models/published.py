"""Published head blight models. Both give the chance of a field index of 10% or more."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from forecast.arrays import Bools, Floats
from forecast.factors import Factor


@dataclass(frozen=True)
class Published:
    name: str
    factors: tuple[Factor, ...]
    thresholds: tuple[float, float]
    uses_resistance: bool

    def probability(self, values: Floats, resistance: Floats) -> Floats:
        raise NotImplementedError

    def unfamiliar(self, values: Floats) -> Bools:
        """Its training range is not published."""
        return np.zeros(len(values), dtype=bool)

    def explain(self, values: Floats, resistance: Floats) -> dict[str, Floats]:
        return {factor.name: values[:, column] for column, factor in enumerate(self.factors)}

    @property
    def key_factors(self) -> tuple[Factor, ...]:
        return self.factors

    def may_have_seen(self, lat: Floats, lon: Floats, year: Floats) -> bool:
        """Whether any of these surveys could be among those that the model was fitted to."""
        return False


class UsHumidity(Published):
    """Coefficients and classes are those of the Crop Protection Network's Crop Risk Tool, which
    credits Shah, Paul, De Wolf and Madden. It has no resistant class: R counts as MR."""

    def probability(self, values: Floats, resistance: Floats) -> Floats:
        variety = np.interp(resistance, [0, 1, 2, 3], [0, -0.82795556, -1.4812696, -1.8484537])
        return np.asarray(expit(-3.6432643 + variety + 0.051459669 * values[:, 0]))


class BrazilStack(Published):
    """Carvalho and Del Ponte (2026), doi:10.1111/ppa.70173, with the coefficients and classes of
    Del Ponte's application. Every input lies after the start of flowering."""

    def members(self, values: Floats) -> Floats:
        tmin, humidity, dew_point, daily_rain = values.T
        h1, h2 = _spline(humidity, [64.64567, 74.33071, 80.35433, 87.40157])
        (d1,) = _spline(dew_point, [10.22943, 14.02429, 17.11])
        first = -2.8781874 + 0.53883988 * tmin - 0.07932981 * humidity
        first += 0.34703191 * h1 - 1.21812658 * h2
        second = 5.740245274 - 0.117068699 * humidity + 0.482242121 * h1 - 2.02021624 * h2
        second += -0.006828326 * dew_point + 0.532288414 * d1
        third = -8.4571786 + 0.57942204 * tmin + 0.01700918 * 5 * daily_rain
        return np.asarray(expit(np.column_stack([first, second, third])))

    def probability(self, values: Floats, resistance: Floats) -> Floats:
        return np.asarray(
            expit(-2.8931398 + self.members(values) @ [0.8888407, 2.741116, 2.3117934])
        )

    def may_have_seen(self, lat: Floats, lon: Floats, year: Floats) -> bool:
        return bool(((abs(lat + 28) < 6) & (abs(lon + 53) < 5) & (year <= 2024)).any())


def _spline(x: Floats, knots: Sequence[float]) -> list[Floats]:
    """The non-linear terms of a restricted cubic spline."""
    *inner, before, last = knots

    def cube(knot: float) -> Floats:
        return np.asarray(np.maximum(x - knot, 0) ** 3)

    return [
        (cube(t) + (cube(last) * (before - t) - cube(before) * (last - t)) / (last - before))
        / (last - knots[0]) ** 2
        for t in inner
    ]


US_HUMIDITY = UsHumidity("us-humidity", (Factor("rh", "flowering", -13, 0),), (0.24, 0.32), True)
BRAZIL_STACK = BrazilStack(
    "brazil-stack",
    (
        Factor("tmin", "flowering", 2, 10),
        Factor("rh", "flowering", 5, 10),
        Factor("dew", "flowering", 4, 10),
        Factor("rain", "flowering", 6, 10),
    ),
    (0.30, 0.60),
    False,
)
PUBLISHED = {model.name: model for model in (US_HUMIDITY, BRAZIL_STACK)}
