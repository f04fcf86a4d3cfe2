"""A fitted model of window factors, with what it takes to explain and to doubt it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from forecast.arrays import Bools, Floats, Ints
from forecast.canopy.factors import CanopyFactor
from forecast.factors import RESISTANCE, Factor
from forecast.models.predictors import Blend, Numbers

WET_DAYS = Factor("rainy", "flowering", -5, 5)
"""What a bulletin shows when no model beats the base rate."""

_KEY_FACTORS = 8
_OUTSIDE = 0.05
_MARGIN = 0.05  # of a factor's training range


def column_weights(blend: Blend, table: Floats) -> Floats:
    """Each column's share of how far the probabilities move when it is held at its mean."""
    table = table[:: len(table) // 200 + 1]
    usual, moved = blend.probability(table), np.zeros(table.shape[1])
    for column in blend.columns:
        held = table.copy()
        held[:, column] = table[:, column].mean()
        moved[column] = np.abs(blend.probability(held) - usual).mean()
    return moved / (moved.sum() or 1)


@dataclass(frozen=True, eq=False)
class TrainedModel:
    """The blend's table has a column per factor, one for resistance if the model uses it, then one
    per canopy factor. ``low``, ``typical``, ``high`` and ``weights`` describe them in training.
    ``fallback`` serves where no image shows the canopy.
    """

    blend: Blend
    factors: tuple[Factor, ...]
    uses_resistance: bool
    thresholds: tuple[float, float] | None
    low: Numbers
    typical: Numbers
    high: Numbers
    weights: Numbers
    canopy: tuple[CanopyFactor, ...] = ()
    fallback: Blend | None = None

    @classmethod
    def of(
        cls,
        blend: Blend,
        thresholds: tuple[float, float] | None,
        library: Sequence[Factor],
        table: Floats,
        canopy: Sequence[CanopyFactor] = (),
        fallback: Blend | None = None,
        *,
        weigh: bool = True,
    ) -> "TrainedModel":
        """``table`` has the library's columns, resistance, then the canopy's."""
        columns = blend.columns
        if fallback is not None and (columns > len(library)).any():
            columns = np.union1d(columns, fallback.columns)
            fallback = fallback.narrowed(columns)
        else:
            fallback = None
        if not blend.parts and WET_DAYS in library:
            columns = np.array([library.index(WET_DAYS)])
        own, blend = table[:, columns], blend.narrowed(columns)
        return cls(
            blend=blend,
            factors=tuple(library[column] for column in columns if column < len(library)),
            uses_resistance=len(library) in columns,
            thresholds=thresholds,
            low=own.min(axis=0),
            typical=own.mean(axis=0),
            high=own.max(axis=0),
            weights=column_weights(blend, own) if weigh else np.zeros(len(columns)),
            canopy=tuple(canopy[c - len(library) - 1] for c in columns if c > len(library)),
            fallback=fallback,
        )

    @classmethod
    def untrained(cls) -> "TrainedModel":
        """Stands in for a disease that has no model yet. It gives no probability."""
        return cls.of(Blend("untrained", (), np.nan), None, [], np.zeros((1, 1)))

    @property
    def name(self) -> str:
        return self.blend.name

    @cached_property
    def _key(self) -> Ints:
        return np.argsort(-self.weights[: len(self.factors)], kind="stable")[:_KEY_FACTORS]

    @property
    def key_factors(self) -> tuple[Factor, ...]:
        return tuple(self.factors[column] for column in self._key)

    @property
    def labels(self) -> list[str]:
        traits = ["variety resistance"] * self.uses_resistance
        return [*(f.label for f in self.factors), *traits, *(f.label for f in self.canopy)]

    @property
    def _themes(self) -> list[str]:
        traits = [RESISTANCE] * self.uses_resistance + ["canopy"] * len(self.canopy)
        return [factor.theme for factor in self.factors] + traits

    def probability(
        self, values: Floats, resistance: Floats, canopy: Floats | None = None
    ) -> Floats:
        return self.of_table(self._table(values, resistance, canopy))

    def of_table(self, table: Floats) -> Floats:
        if self.fallback is None:
            return self.blend.probability(table)
        hidden, chance = np.isnan(table[:, -len(self.canopy) :]).any(axis=1), np.empty(len(table))
        chance[hidden] = self.fallback.probability(table[hidden])
        chance[~hidden] = self.blend.probability(table[~hidden])
        return chance

    def unfamiliar(self, values: Floats) -> Bools:
        """Where factors with a twentieth of the weather's weight lie outside their training range.

        Among hundreds of factors some one always does, so a single light one is not enough.
        """
        count = len(self.factors)
        low, high, weights = self.low[:count], self.high[:count], self.weights[:count]
        margin, kind = _MARGIN * (high - low), values.dtype
        outside = (values < (low - margin).astype(kind)) | (values > (high + margin).astype(kind))
        return np.asarray(outside.astype(kind) @ weights.astype(kind) > _OUTSIDE * weights.sum())

    def explain(
        self, values: Floats, resistance: Floats, canopy: Floats | None = None
    ) -> dict[str, Floats]:
        """A theme's effect is the probability less what it would be with that theme typical."""
        table, themes = self._table(values, resistance, canopy), np.array(self._themes)
        details = {self.factors[column].name: values[:, column] for column in self._key}
        details |= {f.name: table[:, n] for n, f in enumerate(self.canopy, -len(self.canopy))}
        chance = self.of_table(table)
        for theme in dict.fromkeys(self._themes if self.blend.parts else ()):
            typical = np.where((themes == theme) & np.isfinite(table), self.typical, table)
            details[f"effect_{theme}"] = chance - self.of_table(typical)
        return details

    def _table(self, values: Floats, resistance: Floats, canopy: Floats | None) -> Floats:
        if canopy is None:
            canopy = np.full((len(values), len(self.canopy)), np.nan)
        parts = [values.T, *[resistance] * self.uses_resistance, canopy.T]
        return np.vstack(parts, dtype=values.dtype).T
