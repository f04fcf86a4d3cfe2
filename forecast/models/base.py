"""What a forecast needs from a model, and its risk classes."""

from typing import Protocol

import numpy as np

from forecast.arrays import Bools, Floats, Ints
from forecast.canopy.factors import CanopyFactor
from forecast.factors import Factor

RISKS = ("low", "moderate", "high")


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
