"""The bulletin's tables: districts, risk by variety and flowering date, and days for spraying."""

import unicodedata
from typing import Any

import numpy as np
import pandas as pd

from forecast.advice import VARIETIES, first_to_close, hectares_as_read, main_drivers, risk_as_read
from forecast.conditions import WeatherSummary
from forecast.regional import DiseaseForecast
from reports import palette
from reports.bulletin.wording import Wording

_SPRAY_DAYS_SHOWN = 8
_NO_ACCENTS = dict.fromkeys(range(0x300, 0x370))
_FIELDS = ("range", "since", "window", "chance", "drivers", "flowering", "risk", "hectares")


def district_rows(forecast: DiseaseForecast, say: Wording) -> list[dict[str, Any]]:
    rows, usuals = [], forecast.districts.to_dict("index")
    for district, today in forecast.ranked_advice.to_dict("index").items():
        usual, advice = usuals[district], today["advice"]
        row = {
            "name": today["district"],
            "advice": _chip(say(f"advice.{advice}"), palette.ADVICE[advice]),
        }
        order = unicodedata.normalize("NFKD", today["district"]).casefold().translate(_NO_ACCENTS)
        row |= dict.fromkeys(_FIELDS, "") | {"bare": advice == "no_crop", "order": order}
        if advice != "no_crop":
            row |= {
                "chance": _reading(today, say, full=True),
                "drivers": _drivers(today, say),
                "flowering": say.day(usual["flowering"]),
                "risk": _reading(usual, say, full=False),
                "hectares": hectares(say, usual["status"], usual["hectares_at_risk"]),
            }
        if pd.notna(today["first_flowering"]):
            row["range"] = say.span(today["first_flowering"], today["last_flowering"])
            if advice != "window_closed":
                row["since"] = say.span(today["flowering_since"], today["spray_from"])
                row["window"] = spray_window(today, say)
        rows.append(row)
    return rows


def hectares(say: Wording, status: str, at_risk: float | None) -> str:
    """Those at risk, or a question mark."""
    if status == "no_crop":
        return ""
    area = hectares_as_read(status, at_risk)
    return "?" if np.isnan(area) else say.number(area, ",.0f")


def by_variety(forecast: DiseaseForecast, say: Wording) -> list[list[dict[str, str]]]:
    """The region's chance for each variety class (rows) and flowering date (columns)."""
    if (table := forecast.by_variety()).empty:
        return []
    table["read_as"] = risk_as_read(table["status"], table["risk"])
    heads = [say("table.flowering"), *map(say.day, sorted(table["flowering"].unique()))]
    rows = [[_chip(head, palette.PLAIN) for head in heads]]
    for variety in VARIETIES:
        row = [_chip(f"{say(f'variety.{variety}')} ({variety})", palette.PLAIN)]
        for case in table[table["variety"] == variety].itertuples():
            text = say("risk.outlook" if case.status == "outlook" else f"risk.{case.read_as}")
            if pd.notna(case.probability):
                text += f"\n{say.chance(case.probability)}"
            row.append(_chip(text, palette.RISK[case.read_as]))
        rows.append(row)
    return rows


def spray_days(weather: WeatherSummary, say: Wording) -> list[dict[str, str]]:
    """The coming days, each with its rain and whether it is dry enough to spray."""
    days = []
    for day, rain, kind in weather.days_for_spraying().head(_SPRAY_DAYS_SHOWN).itertuples():
        text = f"{say.day(day)}\n{say(f'dry.{kind}')}\n{say.number(rain, '.0f')} mm"
        days.append(_chip(text, palette.RAIN[kind]))
    return days


def spray_window(case: dict[str, Any], say: Wording) -> str:
    """Fields that flowered on different days have different windows, so give the first to close."""
    if case["flowering_since"] == case["spray_from"]:
        return say.span(case["spray_from"], case["spray_until"])
    return say("table.first_closes", date=say.day(first_to_close(case)))


def _chip(text: str, fill: palette.Fill) -> dict[str, str]:
    return {"text": text, "colour": fill.colour, "ink": fill.ink}


def _reading(case: dict[str, Any], say: Wording, *, full: bool) -> str:
    """A class and its number. Only a probability carries a percent sign."""
    word = "outlook" if case["status"] == "outlook" else case["risk"]
    word = "" if pd.isna(case["risk"]) else say(f"risk.{word}")
    if pd.notna(case["index"]):
        return f"{word} {say('table.index_value', value=say.number(case['index'], '.3g'))}".strip()
    if pd.isna(case["probability"]):
        return say(f"risk.{case['status']}")
    spread = f" ±{100 * case['spread']:.0f}" if full and case["spread"] >= 0.005 else ""
    return f"{word} {say.chance(case['probability'])}{spread}".strip()


def _drivers(case: dict[str, Any], say: Wording) -> str:
    if pd.notna(case["rank"]):
        seasons = round(case["past_seasons"])
        return say("table.rank", lower=round(case["rank"] * seasons), count=seasons)
    return say("comma").join(
        f"{say(f'theme.{theme}')} {say.number(100 * effect, '+.0f')}"
        for theme, effect in main_drivers(case).items()
    )
