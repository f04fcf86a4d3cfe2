"""What to do in each district. Advice follows the crop, and only then the risk."""

from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from forecast.arrays import as_dates
from forecast.cases import DATED, IN_WINDOW, flowering_range
from forecast.models.base import RISKS

PREPARE_DAYS = 7
_UNSURE_SHARE = 0.1
"""A low reading is not trusted if this much of the crop has an outlook, unfamiliar weather or no
forecast."""

ADVICE = (
    "spray",
    "prepare",
    "scout",
    "no_advice",
    "no_spray_needed",
    "watch",
    "wait",
    "window_closed",
)
"""Most urgent first. "scout" and "watch" are for a disease followed by an index."""


def advise(
    cases: pd.DataFrame, variety: str, issue: int, spray_days: int, *, skilful: bool = True
) -> pd.DataFrame:
    """For each district with a crop: its ``advice``, with the case that the advice speaks to.

    A model not shown to be ``skilful`` here never advises against spraying.
    """
    cases = cases[(cases["variety"] == variety) & (cases["status"] != "no_crop")]
    unsure = cases["outlook_share"] + cases["unfamiliar_share"] + 1 - cases["covered_share"]
    cases = cases.assign(surely_low=(cases["risk"] == "low") & (unsure < _UNSURE_SHARE) & skilful)
    cases = cases[cases["fields"] != DATED].sort_values(["district_id", "flowering"], kind="stable")
    first, last = flowering_range(cases[cases["fields"] != IN_WINDOW].set_index("district_id"))
    chosen, oldest = {}, []
    brief = cases[["district_id", "fields", "risk", "surely_low"]].reset_index().to_dict("records")
    for district, own in groupby(brief, key=lambda case: case["district_id"]):
        alike, advice = _advise(list(own), first[district], last[district], issue, spray_days)
        chosen[alike[0]["index"]] = advice
        oldest.append(alike[-1]["index"])
    table = cases.loc[list(chosen)].assign(advice=list(chosen.values())).set_index("district_id")
    return table.assign(
        first_flowering=as_dates(first),
        last_flowering=as_dates(last.replace(np.inf, np.nan)),
        flowering_since=cases["flowering"][oldest].to_numpy(),
        spray_from=table["flowering"],
        spray_until=table["flowering"] + np.timedelta64(spray_days, "D"),
    )


def advise_by_index(districts: pd.DataFrame) -> pd.DataFrame:
    """An index shows favourable weather, not that the pathogen is there, so it calls for a look."""
    table = districts[districts["status"] != "no_crop"]
    by_status = table["status"].map({"too_early": "wait", "past_window": "window_closed"})
    by_risk = table["risk"].map({"low": "watch", "moderate": "scout", "high": "scout"})
    never = dict.fromkeys(
        ["first_flowering", "flowering_since", "last_flowering", "spray_from", "spray_until"],
        pd.NaT,
    )
    return table.assign(
        advice=by_status.fillna(by_risk).fillna("no_advice"), fields="usual", **never
    )


def _advise(
    by_date: list[dict[str, Any]], first: float, last: float, issue: int, spray_days: int
) -> tuple[list[dict[str, Any]], str]:
    """The cases that the advice holds for, the latest to flower first, and the advice."""
    usual = next(case for case in by_date if case["fields"] == "usual")
    if np.isnan(first):
        return [usual], "no_advice"
    if issue > last + spray_days:
        return [usual], "window_closed"
    if issue < first:
        soon = first - issue <= PREPARE_DAYS
        return by_date[:1], "prepare" if soon and not by_date[0]["surely_low"] else "wait"
    # Of the fields that can still be sprayed, those worst off decide.
    sprayable = [case for case in reversed(by_date) if case["fields"] == IN_WINDOW]
    advice = min(map(_at_flowering, sprayable), key=ADVICE.index)
    return [case for case in sprayable if _at_flowering(case) == advice], advice


def _at_flowering(case: dict[str, Any]) -> str:
    if case["risk"] not in RISKS:
        return "no_advice"
    if case["risk"] == "high":
        return "spray"
    return "no_spray_needed" if case["surely_low"] else "prepare"
