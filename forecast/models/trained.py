"""A fitted logistic-weighted KNN, reduced to the data that forecasting needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from forecast.arrays import Floats, Ints
from forecast.factors import RESISTANCE_LABEL, Factor
from forecast.models.knn import LogisticKNN, WeightedKNN, calibrated

THRESHOLDS = (0.2, 0.4)


@dataclass(frozen=True)
class TrainedModel:
    """``table`` has a column per factor, then one for resistance if the model uses it."""

    factors: tuple[Factor, ...]
    uses_resistance: bool
    table: tuple[tuple[float, ...], ...]
    epidemic: tuple[int, ...]
    k: int
    calibration: tuple[float, float]
    thresholds: tuple[float, float] = THRESHOLDS
    name: str = "logistic-knn"

    @classmethod
    def fit(
        cls, library: Sequence[Factor], values: Floats, resistance: Floats, y: Ints, groups: Ints
    ) -> "TrainedModel":
        table = np.column_stack([values, resistance])
        fitted = LogisticKNN().fit(table, y, groups)
        return cls(
            factors=tuple(library[column] for column in fitted.columns_ if column < len(library)),
            uses_resistance=len(library) in fitted.columns_,
            table=tuple(map(tuple, table[:, fitted.columns_].tolist())),
            epidemic=tuple(y.tolist()),
            k=fitted.knn_.k,
            calibration=fitted.calibration_,
        )

    @cached_property
    def knn(self) -> WeightedKNN:
        return WeightedKNN(k=self.k).fit(np.array(self.table), np.array(self.epidemic))

    @property
    def weights(self) -> dict[str, float]:
        """Each factor's weight, by its label."""
        labels = [factor.label for factor in self.factors] + [RESISTANCE_LABEL]
        return dict(zip(labels, self.knn.weights_.tolist(), strict=False))

    def probability(self, values: Floats, resistance: Floats) -> Floats:
        rows = np.column_stack([values, resistance]) if self.uses_resistance else values
        return calibrated(self.knn.votes(rows, [self.k])[0], self.calibration)
