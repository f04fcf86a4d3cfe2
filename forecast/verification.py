"""Forecasts against what surveys later found."""

from dataclasses import replace

import numpy as np
import pandas as pd

from forecast.advice import risk_names
from forecast.arrays import as_dates
from forecast.assess import status_names
from forecast.crops.stages import Morning
from forecast.fields import Fields
from forecast.forecaster import ProbabilityForecaster
from forecast.learning.scores import FEWEST_SURVEYS, auc

LEADS = (14, 7, 3, 0, -3, -7)
"""Days before flowering."""


def verified(forecaster: ProbabilityForecaster, morning: Morning, fields: Fields) -> pd.DataFrame:
    """What one morning's model and weather give at surveyed fields, whose flowering is known.

    Each row has the ``flowering`` date, the ``lead`` in days before it, the forecast, and the day
    number on which that morning's crop model ``expected`` the field to flower.
    """
    calendar = forecaster.calendar
    fields = morning.with_canopy(fields, calendar.season)
    result, flowering = forecaster.assess(calendar.dated(fields)), fields.stage("flowering")
    return pd.DataFrame(
        {
            "flowering": as_dates(flowering),
            "lead": (flowering - morning.issue).astype(int),
            "status": status_names(result.status),
            "probability": result.value,
            "risk": risk_names(result.score, forecaster.thresholds),
            "expected": calendar.dated(replace(fields, stages={})).stage("flowering"),
        }
    )


def outcomes(rows: pd.DataFrame) -> dict[str, float]:
    """Counts and scores of verified rows. A warning is moderate or high risk.

    A row without a risk class is counted apart: it was neither a warning nor an all-clear.
    """
    epidemic, warned = rows["epidemic"].astype(bool), rows["risk"].isin(["moderate", "high"])
    low, error = rows["risk"] == "low", rows["flowering_error"]
    return {
        "surveys": len(rows),
        "outlooks": int((rows["status"] == "outlook").sum()),
        "hits": int((warned & epidemic).sum()),
        "misses": int((low & epidemic).sum()),
        "false_alarms": int((warned & ~epidemic).sum()),
        "correct_lows": int((low & ~epidemic).sum()),
        "no_class": int((~warned & ~low).sum()),
        "brier": ((rows["probability"] - epidemic) ** 2).mean(),
        "auc": _auc(rows.dropna(subset="probability")),
        "flowering_bias": error.mean(),
        "flowering_mae": error.abs().mean(),
        "flowering_n": int(error.count()),
    }


def _auc(rows: pd.DataFrame) -> float:
    if len(rows) < FEWEST_SURVEYS:
        return np.nan
    y, chance = rows["epidemic"].to_numpy(int), rows["probability"].to_numpy()
    return float(auc(y, chance, np.ones((1, len(rows))))[0])


def by_lead(rows: pd.DataFrame) -> pd.DataFrame:
    """The ``outcomes`` of verified rows, for each disease, kind of forecast and lead."""
    keys = ["disease", "kind", "lead"]
    groups = rows.sort_values(keys, ascending=[True, False, False]).groupby(keys, sort=False)
    return pd.DataFrame([dict(zip(keys, key, strict=True)) | outcomes(own) for key, own in groups])


def reliability(rows: pd.DataFrame) -> pd.DataFrame:
    """How often an epidemic followed each band of probability. Each survey counts once a lead."""
    edges = np.linspace(0, 1, 6)
    labels = [f"{low:.0%}–{low + 0.2:.0%}" for low in edges[:-1]]
    banded = rows.assign(
        band=pd.cut(rows["probability"], edges, labels=labels, include_lowest=True)
    )
    groups = banded.groupby(["disease", "kind", "band"], observed=True)
    return groups.agg(
        forecasts=("line", "size"),
        surveys=("line", "nunique"),
        mean_probability=("probability", "mean"),
        epidemic_share=("epidemic", "mean"),
    ).reset_index()
