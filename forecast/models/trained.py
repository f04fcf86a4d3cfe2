"""A fitted model of window factors, with what it takes to explain and to doubt it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from forecast.arrays import Bools, Floats, Ints
from forecast.factors import RESISTANCE, Factor
from forecast.models.predictors import Blend, Numbers

WET_DAYS = Factor("rainy", "flowering", -5, 5)
"""What a bulletin shows when no model beats the base rate."""

_KEY_FACTORS = 8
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
    """The blend's table has a column per factor, then one for resistance if the model uses it.

    ``low``, ``typical``, ``high`` and ``weights`` describe those columns in training.
    """

    blend: Blend
    factors: tuple[Factor, ...]
    uses_resistance: bool
    thresholds: tuple[float, float] | None
    low: Numbers
    typical: Numbers
    high: Numbers
    weights: Numbers

    @classmethod
    def of(
        cls,
        blend: Blend,
        thresholds: tuple[float, float] | None,
        library: Sequence[Factor],
        table: Floats,
        *,
        weigh: bool = True,
    ) -> "TrainedModel":
        """``table`` has the library's columns, then resistance."""
        columns = blend.columns
        if not blend.parts and WET_DAYS in library:
            columns = np.array([library.index(WET_DAYS)])
        own, blend = table[:, columns], blend.narrowed()
        return cls(
            blend=blend,
            factors=tuple(library[column] for column in columns if column < len(library)),
            uses_resistance=len(library) in columns,
            thresholds=thresholds,
            low=own.min(axis=0),
            typical=own.mean(axis=0),
            high=own.max(axis=0),
            weights=column_weights(blend, own) if weigh else np.zeros(len(columns)),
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
    def theme_weights(self) -> dict[str, float]:
        """The weights summed by theme, the heaviest first."""
        sums: dict[str, float] = {}
        for theme, weight in zip(self._themes, self.weights.tolist(), strict=True):
            sums[theme] = sums.get(theme, 0) + weight
        return dict(sorted(sums.items(), key=lambda pair: -pair[1]))

    @property
    def _themes(self) -> list[str]:
        return [factor.theme for factor in self.factors] + [RESISTANCE] * self.uses_resistance

    def probability(self, values: Floats, resistance: Floats) -> Floats:
        return self.blend.probability(self._table(values, resistance))

    def unfamiliar(self, values: Floats) -> Bools:
        """Judged on the key factors: among hundreds, one is always at an extreme."""
        key = self._key[self.weights[self._key] > 0]
        margin = _MARGIN * (self.high[key] - self.low[key])
        own = values[:, key]
        return np.asarray(
            ((own < self.low[key] - margin) | (own > self.high[key] + margin)).any(axis=1)
        )

    def explain(self, values: Floats, resistance: Floats) -> dict[str, Floats]:
        """A theme's effect is the probability less what it would be with that theme typical."""
        details = {self.factors[column].name: values[:, column] for column in self._key}
        table, themes = self._table(values, resistance), np.array(self._themes)
        chance = self.blend.probability(table)
        for theme in self.theme_weights if self.blend.parts else ():
            typical = np.where(themes == theme, self.typical, table)
            details[f"effect_{theme}"] = chance - self.blend.probability(typical)
        return details

    def _table(self, values: Floats, resistance: Floats) -> Floats:
        if not self.uses_resistance:
            return values
        return np.vstack([values.T, resistance.astype(values.dtype)]).T
