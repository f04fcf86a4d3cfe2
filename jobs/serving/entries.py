"""From a form on the private page to an entry of the diary. Nothing but our own words gets in."""

import re
from collections.abc import Collection, Mapping
from datetime import date, timedelta
from typing import Any

import pandas as pd

from data_sources.vocabulary import Vocabulary
from forecast.advice.field_history import impossible_dates
from forecast.arrays import day_number
from forecast.crops.crop import Crop, Season
from forecast.fields import VARIETY_CLASSES, resistance_score
from reports.languages import facts
from reports.languages.facts import Text
from reports.web.private import PREVIOUS_CROPS

_OLDEST = timedelta(days=366)
_AMOUNTS = {"rating": (0, 100), "toxin": (0, 1000), "yield": (100, 25_000)}
_NUMBER = re.compile(r"\s*([0-9]{1,6}(?:[.,][0-9]{1,2})?)\s*%?\s*")


class RefusedError(Exception):
    """A request that is not carried out. Its ``reason`` is a phrase, which has some ``figures``."""

    def __init__(self, reason: str, status: int = 400, **figures: Text) -> None:
        super().__init__(reason)
        self.reason, self.status, self.figures = reason, status, figures


def entry_from(
    form: Mapping[str, str],
    field: pd.Series,
    crop: Crop | None,
    diseases: Collection[str],
    today: date,
) -> dict[str, Any]:
    """For a ``field``'s row of the register. It grows a ``crop`` that has some ``diseases``
    here."""
    event, text, day = form.get("event", ""), form.get("value", ""), _day(form.get("date"), today)
    entry: dict[str, Any] = {"event": event, "value": None, "text": None, "disease": None}
    if event == "rating" and form.get("disease") in diseases:
        entry["disease"] = form["disease"]
        entry |= {"value": _amount(event, text)} if text.strip() else {"event": "find"}
    elif event in ("toxin", "yield"):
        entry["value"] = _amount(event, text)
    elif event == "variety" and text in VARIETY_CLASSES:
        entry |= {"value": resistance_score(text), "text": text}
    elif event == "previous_crop" and text in PREVIOUS_CROPS:
        entry |= {"value": float(Vocabulary().rotation(text)), "text": text}
    elif event in ("sowing", "flowering"):
        if crop and not _fits(event, day, field["sowing"], crop.season_on(day_number(today))):
            raise RefusedError("stage")
    elif event != "spray":
        raise RefusedError("entry")
    place = {
        "field_id": field["field_id"],
        "field": field["name"],
        "lat": field["lat"],
        "lon": field["lon"],
    }
    return entry | place | {"date": str(day), "strip": int(event == "rating" and "strip" in form)}


def _fits(event: str, day: date, sowing: pd.Timestamp, season: Season) -> bool:
    """By itself, or after the register's ``sowing``: a field that was sown early flowers early."""
    dates = pd.DataFrame({"sowing": [pd.NaT, sowing], "heading": pd.NaT, "flowering": pd.NaT})
    return bool(impossible_dates(dates.assign(**{event: day}), season, ()).isna().any())


def _day(text: str | None, today: date) -> date:
    try:
        day = date.fromisoformat(text) if text else today
    except ValueError:
        raise RefusedError("date") from None
    if not today - _OLDEST <= day <= today:
        raise RefusedError("date")
    return day


def _amount(event: str, text: str) -> float:
    low, high = _AMOUNTS[event]
    number = _NUMBER.fullmatch(text)
    if not (number and low <= (amount := float(number[1].replace(",", "."))) <= high):
        raise RefusedError("amount", low=facts.number(low), high=facts.number(high))
    return amount
