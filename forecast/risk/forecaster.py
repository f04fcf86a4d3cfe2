"""What the two kinds of forecaster share: their answer at any fields, and its mean over groups.

``chance.py`` has the kind that gives the chance of an epidemic, and ``index.py`` the kind that
follows an index of favourable weather.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from forecast.arrays import Bools, Floats, Ints, as_dates, ratio
from forecast.crops.crop import Season
from forecast.crops.stages import Calendar
from forecast.diseases.disease import Disease
from forecast.diseases.index import IndexModel
from forecast.diseases.model import RiskModel, Severity
from forecast.fields import Basis, Fields
from forecast.places import Locations
from forecast.risk.classes import risk_level, risk_names
from forecast.risk.nearby import Reports

MOST_MISSING_DAYS = 3
"""With more past days missing, a field has no value."""

_DOUBTED_SHARE = 0.1  # of a group's crop, from which the whole group is in doubt
_COLUMNS_AT_ONCE = 26_000  # of a field and a member


class Status(IntEnum):
    """The kind of answer. An outlook rests mostly on past seasons; the last three have no value."""

    FORECAST = 0
    OUTLOOK = 1
    PAST_WINDOW = 2
    TOO_EARLY = 3
    NO_DATA = 4
    NO_CROP = 5


class Doubt(IntEnum):
    """Why a low chance cannot be trusted. docs/decisions.md explains each."""

    NONE = 0
    UNTESTED = 1
    NO_WEATHER = 2
    FEW_SEASONS = 3
    NO_SKILL = 4
    UNMEASURED = 5
    UNFAMILIAR = 6
    OUTLOOK = 7
    NO_DATA = 8


def status_names(codes: ArrayLike) -> list[str]:
    """Each of the ``codes`` of a ``Status``, as the archive's tables spell it."""
    names = {status.value: status.name.lower() for status in Status}
    return [names[code] for code in np.asarray(codes).tolist()]


@dataclass(frozen=True)
class Assessment:
    """A forecaster's answer. Each attribute has one value for each field.

    If several varieties were assessed at once, those that depend on it are (varieties, fields).

    Attributes
    ----------
    status
        A ``Status``. It is never NO_CROP, and PAST_WINDOW only for an index.
    value, spread
        The chance or the index, as the mean over the members; and their standard deviation.
    score
        What the risk classes are cut from. For a chance, that is the value.
    unobserved_share, filled_days
        The share of the days read that no station gave, and how many of those are past.
    members, past_seasons
        How many members gave a value, and how many past seasons filled any day.
    unfamiliar
        Whether most members lie outside the model's range in training.
    weather_only
        Whether the model reads the canopy, and no image shows it here.
    rank
        The value's place among past seasons, from 0 to 1.
    usual, doubt
        Of a chance: what it would be with nothing known of the weather, and a ``Doubt``.
    details
        The model's own figures by name, such as its key factors.
    """

    status: Ints
    value: Floats
    score: Floats
    spread: Floats
    unobserved_share: Floats
    filled_days: Floats
    members: Floats
    past_seasons: Floats
    unfamiliar: Bools
    weather_only: Bools
    rank: Floats
    usual: Floats
    doubt: Ints
    details: dict[str, Floats] = field(default_factory=dict)

    @classmethod
    def joined(cls, parts: Sequence["Assessment"]) -> "Assessment":
        """The fields of all the ``parts``, one after another."""
        arrays = {n: np.hstack([getattr(p, n) for p in parts]) for n in parts[0]._arrays}
        details = {n: np.concatenate([p.details[n] for p in parts]) for n in parts[0].details}
        return cls(**arrays, details=details)

    def __getitem__(self, rows: Ints) -> "Assessment":
        arrays = {name: values.take(rows, axis=-1) for name, values in self._arrays.items()}
        return Assessment(**arrays, details={n: v[rows] for n, v in self.details.items()})

    def of_variety(self, number: int) -> "Assessment":
        """One of several varieties that were assessed at once. Only the first has ``details``."""
        arrays = {name: v[number] if v.ndim == 2 else v for name, v in self._arrays.items()}
        return Assessment(**arrays, details={} if number else self.details)

    @property
    def _arrays(self) -> dict[str, Any]:
        return {name: values for name, values in vars(self).items() if name != "details"}


def in_batches(rows: Ints, members: int) -> list[Ints]:
    """Some fields' ``rows``, in parts whose weather for so many ``members`` fits in memory."""
    return np.array_split(rows, max(ceil(len(rows) * members / _COLUMNS_AT_ONCE), 1))


@dataclass(frozen=True)
class Forecaster:
    """One disease's forecast for the morning of day ``issue``, to be read at any fields.

    It holds only arrays, so reading it is a pure function. ``reports`` are the disease's surveys
    that were known that morning, if it has any.
    """

    disease: Disease
    issue: int
    calendar: Calendar
    model: RiskModel | IndexModel
    reports: Reports | None

    @property
    def season(self) -> Season:
        return self.calendar.season

    @property
    def variety(self) -> str:
        """The class of resistance that most fields have."""
        return self.season.crop.variety

    @property
    def stations(self) -> Locations:
        """The places that it kriges from."""
        raise NotImplementedError

    @property
    def severity(self) -> Severity | None:
        """The amounts of disease that go with its chances, if they are known."""
        return None

    @property
    def lacking(self) -> tuple[str, ...]:
        """The weather that its model needs by the hour, and that no station has lately given."""
        return ()

    def closed(self, flowering: Floats) -> Bools:
        """Whether it is too late to protect fields whose ``flowering`` is on these day numbers."""
        return np.zeros(len(flowering), dtype=bool)

    def assess(self, fields: Fields) -> Assessment:
        """The forecast at ``fields`` that ``calendar.dated`` has dated."""
        raise NotImplementedError

    def outlook(self, fields: Fields, groups: int) -> pd.DataFrame:
        """Further columns for so many ``groups`` of dated ``fields``, by their ``district``."""
        return pd.DataFrame(index=range(groups))

    def against_past_seasons(self, overview: Fields) -> tuple[float, Floats]:
        """The region's chance for fields that flower today, and on this date of each past season.

        ``overview`` is fields that stand for the whole region. An index has no such figures.
        """
        return np.nan, np.empty(0)


_MEANS = ("spread", "unobserved_share", "filled_days", "members", "past_seasons")
_SUMS = [
    *("weight", "covered", "classed", "dated", "ranked", "value", "score", "rank", *_MEANS),
    *("heading", "flowering", "at_risk", "high", "unfamiliar", "weather_only"),
    *("usual", "east", "north", *(f"doubt:{doubt.name}" for doubt in Doubt)),
    *(each.name for each in (*Status, *Basis)),
]


def group_sums(forecaster: Forecaster, fields: Fields, result: Assessment) -> pd.DataFrame:
    """Crop-weighted sums for ``group_means``. Those of several tiles can be added up.

    Parameters
    ----------
    forecaster, fields, result
        Some dated fields, and what the forecaster gave at them. Their ``district`` groups them.

    Returns
    -------
    A row for each group that has any of these fields.
    """
    covered, level = (
        np.isfinite(result.value),
        risk_level(result.score, forecaster.model.thresholds),
    )
    averaged = {
        name: getattr(result, name)
        for name in ("value", "score", "unfamiliar", "weather_only", *_MEANS)
    }
    averaged |= {f"detail:{name}": values for name, values in result.details.items()}
    terms = {
        **{f"has:{name}": covered & np.isfinite(v) for name, v in result.details.items()},
        "rank": result.rank,
        "ranked": np.isfinite(result.rank),
        "weight": np.ones(len(fields)),
        "east": fields.places.xy[:, 0],
        "north": fields.places.xy[:, 1],
        "usual": result.usual,
        **{f"doubt:{doubt.name}": result.doubt == doubt for doubt in Doubt},
        "covered": covered,
        "classed": level >= 0,
        "dated": np.isfinite(fields.stage("flowering")),
        "heading": fields.stage("heading"),
        "flowering": fields.stage("flowering"),
        "at_risk": level >= 1,
        "high": level == 2,
        **{name: np.where(covered, values, 0) for name, values in averaged.items()},
        **{status.name: result.status == status for status in Status},
        **{basis.name: fields.basis == basis for basis in Basis},
    }
    position, groups = pd.factorize(fields.district, sort=True)
    sums = np.zeros((len(groups), len(terms)))
    for column, values in enumerate(terms.values()):
        if values.any():
            weighted = values * fields.weight
            weighted[np.isnan(weighted)] = 0
            sums[:, column] = np.bincount(position, weighted)
    return pd.DataFrame(sums, groups, list(terms))


def group_means(forecaster: Forecaster, sums: pd.DataFrame, groups: int) -> pd.DataFrame:
    """The forecast for each group, be it a district or a single field.

    A group has a value only if half its crop or more has one. ``doubted`` is its commonest
    ``Doubt``, if a tenth of its crop has any. ``east`` and ``north`` are its centre [m].

    Parameters
    ----------
    forecaster, sums
        The forecaster, and its ``group_sums`` added up by group.
    groups
        How many there are, counting any without a crop.
    """
    if sums.columns.empty:  # no group has any of the crop
        sums = pd.DataFrame(columns=_SUMS, dtype=float)
    table = sums.reindex(range(groups), fill_value=0.0)
    total = dict(zip(table.columns, table.to_numpy().T, strict=True))

    def mean(name: str, over: str = "covered", of: str | None = None) -> Floats:
        """The sum ``name`` as a share ``of`` another, by default ``over``. It is NaN unless the
        sum ``over`` holds half of the crop."""
        enough = total[over] >= total["weight"] / 2
        return np.where(enough, ratio(total[name], total[of or over]), np.nan)

    value, flowering = mean("value"), np.round(mean("flowering", "dated"))
    status = np.select(
        [
            total["weight"] == 0,
            np.isnan(value) & (total["NO_DATA"] >= total["TOO_EARLY"] + total["PAST_WINDOW"]),
            np.isnan(value) & (total["TOO_EARLY"] >= total["PAST_WINDOW"]),
            np.isnan(value) | forecaster.closed(flowering),
            mean("OUTLOOK") >= 0.5,
        ],
        [Status.NO_CROP, Status.NO_DATA, Status.TOO_EARLY, Status.PAST_WINDOW, Status.OUTLOOK],
        Status.FORECAST,
    )
    commonest = np.argmax([total[basis.name] for basis in Basis], axis=0)
    basis = pd.Series([Basis(number).name.lower() for number in commonest], dtype="str")
    names = [column.removeprefix("detail:") for column in total if column.startswith("detail:")]
    heads = forecaster.season.crop.kind.has_heading
    doubts = np.array([total[f"doubt:{doubt.name}"] for doubt in Doubt][1:])
    doubted = doubts.sum(axis=0) >= _DOUBTED_SHARE * total["weight"]
    details = {name: mean(f"detail:{name}", f"has:{name}") for name in names}
    return pd.DataFrame(
        {
            "status": status_names(status),
            **{"probability": np.nan, "index": np.nan, forecaster.disease.output: value},
            "risk": pd.Series(
                risk_names(mean("score", "classed"), forecaster.model.thresholds), dtype="str"
            ),
            "rank": mean("rank", "ranked"),
            **(forecaster.severity.columns(value) if forecaster.severity else {}),
            **{name: mean(name) for name in _MEANS},
            **{name: mean(name, "weight") for name in ("usual", "east", "north")},
            "doubted": np.where(doubted, doubts.argmax(axis=0) + 1, Doubt.NONE),
            "outlook_share": mean("OUTLOOK"),
            "unfamiliar_share": mean("unfamiliar"),
            "weather_only_share": mean("weather_only"),
            "covered_share": ratio(total["covered"], total["weight"]),
            "at_risk_share": mean("at_risk", "classed", "weight"),
            "high_share": mean("high", "classed", "weight"),
            "heading": as_dates(np.where(heads, np.round(mean("heading", "dated")), np.nan)),
            "flowering": as_dates(flowering),
            "flowering_basis": basis.where(np.isfinite(flowering)),
            **details,
        }
    )
