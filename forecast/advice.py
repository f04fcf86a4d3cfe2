"""Risk classes, how far each can be trusted, and what to do. Advice follows the crop first."""

from collections.abc import Mapping
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from forecast.arrays import Floats, Ints, as_dates, day_numbers

RISKS = ("low", "moderate", "high")

UNCERTAIN, UNCLASSED = "uncertain", "unclassed"

VARIETIES = ("S", "MS", "MR")

PREPARE_DAYS = 7

_LEAST_DRIVER = 0.02  # the least change of probability worth naming

_MODEL_ERROR_DAYS = 7  # of a flowering date that no scout gave

IN_WINDOW, DATED = "in_window", "dated"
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


def risk_level(score: Floats, thresholds: tuple[float, float] | None) -> Ints:
    """Each score's index into ``RISKS``, or −1 where there is no class.

    Parameters
    ----------
    score
        Probabilities or values of an index.
    thresholds
        The scores at which moderate and high risk begin; None if the model has no classes.
    """
    if thresholds is None:
        return np.full(len(score), -1)
    return np.where(np.isnan(score), -1, np.digitize(score, thresholds))


def risk_names(score: Floats, thresholds: tuple[float, float] | None) -> list[str | None]:
    """Each score's name in ``RISKS``, or None where there is no class."""
    return [RISKS[level] if level >= 0 else None for level in risk_level(score, thresholds)]


def risk_as_read(status: ArrayLike, risk: ArrayLike) -> NDArray[np.str_]:
    """What a reader may take each forecast to mean, given its status and its class by name.

    A low outlook is "uncertain": past seasons cannot rule out a wet spell. A value without a class
    is "unclassed", and where there is no value the status stands. Whatever shows a risk to people
    goes through here.
    """
    status, risk = np.asarray(status, dtype=str), np.asarray(risk, dtype=str)
    return np.select(
        [
            ~np.isin(status, ["forecast", "outlook", "past_window"]),
            ~np.isin(risk, RISKS),
            (status == "outlook") & (risk == "low"),
        ],
        [status, UNCLASSED, UNCERTAIN],
        risk,
    )


def hectares_as_read(status: str, at_risk: float | None) -> float:
    """The hectares at risk; NaN if unknown. That none is at risk holds only as a low risk does."""
    if at_risk is None or np.isnan(at_risk):
        return np.nan
    return np.nan if round(at_risk) == 0 and risk_as_read(status, "low") == UNCERTAIN else at_risk


def flowering_range(sowings: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """The first and last flowering day of each district in the index.

    Unless scouts gave the date, they allow for its error: winter wheat's sowings flower within
    days of each other. The last is infinite where a sowing has no date: those fields may be yet
    to flower.
    """
    days = pd.Series(day_numbers(sowings["flowering"]), index=sowings.index)
    error = _MODEL_ERROR_DAYS * (
        (sowings["fields"] == "usual") & (sowings["flowering_basis"] != "scouts")
    )
    first, last = days - error, (days + error).fillna(np.inf)
    return first.groupby(level=0).min(), last.groupby(level=0).max()


def advise(
    cases: pd.DataFrame, variety: str, issue: int, spray_days: int, *, skilful: bool = True
) -> pd.DataFrame:
    """The advice for each district that has a crop.

    Parameters
    ----------
    cases
        From ``district_cases``.
    variety
        The class that the advice assumes.
    issue
        The day number of the forecast.
    spray_days
        How long after the start of flowering a spray works.
    skilful
        Whether the model has shown skill here. If not, it never advises against spraying.

    Returns
    -------
    By district, the case that the advice speaks to, with ``advice`` and its dates.
    """
    cases = cases[(cases["variety"] == variety) & (cases["status"] != "no_crop")]
    unsure = cases["outlook_share"] + cases["unfamiliar_share"] + 1 - cases["covered_share"]
    low = risk_as_read(cases["status"], cases["risk"]) == "low"
    cases = cases.assign(surely_low=low & (unsure < _UNSURE_SHARE) & skilful)
    cases = cases[cases["fields"] != DATED].sort_values(["district_id", "flowering"], kind="stable")
    first, last = flowering_range(cases[cases["fields"] != IN_WINDOW].set_index("district_id"))
    advice, newest, oldest = [], [], []
    brief = cases[["district_id", "fields", "risk", "surely_low"]].reset_index().to_dict("records")
    for district, own in groupby(brief, key=lambda case: case["district_id"]):
        alike, action = _advise(list(own), first[district], last[district], issue, spray_days)
        advice.append(action)
        newest.append(alike[0]["index"])
        oldest.append(alike[-1]["index"])
    table = cases.loc[newest].assign(advice=advice).set_index("district_id")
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


def first_to_close(advised: Mapping[str, Any]) -> Any:
    """The last day to spray the earliest of the fields that a row of advice speaks to."""
    return advised["spray_until"] - (advised["spray_from"] - advised["flowering_since"])


def main_drivers(case: Mapping[str, Any]) -> dict[str, float]:
    """The two themes of weather that move a case's chance most, and by how much."""
    effects = {
        name.removeprefix("effect_"): value
        for name, value in case.items()
        if name.startswith("effect_") and abs(value) >= _LEAST_DRIVER
    }
    return dict(sorted(effects.items(), key=lambda effect: -abs(effect[1]))[:2])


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
