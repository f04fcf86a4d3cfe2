"""Fitted models of weather or of any table, with what it takes to explain and doubt them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from forecast.arrays import Bools, Floats, Ints
from forecast.canopy.series import CanopyFactor
from forecast.diseases import PUBLISHED
from forecast.diseases.shipped import Shipped
from forecast.factors import Factor
from forecast.fields import RESISTANCE
from forecast.learning.predictors import ModelAverage, Numbers, Roles
from forecast.learning.scores import FEWEST_SEASONS, Skill, skill_at
from forecast.learning.trust import Trust
from forecast.nearby import NEARBY, NEARBY_LABEL
from forecast.severity import Severity

AUTO, BASE_RATE, STACKING, UPDATED = "auto", "base-rate", "stacking", "updated"
MODELS = (
    AUTO,
    "logistic-knn",
    "knn",
    "lasso",
    "ridge",
    "small-models",
    "smooth",
    "random-forest",
    "svm",
    UPDATED,
    STACKING,
    BASE_RATE,
    *PUBLISHED,
)


WET_DAYS = Factor("rainy", "flowering", -5, 5)
"""What a bulletin shows when no model beats the base rate."""

_KEY_FACTORS, _MANY_COLUMNS = 8, 50
_LEAST_WEATHER = 0.2  # of a model's weight
_OUTSIDE = 0.05
_MARGIN = 0.05  # of a factor's training range


def column_weights(blend: ModelAverage, table: Floats) -> Floats:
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
    """The blend's table has a column per factor, one for resistance if the model uses it, one for
    nearby scouting if it ``reads_nearby``, then one per canopy factor.

    ``low``, ``typical``, ``high`` and ``weights`` describe them in training.
    ``fallback`` serves where no image shows the canopy. ``amounts`` are the surveys' mean amounts
    of disease without an epidemic, and with one, and ``severity`` how those vary. ``trust`` says
    how far its forecasts shrink at each lead. ``rotation`` is as for ``after_previous_crop``.
    """

    blend: ModelAverage
    factors: tuple[Factor, ...]
    uses_resistance: bool
    thresholds: tuple[float, float] | None
    low: Numbers
    typical: Numbers
    high: Numbers
    weights: Numbers
    canopy: tuple[CanopyFactor, ...] = ()
    fallback: ModelAverage | None = None
    amounts: tuple[float, float] | None = None
    severity: Severity | None = None
    trust: tuple[Trust, ...] = ()
    rotation: tuple[float, float] = (0.0, 0.0)
    reads_nearby: bool = False

    @classmethod
    def of(
        cls,
        blend: ModelAverage,
        thresholds: tuple[float, float] | None,
        library: Sequence[Factor],
        table: Floats,
        canopy: Sequence[CanopyFactor] = (),
        fallback: ModelAverage | None = None,
        *,
        nearby: bool = False,
        roughly: bool = False,
    ) -> "TrainedModel":
        """``table`` has the library's columns, resistance, any ``nearby`` share, then the
        canopy's. ``roughly`` takes very many columns to weigh alike, which saves much time."""
        columns, first_canopy = blend.columns, len(library) + 1 + nearby
        if fallback is not None and (columns >= first_canopy).any():
            columns = np.union1d(columns, fallback.columns)
            fallback = fallback.narrowed(columns)
        else:
            fallback = None
        if not blend.parts and WET_DAYS in library:
            columns = np.array([library.index(WET_DAYS)])
        own, blend = table[:, columns], blend.narrowed(columns)
        alike = np.full(len(columns), 1 / max(len(columns), 1))
        return cls(
            blend=blend,
            factors=tuple(library[column] for column in columns if column < len(library)),
            uses_resistance=len(library) in columns,
            thresholds=thresholds,
            low=own.min(axis=0),
            typical=own.mean(axis=0),
            high=own.max(axis=0),
            weights=alike
            if roughly and len(columns) > _MANY_COLUMNS
            else column_weights(blend, own),
            canopy=tuple(canopy[c - first_canopy] for c in columns if c >= first_canopy),
            fallback=fallback,
            reads_nearby=nearby and len(library) + 1 in columns,
        )

    @classmethod
    def untrained(cls) -> "TrainedModel":
        """Stands in for a disease that has no model yet. It gives no probability."""
        return cls.of(ModelAverage("untrained", (), np.nan), None, [], np.zeros((1, 1)))

    @property
    def name(self) -> str:
        return self.blend.name

    @property
    def reads_weather(self) -> bool:
        """Whether the weather carries enough of its weight to tell one season from another."""
        return bool(self.blend.parts and self.weights[: len(self.factors)].sum() >= _LEAST_WEATHER)

    @property
    def fallback_reads_weather(self) -> bool:
        """Whether it reads any weather where no image shows the canopy."""
        return bool(((self.fallback or self.blend).columns < len(self.factors)).any())

    @cached_property
    def _key(self) -> Ints:
        return np.argsort(-self.weights[: len(self.factors)], kind="stable")[:_KEY_FACTORS]

    @property
    def key_factors(self) -> tuple[Factor, ...]:
        return tuple(self.factors[column] for column in self._key)

    @property
    def labels(self) -> list[str]:
        traits = ["variety resistance"] * self.uses_resistance + [NEARBY_LABEL] * self.reads_nearby
        return [*(f.label for f in self.factors), *traits, *(f.label for f in self.canopy)]

    @property
    def _themes(self) -> list[str]:
        traits = [RESISTANCE] * self.uses_resistance + ["nearby"] * self.reads_nearby
        return [factor.theme for factor in self.factors] + traits + ["canopy"] * len(self.canopy)

    def with_nearby(self, share: Floats, canopy: Floats) -> Floats:
        """What a model that ``reads_nearby`` takes as its ``canopy``: the share comes first. With
        no report nearby it counts as typical, and never as none."""
        typical = self.typical[len(self.factors) + self.uses_resistance]
        return np.column_stack([np.where(np.isnan(share), typical, share), canopy])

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
        if self.reads_nearby:
            details[NEARBY] = table[:, -len(self.canopy) - 1]
        chance = self.of_table(table)
        for theme in dict.fromkeys(self._themes if self.blend.parts else ()):
            typical = np.where((themes == theme) & np.isfinite(table), self.typical, table)
            details[f"effect_{theme}"] = chance - self.of_table(typical)
        return details

    def _table(self, values: Floats, resistance: Floats, canopy: Floats | None) -> Floats:
        if canopy is None:
            canopy = np.full((len(values), len(self.canopy)), np.nan)
            if self.reads_nearby:
                canopy = self.with_nearby(np.full(len(values), np.nan), canopy)
        parts = [values.T, *[resistance] * self.uses_resistance, canopy.T]
        return np.vstack(parts, dtype=values.dtype).T


@dataclass(frozen=True)
class Epidemic:
    """The amount of disease that counts as an epidemic."""

    column: str
    limit: float
    inclusive: bool

    def among(self, values: Floats) -> Ints:
        return (values >= self.limit if self.inclusive else values > self.limit).astype(int)

    def __str__(self) -> str:
        return f"{self.column} {'≥' if self.inclusive else '>'} {self.limit:g}"


@dataclass(frozen=True)
class ModelCard:
    """``known_from`` is the first morning on which all that the model learnt from was known.

    ``settings`` are those that shaped it, as text by name. A model of release fac98b7 has none.
    """

    disease: str
    model: TrainedModel
    epidemic: Epidemic
    surveys: int
    seasons: tuple[int, ...]
    skills: tuple[Skill, ...]
    known_from: date
    before: date
    created: datetime
    settings: dict[str, str] = field(default_factory=dict)

    @property
    def id(self) -> str:
        return f"{self.before}-{self.created:%Y%m%dT%H%M%S%f}"

    @property
    def tested_across_seasons(self) -> bool:
        return len(self.seasons) >= FEWEST_SEASONS

    @property
    def skilful(self) -> bool:
        """Whether it showed skill in hindsight and, if that was tested, at flowering."""
        tested = skill_at(self.skills, "observed", 0), skill_at(self.skills, "forecast", 0)
        return all(skill.skilful for skill in tested if skill)


_MOST_TRAITS = 16
_MISSING_WEIGHT = 0.2


@dataclass(frozen=True)
class Column:
    """A column of the model's table: numbers, variety classes, or whether a cell is ``level``."""

    source: str
    kind: Literal["number", "resistance", "level"]
    level: str = ""
    levels: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return f"{self.source} = {self.level}" if self.kind == "level" else self.source

    def values(self, table: pd.DataFrame) -> pd.Series:
        """NaN for a missing value, and for a class that training never met."""
        cells = table[self.source]
        if self.kind != "level":
            return cells.astype(float)
        return (cells == self.level).astype(float).where(cells.isin(self.levels))


def encode(columns: tuple[Column, ...], table: pd.DataFrame) -> Floats:
    return np.column_stack(
        [np.empty((len(table), 0)), *(column.values(table) for column in columns)]
    )


def roles_of(columns: tuple[Column, ...], X: Floats, named: dict[str, str]) -> Roles:
    """Classes and yes-or-no columns are traits, if they are few. ``named`` maps a published
    model's factors to the table's columns."""
    classes = [n for n, column in enumerate(columns) if column.kind != "number"]
    traits = sorted(
        {*classes, *np.flatnonzero(((X == 0) | (X == 1) | np.isnan(X)).all(axis=0)).tolist()}
    )
    resistance = [n for n, column in enumerate(columns) if column.kind == "resistance"]
    number = {column.source: n for n, column in enumerate(columns) if column.kind == "number"}
    published = {}
    for model in PUBLISHED.values():
        if isinstance(model, Shipped):  # it may have been fitted to these very rows
            continue
        sources = [named.get(factor.name, factor.name) for factor in model.factors]
        if number.keys() >= set(sources) and (resistance or not model.uses_resistance):
            published[model.name] = (
                *(number[source] for source in sources),
                *(resistance or [0])[:1],
            )
    return Roles(
        traits=tuple(traits if len(traits) <= _MOST_TRAITS else resistance),
        signs=dict.fromkeys(resistance, -1),
        published=published,
    )


@dataclass(frozen=True, eq=False)
class TableModel:
    label: str
    positive: str
    columns: tuple[Column, ...]
    typical: Numbers
    weights: Numbers
    blend: ModelAverage
    thresholds: tuple[float, float] | None

    @classmethod
    def of(
        cls,
        label: tuple[str, str],
        columns: tuple[Column, ...],
        X: Floats,
        blend: ModelAverage,
        thresholds: tuple[float, float] | None,
    ) -> "TableModel":
        own, kept = X[:, blend.columns], tuple(columns[number] for number in blend.columns)
        blend = blend.narrowed(blend.columns)
        return cls(*label, kept, own.mean(axis=0), column_weights(blend, own), blend, thresholds)

    def probability(self, table: pd.DataFrame) -> Floats:
        """A missing value counts as typical, but a row that lacks a fifth of the model's weight
        gets no probability."""
        X = encode(self.columns, table)
        chance = self.blend.probability(np.where(np.isnan(X), self.typical, X))
        return np.where(np.isnan(X) @ self.weights > _MISSING_WEIGHT, np.nan, chance)
