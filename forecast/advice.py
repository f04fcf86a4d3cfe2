"""What to do in each district. Advice follows the crop, and only then the risk."""

from typing import Any

import numpy as np
import pandas as pd

from forecast.arrays import as_dates
from forecast.cases import IN_WINDOW, flowering_range
from forecast.models.base import RISKS

PREPARE_DAYS = 7
_OUTLOOK_SHARE = 0.1  # of a district's crop, from which a low reading is not trusted

ADVICE = ("spray", "prepare", "no_advice", "no_spray_needed", "wait", "window_closed")
"""Most urgent first."""


def advise(cases: pd.DataFrame, variety: str, issue: int, spray_days: int) -> pd.DataFrame:
    """For each district with a crop: its ``advice``, with the case that the advice speaks to."""
    cases = cases[(cases["variety"] == variety) & (cases["status"] != "no_crop")]
    first, last = flowering_range(cases[cases["fields"] != IN_WINDOW].set_index("district_id"))
    rows = []
    for district, own in cases.groupby("district_id"):
        case, advice = _advise(own, first[district], last[district], issue, spray_days)
        rows.append({**case, "advice": advice})
    table = pd.DataFrame(rows, columns=[*cases.columns, "advice"]).astype(cases.dtypes)
    return table.set_index("district_id").assign(
        first_flowering=as_dates(first), last_flowering=as_dates(last.replace(np.inf, np.nan))
    )


def _advise(
    cases: pd.DataFrame, first: float, last: float, issue: int, spray_days: int
) -> tuple[dict[str, Any], str]:
    by_date = cases.sort_values("flowering", kind="stable").to_dict("records")
    usual = next(case for case in by_date if case["fields"] == "usual")
    if np.isnan(first):
        return usual, "no_advice"
    if issue > last + spray_days:
        return usual, "window_closed"
    if issue < first:
        soon = first - issue <= PREPARE_DAYS
        return by_date[0], "prepare" if soon and not _surely_low(by_date[0]) else "wait"
    # The newest to flower come first, unless fields that can still be sprayed are worse off.
    sprayable = [case for case in reversed(by_date) if case["fields"] == IN_WINDOW]
    case = min(sprayable, key=lambda case: ADVICE.index(_at_flowering(case)))
    return case, _at_flowering(case)


def _at_flowering(case: dict[str, Any]) -> str:
    if case["risk"] not in RISKS:
        return "no_advice"
    if case["risk"] == "high":
        return "spray"
    return "no_spray_needed" if _surely_low(case) else "prepare"


def _surely_low(case: dict[str, Any]) -> bool:
    """Low for nearly all of the crop, and on real weather rather than that of past seasons."""
    unsure = case["outlook_share"] + 1 - case["covered_share"]
    return bool(case["risk"] == "low" and unsure < _OUTLOOK_SHARE)
