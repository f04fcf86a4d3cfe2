"""The advice in one sentence, the notes under it, and the table of districts."""

from typing import Any

import pandas as pd

from forecast.advice import ADVICE
from forecast.cases import IN_WINDOW
from forecast.outcome import Outcome
from forecast.varieties import describe
from reports.bulletin import palette
from reports.bulletin.wording import Wording


def ranked_advice(outcome: Outcome) -> pd.DataFrame:
    """Every district's advice, the most urgent and most likely first."""
    table = outcome.advice.reindex(outcome.districts.index)
    table = table.assign(
        district=outcome.districts["district"], advice=table["advice"].fillna("no_crop")
    )
    table["urgency"] = table["advice"].map([*ADVICE, "no_crop"].index)
    return table.sort_values(["urgency", "probability", "district"], ascending=[True, False, True])


def leading(outcome: Outcome) -> pd.DataFrame:
    """The districts that the headline speaks of."""
    table = ranked_advice(outcome)
    table = table[table["advice"] == table["advice"].iloc[0]]
    flowering = table[table["fields"] == IN_WINDOW]
    return flowering if len(flowering) else table


def headline(outcome: Outcome, say: Wording) -> str:
    group = leading(outcome)
    key = group["advice"].iloc[0]
    if key == "prepare" and (group["fields"] != IN_WINDOW).all():
        key = "prepare_soon"
    elif key in ("spray", "prepare") and (_outlook(group) | (group["risk"] == "low")).mean() >= 0.5:
        key += "_outlook"
    where = say.where(group["district"], len(outcome.advice))
    return say(f"headline.{key}", where=where, date=say.day(group["first_flowering"].min()))


def notes(outcome: Outcome, say: Wording) -> list[str]:
    advice, forecaster = outcome.advice, outcome.forecaster
    lines, total = [], len(advice)
    outlooks, made = advice[_outlook(advice)], advice["probability"].count()
    if len(outlooks) > made / 2:
        lines.append(say("note.outlook", count=round(outlooks["past_seasons"].median())))
    elif len(outlooks):
        lines.append(say("note.some_outlook", where=say.where(outlooks["district"], total)))
    for status in ("no_data", "too_early"):
        if len(names := advice["district"][advice["status"] == status]):
            lines.append(say(f"note.{status}", where=say.where(names, total)))
    variety, days = forecaster.variety, forecaster.disease.spray_days
    return [*lines, say("note.variety", variety=describe(variety), code=variety, days=days)]


def district_rows(outcome: Outcome, say: Wording) -> list[dict[str, Any]]:
    rows = []
    for district, today in ranked_advice(outcome).iterrows():
        usual, advice = outcome.districts.loc[district], today["advice"]
        row = {
            "name": today["district"],
            "advice": _chip(say(f"advice.{advice}"), palette.ADVICE[advice]),
        }
        row |= dict.fromkeys(["range", "window", "chance", "flowering", "risk", "hectares"], "")
        if advice != "no_crop":
            hectares, dated = usual["hectares_at_risk"], pd.notna(today["first_flowering"])
            row |= {
                "range": say.span(today["first_flowering"], today["last_flowering"])
                if dated
                else "?",
                "chance": _chance(today, say),
                "flowering": say.day(usual["flowering"]),
                "risk": _chance(usual, say, spread=False),
                "hectares": say("table.unknown") if pd.isna(hectares) else f"{hectares:,.0f}",
            }
            if dated and advice != "window_closed":
                row["window"] = say.span(today["flowering"], today["spray_until"])
        rows.append(row)
    return rows


def _outlook(cases: pd.DataFrame) -> pd.Series:
    return cases["status"] == "outlook"


def _chip(text: str, fill: palette.Fill) -> dict[str, str]:
    return {"text": text, "colour": fill.colour, "ink": fill.ink}


def _chance(case: pd.Series, say: Wording, *, spread: bool = True) -> str:
    if pd.isna(case["probability"]):
        return say(f"risk.{case['status']}")
    chance = f"{min(max(case['probability'], 0.01), 0.99):.0%}"
    if spread and case["spread"] >= 0.005:
        chance += f" ±{100 * case['spread']:.0f}"
    word = "outlook" if case["status"] == "outlook" else case["risk"]
    return f"{say(f'risk.{word}')} {chance}"
