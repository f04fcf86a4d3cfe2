"""Published models, used as they are where there are no surveys to learn from."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from forecast.arrays import Floats
from forecast.factors import Factor


@dataclass(frozen=True)
class UsHumidityModel:
    """The chance of a head blight index of 10% or more, from humidity before flowering.

    Coefficients and classes are those of the Crop Protection Network's Crop Risk Tool, which
    credits Shah, Paul, De Wolf and Madden. It has no resistant class: R counts as MR.
    """

    name: str = "us-humidity"
    factors: tuple[Factor, ...] = (Factor("rh", "flowering", -13, 0),)
    thresholds: tuple[float, float] = (0.24, 0.32)

    def probability(self, values: Floats, resistance: Floats) -> Floats:
        variety = np.interp(resistance, [0, 1, 2, 3], [0, -0.82795556, -1.4812696, -1.8484537])
        return np.asarray(expit(-3.6432643 + variety + 0.051459669 * values[:, 0]))
