"""What a forecast needs from a model, and what is known of its skill."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

import numpy as np

from forecast.arrays import Bools, Floats, Ints
from forecast.canopy.factors import CanopyFactor
from forecast.factors import Factor

RISKS = ("low", "moderate", "high")
FEWEST_SEASONS = 3

Source = Literal["observed", "forecast", "past_seasons"]
"""Where the weather of days after the issue date came from."""


class Estimate(NamedTuple):
    """A score and its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Skill:
    """Scores on held-out surveys, forecast ``lead`` days before flowering (None: in hindsight).

    Accuracy, F1 and kappa take high risk as the forecast of an epidemic.
    """

    source: Source
    lead: int | None
    surveys: int
    groups: int  # seasons held out in turn, or blocks of space
    auc: Estimate
    brier_skill: Estimate
    accuracy: Estimate
    f1: Estimate
    kappa: Estimate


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

    def probability(
        self, values: Floats, resistance: Floats, canopy: Floats | None = None
    ) -> Floats: ...

    def unfamiliar(self, values: Floats) -> Bools:
        """Where the weather lies outside what the model learnt from."""

    def explain(
        self, values: Floats, resistance: Floats, canopy: Floats | None = None
    ) -> dict[str, Floats]:
        """Key factors by name and, as ``effect_THEME``, what each theme adds to the chance."""


def risk_level(score: Floats, thresholds: tuple[float, float] | None) -> Ints:
    """An index into ``RISKS``, or −1 where there is no class."""
    if thresholds is None:
        return np.full(len(score), -1)
    return np.where(np.isnan(score), -1, np.digitize(score, thresholds))


def risk_names(score: Floats, thresholds: tuple[float, float] | None) -> list[str | None]:
    return [RISKS[level] if level >= 0 else None for level in risk_level(score, thresholds)]


def skill_at(skills: tuple[Skill, ...], source: Source, lead: float) -> Skill | None:
    """The score for this source at the nearest tested lead that is no shorter."""
    tested = sorted((s for s in skills if s.source == source), key=lambda s: s.lead or 0)
    return next((s for s in tested if s.lead is None or s.lead >= lead), None)
