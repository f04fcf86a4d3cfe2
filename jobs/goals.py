"""The options that `spectra fit` and `plots fit` share: what the answers should favour."""

import math
import re
from dataclasses import dataclass
from typing import Any

from data_sources.tables.values import value_key
from forecast.errors import InputError, suggestion
from forecast.learning.answers import Goal
from forecast.learning.labelled import Labelled

_PERCENTAGE = re.compile(r"%|pct|percent|severity|incidence", re.IGNORECASE)


@dataclass(frozen=True)
class Wishes:
    """``weights`` is "balanced", "none", or such as "rust=3,blast=2"."""

    weights: str | None = None
    sensitivity: float | None = None

    def goal(self, rows: Labelled[Any], label: str, *, balanced: bool) -> Goal:
        """``balanced`` is the command's own default."""
        if rows.is_amount:
            if self.weights or self.sensitivity is not None:
                raise InputError(
                    f"--class-weights and --sensitivity are for classes, and {label} is an amount."
                )
            percent = _PERCENTAGE.search(label) and rows.y.max() <= 100
            return Goal(ceiling=100 if percent else None)
        if self.sensitivity is not None and not 0 < self.sensitivity < 1:
            raise InputError("--sensitivity is a share between 0 and 1, such as 0.95.")
        if self.sensitivity is not None and rows.healthy is None:
            raise InputError(
                f"--sensitivity needs to know which class is healthy ({', '.join(rows.classes)}). "
                "Name it healthy, or list the classes in order with the healthy one first."
            )
        if self.weights in (None, "balanced", "none"):
            balanced = balanced if self.weights is None else self.weights == "balanced"
            return Goal(balanced=balanced, sensitivity=self.sensitivity)
        return Goal(_weights(self.weights or "", rows.classes), sensitivity=self.sensitivity)


def _weights(text: str, classes: tuple[str, ...]) -> tuple[float, ...]:
    """A class that is not named weighs 1."""
    weights = dict.fromkeys(map(value_key, classes), 1.0)
    for entry in text.split(","):
        name, _, number = entry.rpartition("=")
        try:
            weight = float(number)
        except ValueError:
            weight = math.nan
        if not (name and 0 < weight < math.inf):
            raise InputError(
                f"--class-weights {entry!r} is not a class with a positive weight. Write "
                f"{classes[-1]}=3, balanced or none."
            )
        if value_key(name) not in weights:
            raise InputError(f"--class-weights: {name!r} is no class. {suggestion(name, classes)}")
        weights[value_key(name)] = weight
    return tuple(weights.values())
