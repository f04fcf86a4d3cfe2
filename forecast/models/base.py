"""What a forecast needs from a model, and what is known of its skill."""

from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from forecast.arrays import Floats, Ints
from forecast.factors import Factor

RISKS = ("low", "moderate", "high")
FEWEST_SEASONS = 3

Source = Literal["observed", "forecast", "past_seasons"]
"""Where the weather of days after the issue date came from."""


@dataclass(frozen=True)
class Skill:
    """Scores on held-out surveys, forecast ``lead`` days before flowering (None: in hindsight)."""

    source: Source
    lead: int | None
    surveys: int
    groups: int  # seasons held out in turn, or blocks of space
    auc: float
    auc_low: float
    auc_high: float
    brier_skill: float


class RiskModel(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def factors(self) -> tuple[Factor, ...]: ...

    @property
    def thresholds(self) -> tuple[float, float]:
        """The probabilities at which moderate and high risk begin."""

    def probability(self, values: Floats, resistance: Floats) -> Floats:
        """The chance of an epidemic, from complete rows of (locations, factors)."""


def risk_level(probability: Floats, thresholds: tuple[float, float]) -> Ints:
    """An index into ``RISKS``, or −1 where there is no probability."""
    return np.where(np.isnan(probability), -1, np.digitize(probability, thresholds))


def skill_at(skills: tuple[Skill, ...], source: Source, lead: float) -> Skill | None:
    """The score for this source at the nearest tested lead that is no shorter."""
    tested = sorted((s for s in skills if s.source == source), key=lambda s: s.lead or 0)
    return next((s for s in tested if s.lead is None or s.lead >= lead), None)
