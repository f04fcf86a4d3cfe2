"""The track record in totals. No surveyed field's position reaches the pages."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from forecast.verification import by_lead, reliability
from reports.archive.query import query
from reports.bulletin.wording import Wording

_COUNTS = ("surveys", "hits", "misses", "false_alarms", "correct_lows", "no_class", "outlooks")
_SCORES = ("auc", "brier")


def record_sections(home: Path, names: Mapping[str, str], say: Wording) -> list[dict[str, Any]]:
    """One for each disease and kind, since hindcasts are never mixed with issued forecasts."""
    rows = query(home, "SELECT * FROM verification ORDER BY disease, kind DESC")
    return [
        {
            "disease": names.get(disease, disease),
            "kind": kind,
            "leads": _leads(own, say),
            "bands": _bands(own, say),
        }
        for (disease, kind), own in rows.groupby(["disease", "kind"], sort=False)
    ]


def _leads(rows: pd.DataFrame, say: Wording) -> list[list[str]]:
    table = [[say(f"web.scores.{name}") for name in ("lead", *_COUNTS, *_SCORES)]]
    for row in by_lead(rows).to_dict("records"):
        when = "before" if row["lead"] > 0 else "after" if row["lead"] else "at"
        table.append(
            [
                say(f"web.scores.{when}", count=abs(row["lead"])),
                *(say.number(row[name], ",d") for name in _COUNTS),
                *("–" if pd.isna(row[name]) else say.number(row[name], ".2f") for name in _SCORES),
            ]
        )
    return table


def _bands(rows: pd.DataFrame, say: Wording) -> list[list[str]]:
    heads = [say(f"web.scores.{name}") for name in ("band", "forecasts", "surveys", "followed")]
    return [heads] + [
        [
            row["band"],
            *(say.number(row[name], ",d") for name in ("forecasts", "surveys")),
            say.number(row["epidemic_share"], ".0%"),
        ]
        for row in reliability(rows).to_dict("records")
    ]
