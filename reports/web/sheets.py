"""Forecasts as the pages' scripts read them: with every figure ready to show.

The browser looks an answer up and words it. Whatever takes a rule is worked out here.
"""

from datetime import date, timedelta
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from data_sources.storage import digest
from forecast.crops.crop import SOWINGS
from forecast.fields import resistance_score
from forecast.region.district_advice import first_to_close
from forecast.risk.classes import hectares_as_read, risk_as_read
from reports.bulletin.scouting import as_shown, model_of
from reports.languages.facts import in_percent
from reports.web.api import district_id
from reports.web.issue import Issue

PARTS = 8
"""A season is cut into so many files, so that a phone loads only a few districts' days."""

_AS_ARCHIVED = ("flowering", "first_flowering", "last_flowering", "decide_on")
_DOWNLOADED = (
    *("issue_date", "revision", "kind", "disease", "district", "district_id", "season", "variety"),
    *("advice", "flowering_since", "spray_from", "spray_until", "advice_status"),
    *("advice_probability", "flowering", "status", "risk", "probability", "index", "measure"),
    "hectares_at_risk",
)

_HALF_A_YEAR, _LATELY = timedelta(182), timedelta(120)


def day_sheet(issue: Issue, quoted: dict[str, Any]) -> dict[str, Any]:
    """All that the pages show of one date. ``quoted`` is ``Issue.quoted``, by language."""
    revision = issue.revision
    return {key: issue.bulletin[key] for key in ("language", "comment")} | {
        "quoted": quoted,
        "date": revision.issue_date,
        "kind": revision.kind,
        "revision": revision.number,
        "file": issue.file,
        "shapes": issue.geography.shapes,
        "spray_days": issue.spray_days,
        "diseases": [_disease(issue, told) for told in issue.bulletin["diseases"]],
    }


def _disease(issue: Issue, told: dict[str, Any]) -> dict[str, Any]:
    key = told["key"]
    rows, window = issue.of(key), issue.spray_window(key)
    archived = {name: rows[name] for name in _AS_ARCHIVED}
    break_even = rows["break_even"].dropna()
    return {
        "key": key,
        "output": told["output"],
        "variety": issue.variety(key),
        "window_days": None if window is None else window.days,
        "likely_dates": _likely_dates(rows["flowering"], issue.revision.issue_date),
        "break_even": _chances(break_even)[0] if len(break_even) else None,
        "districts": _packed(_figures(rows) | _ahead(rows) | archived),
        "decisions": _decisions(issue, key),
    }


def _likely_dates(usual: pd.Series, issued: date) -> tuple[date, date]:
    """A flowering date outside these two has the wrong year, or is left from another season."""
    days = usual.dropna().tolist() or [issued]
    first, last = min(days) - _HALF_A_YEAR, max(days) + _HALF_A_YEAR
    return min(first, issued - _LATELY), max(last, issued + _LATELY)


def _ahead(rows: pd.DataFrame) -> dict[str, Any]:
    """The worst of the days ahead, in its own kind of number; and why a district must act."""
    model = model_of(rows.iloc[0])
    as_chance = model is not None and (model.timing or model).output == "probability"
    values = _chances(rows["ahead"]) if as_chance else _indices(rows["ahead"])
    return {
        "ahead_chance" if as_chance else "ahead_index": values,
        **{name: rows[name] for name in ("ahead_risk", "reason", "infection_on")},
    }


def _indices(values: pd.Series) -> pd.Series:
    return values.dropna().map(lambda index: float(f"{index:.3g}")).reindex(values.index)


def _decisions(issue: Issue, disease: str) -> dict[str, Any]:
    """Each distinct answer once, and its number for each district, variety and time, or −1.

    The times are the ``dates`` of flowering, and then the ``sowings``. Only the answer for a sowing
    has a ``flowering``, which is the date to expect.
    """
    dated, sown = (rows[rows["disease"] == disease] for rows in (issue.decisions, issue.sowings))
    cases = pd.concat(
        [dated.assign(time=dated["flowering"], flowering=None), sown.assign(time=sown["fields"])],
        ignore_index=True,
    )
    varieties = sorted(cases["variety"].dropna().unique(), key=resistance_score)
    dates = sorted(dated["flowering"].unique())
    archived = ("advice", "status", "flowering", "decide_on", "rests_on", "doubt")
    answers = pd.DataFrame(
        {
            "chance": _chances(cases["probability"]),
            "risk": risk_as_read(cases["status"], cases["risk"]),
            "gain": _gains(cases["net_return_kg_ha"]),
            **{name: cases[name] for name in archived},
        }
    )
    numbers = answers.groupby(list(answers), dropna=False, sort=False).ngroup()
    keys = zip(*(cases[name].tolist() for name in ("district", "variety", "time")), strict=True)
    found = dict(zip(keys, numbers.tolist(), strict=True))
    every = product(issue.of(disease)["district"], varieties, [*dates, *SOWINGS])
    return {
        "varieties": varieties,
        "dates": dates,
        "sowings": list(SOWINGS),
        "answers": _packed(dict(answers[~numbers.duplicated()].items())),
        "numbers": [found.get(key, -1) for key in every],
    }


def season_parts(rows: pd.DataFrame) -> list[pd.DataFrame]:
    """A season's rows of ``district_risk``, in ``PARTS`` parts."""
    rows = rows.sort_values(["district", "disease", "issue_date"])
    parts = rows["district"].map({name: part_of(name) for name in rows["district"].unique()})
    return [rows[parts == part] for part in range(PARTS)]


def season_sheet(rows: pd.DataFrame) -> dict[str, Any]:
    """What the pages show of one part of a season."""
    return _packed(
        {name: rows[name] for name in ("disease", "issue_date", "kind")} | _figures(rows)
    )


def download_sheet(rows: pd.DataFrame) -> dict[str, Any]:
    """The columns of the CSV files, as the archive holds them. Only a download loads these."""
    ids = {name: district_id(name) for name in rows["district"].unique()}
    rows = rows.assign(district_id=rows["district"].map(ids))
    return _packed({name: rows[name] for name in _DOWNLOADED})


def part_of(district: str) -> int:
    return int(digest(district), 16) % PARTS


def _figures(rows: pd.DataFrame) -> dict[str, Any]:
    """What the tables and charts show of a district, on one day or through a season."""
    dated = rows.dropna(subset=["flowering_since", "spray_from", "spray_until"])
    hectares = map(hectares_as_read, rows["status"].tolist(), rows["hectares_at_risk"].tolist())
    return {
        **{name: rows[name] for name in ("district", "season", "status", "advice_status")},
        **{name: rows[name] for name in ("flowering_since", "spray_from", "spray_until")},
        "first_to_close": first_to_close(dated).reindex(rows.index),
        "advice": list(map(as_shown, rows["advice"].fillna("no_crop"), rows["disease"])),
        "risk": risk_as_read(rows["status"], rows["risk"]),
        "chance": _chances(rows["probability"]),
        "index": _indices(rows["index"].where(rows["probability"].isna())),
        "advice_risk": risk_as_read(rows["advice_status"], rows["advice_risk"]),
        "advice_chance": _chances(rows["advice_probability"]),
        "hectares": np.round(list(hectares)),
    }


def _chances(probabilities: pd.Series) -> list[int | None]:
    """In percent, as the bulletin rounds them."""
    return [None if np.isnan(each) else in_percent(each) for each in probabilities.tolist()]


def _gains(kg_ha: pd.Series) -> pd.Series:
    return 10 * (kg_ha / 10).round() + 0.0  # without the last term, a small loss is −0


def _packed(columns: dict[str, Any]) -> dict[str, Any]:
    """A column holds its distinct ``values`` once, and a code for each row: −1 if it has none."""
    packed = {}
    for name, cells in columns.items():
        codes, values = pd.factorize(pd.Series(cells))
        packed[name] = {"values": values.tolist(), "codes": codes.tolist()}
    return packed
