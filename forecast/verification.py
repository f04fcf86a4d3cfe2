"""Forecasts against what surveys later found."""

import numpy as np
import pandas as pd

from forecast.training.scores import FEWEST_SURVEYS, HeldOut

LEADS = (14, 7, 3, 0, -3, -7)
"""Days before flowering."""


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
    chance = rows["probability"].to_numpy()
    return float(HeldOut(rows["epidemic"].to_numpy(int), chance, chance, chance).scores()[0, 0])


def by_lead(rows: pd.DataFrame) -> pd.DataFrame:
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
