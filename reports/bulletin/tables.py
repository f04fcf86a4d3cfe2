"""The bulletin's tables: districts, their decisions by variety and date, and days for spraying."""

import unicodedata
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from forecast.arrays import as_date
from forecast.fields import resistance_score
from forecast.region.conditions import WeatherSummary
from forecast.region.district_advice import IN_WINDOW, advice_by_date, main_drivers
from forecast.region.forecast import DiseaseForecast
from forecast.risk.classes import hectares_as_read
from reports import palette
from reports.bulletin import scouting
from reports.bulletin.advice import other_fields, what_next
from reports.languages import facts
from reports.languages.facts import Text, phrase

_SPRAY_DAYS_SHOWN = 8
_NO_ACCENTS = dict.fromkeys(range(0x300, 0x370))
_FIELDS = (
    "range",
    "first",
    "since",
    "window",
    "others",
    "chance",
    "ahead",
    "rise",
    "reason",
    "gain",
    "drivers",
)
_FIELDS_OF_THE_USUAL = ("flowering", "risk", "hectares", "rank")
_MARKS = {"spray": "●", "decide_later": "…", "no_advice": "?", "no_spray_needed": "○"}


def district_rows(forecast: DiseaseForecast) -> list[dict[str, Any]]:
    """Every district, the most urgent first. A cell that does not apply is empty."""
    rows, usuals = [], forecast.districts.to_dict("index")
    spells = (
        {}
        if forecast.disease.index
        else advice_by_date(forecast.cases, forecast.forecaster.variety)
    )
    for district, today in forecast.ranked_advice.to_dict("index").items():
        usual, advice = usuals[district], scouting.as_shown(today["advice"], forecast.disease.key)
        row = {
            "name": today["district"],
            "advice": advice_chip(advice),
        }
        row |= dict.fromkeys(_FIELDS + _FIELDS_OF_THE_USUAL, "")
        row |= {"bare": advice == "no_crop", "order": alphabetical(today["district"])}
        if advice != "no_crop":
            row |= {
                "chance": _todays_chance(today, forecast),
                "drivers": _drivers(today),
                "flowering": facts.day(usual["flowering"]),
                "risk": _reading(usual, forecast),
                "hectares": _hectares(usual["status"], usual["hectares_at_risk"]),
            }
        if (model := forecast.disease.index) and advice != "no_crop":
            row |= {
                "ahead": scouting.ahead(today, model),
                "rise": scouting.rise(today, model),
                "reason": scouting.reason(today),
            }
        if pd.notna(usual.get("harvest_rank")):
            row["rank"] = f"{usual['harvest_rank']:.0f}"
        if pd.notna(today.get("first_flowering")):
            row["range"] = facts.span(today["first_flowering"], today["last_flowering"])
            if advice in ("wait", "prepare"):
                row["first"] = facts.day(today["first_flowering"])
            if advice != "window_closed":
                row["since"] = facts.span(today["flowering_since"], today["spray_from"])
                row["window"] = what_next(today)
                row["others"] = other_fields(spells.get(district, []), today)
                row["gain"] = facts.gain(today["net_return_kg_ha"])
        rows.append(row)
    return rows


def _hectares(status: str, at_risk: float | None) -> Text:
    """Those at risk, or a question mark."""
    if status == "no_crop":
        return ""
    area = hectares_as_read(status, at_risk)
    return "?" if np.isnan(area) else facts.number(area, 0)


def by_district(forecast: DiseaseForecast) -> dict[str, Any] | None:
    """A mark for each district, variety and day of flowering that can still be sprayed.

    Districts with the same marks share a row.
    """
    if (cases := sprayable(forecast)).empty:
        return None
    marks = cases.pivot(index="district", columns=["variety", "flowering"], values="advice")
    varieties = sorted(cases["variety"].unique(), key=resistance_score)
    rows: dict[tuple[str, ...], list[str]] = {}
    for name, *advice in (
        marks.sort_index(axis=1)[varieties].loc[sorted(marks.index, key=alphabetical)].itertuples()
    ):
        rows.setdefault(tuple(advice), []).append(name)
    shown = [advice for advice in _MARKS if advice in set(cases["advice"])]
    return {
        "varieties": [facts.variety(variety) for variety in varieties],
        "days": [str(day.day) for day in sorted(cases["flowering"].unique())],
        "rows": [
            {"names": facts.joined(names, "comma"), "advice": advice_cells}
            for advice_cells, names in rows.items()
        ],
        "marks": {
            advice: _chip(_MARKS[advice], palette.ADVICE[advice])
            | {"label": phrase(f"advice.{advice}")}
            for advice in shown
        },
    }


def sprayable(forecast: DiseaseForecast) -> pd.DataFrame:
    """The ``advice`` for each ``district``, ``variety`` and ``flowering`` that is in its window."""
    cases = forecast.cases
    in_window = (cases["fields"] == IN_WINDOW) & (cases["status"] != "no_crop")
    return cases.loc[in_window, ["district", "variety", "flowering", "advice"]]


def last_days(forecast: DiseaseForecast) -> list[list[Text]]:
    """Each day of flowering that can still be sprayed, and the last day on which to do it."""
    window = pd.Timedelta(days=forecast.disease.spray_days)
    days = sorted(sprayable(forecast)["flowering"].unique())
    return [
        [facts.day(day), last_day(day + window, as_date(forecast.forecaster.issue))] for day in days
    ]


def last_day(day: date, today: date) -> Text:
    """For a cell of a table."""
    return phrase("table.today") if pd.Timestamp(day) == pd.Timestamp(today) else facts.day(day)


def alphabetical(name: str) -> str:
    return unicodedata.normalize("NFKD", name).casefold().translate(_NO_ACCENTS)


def spray_days(weather: WeatherSummary) -> list[dict[str, Any]]:
    """The coming days, each with its rain and whether it is dry enough to spray."""
    days = []
    for day, rain, kind in weather.days_for_spraying().head(_SPRAY_DAYS_SHOWN).itertuples():
        lines = facts.day(day), phrase(f"dry.{kind}"), phrase("dry.mm", rain=facts.number(rain, 0))
        figures = {"date": f"{day:%Y-%m-%d}", "kind": kind, "rain_mm": round(rain)}
        days.append(_chip(facts.joined(lines, "line"), palette.RAIN[kind]) | figures)
    return days


def dry_days(weather: WeatherSummary) -> Text:
    """The same in a sentence."""
    if (days := weather.days_for_spraying().head(_SPRAY_DAYS_SHOWN)).empty:
        return phrase("dry.unknown")
    dry = [facts.day(day) for day in days.index[days["kind"] != "wet"]]
    return phrase("mail.dry", days=facts.names(dry)) if dry else phrase("mail.no_dry")


def advice_chip(advice: str) -> dict[str, Text]:
    """An advice's name, in its colours."""
    return _chip(phrase(f"advice.{advice}"), palette.ADVICE[advice])


def _chip(text: Text, fill: palette.Fill) -> dict[str, Text]:
    return {"text": text, "colour": fill.colour, "ink": fill.ink}


def _reading(case: dict[str, Any], forecast: DiseaseForecast) -> Text:
    """A class and its number. Only a probability carries a percent sign."""
    if forecast.disease.index:
        return scouting.reading(case, forecast.disease.output)
    word = "outlook" if case["status"] == "outlook" else case["risk"]
    risk = "" if pd.isna(case["risk"]) else phrase(f"risk.{word}")
    if pd.isna(case["probability"]):
        return phrase(f"risk.{case['status']}")
    return facts.joined([risk, facts.chance(case["probability"])], "unit")


def _todays_chance(case: dict[str, Any], forecast: DiseaseForecast) -> Text:
    """The range over the fields in flower, and the chance that the advice rests on."""
    if forecast.policy is None:
        return _reading(case, forecast)
    if pd.isna(case["probability"]):
        status = phrase(f"risk.{case['status']}")
        if case["rests_on"] != "base_rate":
            return status
        return phrase("table.rests_on_rate", chances=status, chance=facts.chance(case["usual"]))
    chance = facts.chance(case["probability"])
    chances = facts.chances(case["probability_low"], case["probability_high"])
    return chance if chances == chance else phrase("table.rests_on", chances=chances, chance=chance)


def _drivers(case: dict[str, Any]) -> Text:
    if pd.notna(case["rank"]):
        seasons = round(case["past_seasons"])
        return phrase("table.rank", lower=round(case["rank"] * seasons), count=seasons)
    effects = (
        facts.joined([phrase(f"theme.{theme}"), facts.number(100 * effect, 0, signed=True)], "unit")
        for theme, effect in main_drivers(case).items()
    )
    return facts.joined(effects, "comma")
