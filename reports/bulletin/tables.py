"""The bulletin's tables: districts, risk by variety and flowering date, and days for spraying."""

import unicodedata
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from forecast.cases import DATED, VARIETIES
from forecast.models.base import RISKS, risk_level
from forecast.outcome import Outcome
from reports.bulletin import palette
from reports.bulletin.advice_text import ranked_advice
from reports.bulletin.wording import Wording

_DRY_MM = 1.0
_SPRAY_DAYS_SHOWN = 8
_DRIVER = 0.02  # the least change of probability worth naming
_NO_ACCENTS = dict.fromkeys(range(0x300, 0x370))
_FIELDS = ("range", "since", "window", "chance", "drivers", "flowering", "risk", "hectares")


def district_rows(outcome: Outcome, say: Wording) -> list[dict[str, Any]]:
    rows, usuals = [], outcome.districts.to_dict("index")
    for district, today in ranked_advice(outcome).to_dict("index").items():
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


def hectares(say: Wording, status: str, area: float | None) -> str:
    """Those at risk. An outlook cannot say that there are none."""
    if status == "no_crop":
        return ""
    if area is None or pd.isna(area) or (status == "outlook" and round(area) == 0):
        return "?"
    return say.number(area, ",.0f")


def by_variety(outcome: Outcome, say: Wording) -> list[list[dict[str, str]]]:
    """The crop-weighted chance for each variety class (rows) and flowering date (columns)."""
    cases = outcome.cases[
        (outcome.cases["fields"] == DATED) & (outcome.cases["status"] != "no_crop")
    ]
    if cases["probability"].isna().all() or outcome.forecaster.thresholds is None:
        return []
    area = outcome.districts["crop_ha"]
    cases = cases.assign(area=cases["district_id"].map(area.fillna(area.median()).fillna(1)) + 1e-9)
    plain = palette.Fill("#ffffff")
    rows = [[_chip(say("table.flowering"), plain)]]
    rows[0] += [_chip(say.day(day), plain) for day in sorted(cases["flowering"].unique())]
    for variety in VARIETIES:
        rows.append([_chip(f"{say(f'variety.{variety}')} ({variety})", plain)])
        for _, own in cases[cases["variety"] == variety].groupby("flowering"):
            made = own.dropna(subset="probability")
            if made["area"].sum() < own["area"].sum() / 2:
                status = own["status"][own["probability"].isna()].mode()[0]
                rows[-1].append(_chip(say(f"risk.{status}"), palette.RISK[status]))
                continue
            chance = np.average(made["probability"], weights=made["area"])
            outlook = np.average(made["outlook_share"], weights=made["area"]) >= 0.5
            risk = RISKS[risk_level(np.array([chance]), outcome.forecaster.thresholds)[0]]
            fill = palette.RISK["unsure" if outlook and risk == "low" else risk]
            rows[-1].append(
                _chip(
                    f"{say('risk.outlook' if outlook else f'risk.{risk}')}\n{say.chance(chance)}",
                    fill,
                )
            )
    return rows


def spray_days(weather: pd.DataFrame, issue: date, say: Wording) -> list[dict[str, str]]:
    """Each coming day's rain over the crop: dry in nine members of ten, on average, or not."""
    days = []
    for day, rain in weather["rain_mm"][pd.Timestamp(issue) :].dropna(subset="mean").iterrows():
        key = "dry" if rain["high"] < _DRY_MM else "likely" if rain["mean"] < _DRY_MM else "wet"
        text = f"{say.day(day)}\n{say(f'dry.{key}')}\n{say.number(rain['mean'], '.0f')} mm"
        days.append(_chip(text, palette.RAIN[key]))
    return days[:_SPRAY_DAYS_SHOWN]


def spray_window(case: dict[str, Any], say: Wording) -> str:
    """Fields that flowered on different days have different windows, so give the first to close."""
    if case["flowering_since"] == case["spray_from"]:
        return say.span(case["spray_from"], case["spray_until"])
    closes = case["spray_until"] - (case["spray_from"] - case["flowering_since"])
    return say("table.first_closes", date=say.day(closes))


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
    effects = {
        name.removeprefix("effect_"): value
        for name, value in case.items()
        if name.startswith("effect_") and abs(value) >= _DRIVER
    }
    main = sorted(effects, key=lambda theme: -abs(effects[theme]))[:2]
    return say("comma").join(
        f"{say(f'theme.{theme}')} {say.number(100 * effects[theme], '+.0f')}" for theme in main
    )
