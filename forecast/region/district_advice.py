"""A district's advice, from its fields' decisions."""

from collections.abc import Mapping
from datetime import date
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from forecast.advice.decisions import ADVICE, PREPARE_DAYS
from forecast.arrays import as_dates, day_numbers
from forecast.fields import Stages

VARIETIES = ("S", "MS", "MR")

_LEAST_DRIVER = 0.02  # the least change of probability worth naming

_DATES_ACROSS = 7
_MODEL_ERROR_DAYS = 7  # of a district's usual flowering date
EARLY_DAYS, LATE_DAYS = 21, 28
"""How long before a district's first modelled flowering, and after its last, odd fields flower."""

IN_WINDOW, DATED = "in_window", "dated"


class Spell(NamedTuple):
    """One decision, for the fields that began flowering from ``first`` to ``last``."""

    advice: str
    first: date
    last: date


def flowering_range(sowings: pd.DataFrame, reported: Stages) -> tuple[pd.Series, pd.Series]:
    """The first and last day on which most fields flower, for each district in the index.

    They allow for the error of the usual date, since winter wheat's sowings flower within days of
    each other, and take in the ``first`` and ``last`` dates ``reported`` by scouts. The last is
    infinite where a sowing has no date: those fields may be yet to flower.
    """
    days = pd.Series(day_numbers(sowings["flowering"]), index=sowings.index)
    error = _MODEL_ERROR_DAYS * (sowings["fields"] == "usual")
    first = (days - error).groupby(level=0).min()
    last = (days + error).fillna(np.inf).groupby(level=0).max()
    first_seen, last_seen = reported["first"][first.index], reported["last"][last.index]
    return np.fmin(first, first_seen), np.fmax(last, last_seen)


def dates_across(sowings: pd.DataFrame, reported: Stages) -> list[int]:
    """Seven day numbers, evenly spaced from the region's first flowering to its last.

    ``sowings`` and ``reported`` are as for ``flowering_range``.
    """
    days = np.concatenate([*flowering_range(sowings, reported), day_numbers(sowings["flowering"])])
    if not len(days := days[np.isfinite(days)]):
        return []
    return list(np.unique(np.linspace(days.min(), days.max(), _DATES_ACROSS).round()))


def advise(cases: pd.DataFrame, variety: str, issue: int, reported: Stages) -> pd.DataFrame:
    """The advice for each district that has a crop.

    Parameters
    ----------
    cases
        From ``district_scenarios``, each with its decision.
    variety
        The class that the advice assumes.
    issue
        The day number of the forecast.
    reported
        As for ``flowering_range``.

    Returns
    -------
    By district, the case that the advice rests on. Its advice holds for fields that began
    flowering from ``flowering_since`` to ``spray_from``. ``probability_low`` and
    ``probability_high`` span all the fields that can still be sprayed.
    """
    own_variety = (cases["variety"] == variety) & (cases["status"] != "no_crop")
    cases = cases[own_variety & (cases["fields"] != DATED)].sort_values(
        ["district_id", "flowering"], kind="stable"
    )
    sowings = cases[cases["fields"] != IN_WINDOW].set_index("district_id")
    first, last = flowering_range(sowings, reported)
    advice, worst, oldest, newest = [], [], [], []
    brief = cases[["district_id", "fields", "advice", "probability"]]
    brief = brief.reset_index().to_dict("records")
    for district, its_cases in groupby(brief, key=lambda case: case["district_id"]):
        action, alike = _advise(list(its_cases), first[district] - issue)
        advice.append(action)
        worst.append(max(alike, key=lambda case: np.nan_to_num(case["probability"]))["index"])
        oldest.append(alike[0]["index"])
        newest.append(alike[-1]["index"])
    table = cases.loc[worst].assign(advice=advice).set_index("district_id")
    in_flower = cases[cases["fields"] == IN_WINDOW].groupby("district_id")["probability"]
    flowering, waiting = table["fields"] == IN_WINDOW, np.array(advice, str) == "decide_later"
    return table.assign(
        first_flowering=as_dates(first),
        last_flowering=as_dates(last.replace(np.inf, np.nan)),
        flowering_since=cases["flowering"][oldest].to_numpy(),
        spray_from=cases["spray_from"][newest].to_numpy(),
        spray_until=cases["spray_until"][newest].to_numpy(),
        decide_on=cases["decide_on"][oldest].where(waiting).to_numpy(),
        last_decide_on=cases["decide_on"][newest].where(waiting).to_numpy(),
        best_day=cases["best_day"][newest].to_numpy(),
        best_day_weather=cases["best_day_weather"][newest].to_numpy(),
        probability_low=table["probability"].mask(flowering, in_flower.min()),
        probability_high=table["probability"].mask(flowering, in_flower.max()),
    )


def _advise(by_date: list[dict[str, Any]], days_to_go: float) -> tuple[str, list[dict[str, Any]]]:
    """A district's advice, and the cases that it holds for, in order of flowering.

    Those are an unbroken run of days: of several, the one whose windows close first.
    """
    sowings = [case for case in by_date if case["fields"] != IN_WINDOW]
    usual = [case for case in sowings if case["fields"] == "usual"]
    if np.isnan(days_to_go):
        return "no_advice", usual
    if days_to_go > 0:
        return "prepare" if days_to_go <= PREPARE_DAYS else "wait", sowings[:1]
    if not (sprayable := [case for case in by_date if case["fields"] == IN_WINDOW]):
        return "window_closed", usual
    advice = min((case["advice"] for case in sprayable), key=ADVICE.index)  # the worst off decide
    spells = groupby(sprayable, key=lambda case: case["advice"])
    return advice, next(list(spell) for each, spell in spells if each == advice)


def advice_by_date(cases: pd.DataFrame, variety: str) -> dict[int, list[Spell]]:
    """By district, the decisions among ``cases`` for sprayable fields of a ``variety``, by
    flowering.
    """
    sprayable = (cases["variety"] == variety) & (cases["fields"] == IN_WINDOW)
    cases = cases.loc[
        sprayable & (cases["status"] != "no_crop"), ["district_id", "advice", "flowering"]
    ]
    spells: dict[int, list[Spell]] = {}
    rows = cases.sort_values(["district_id", "flowering"]).itertuples(index=False)
    for (district, advice), alike in groupby(rows, key=lambda row: row[:2]):
        days = [row.flowering for row in alike]
        spells.setdefault(district, []).append(Spell(advice, days[0], days[-1]))
    return spells


def first_to_close(advised: Mapping[str, Any]) -> Any:
    """The last day to spray the earliest of the fields that an ``advised`` row speaks to."""
    return advised["spray_until"] - (advised["spray_from"] - advised["flowering_since"])


def main_drivers(case: Mapping[str, Any]) -> dict[str, float]:
    """The two themes of weather that move a case's chance most, and by how much."""
    effects = {
        name.removeprefix("effect_"): value
        for name, value in case.items()
        if name.startswith("effect_") and abs(value) >= _LEAST_DRIVER
    }
    return dict(sorted(effects.items(), key=lambda effect: -abs(effect[1]))[:2])
