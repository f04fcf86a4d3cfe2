"""What is said of a disease that is followed by an index, and of what scouts have found."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from forecast.diseases import DISEASES
from forecast.diseases.index import IndexModel
from forecast.fields import IRRIGATED, LAST_SPRAY, RESISTANCE
from forecast.region.forecast import DiseaseForecast
from forecast.risk.classes import RISKS, risk_as_read
from forecast.risk.nearby import NEWS_DAYS
from reports.languages import facts
from reports.languages.facts import Text, phrase


def as_shown(advice: str, disease: str) -> str:
    """The key of an ``advice``'s label and fill. An index has no window in which to spray, so its
    ``disease`` is never too late for one."""
    by_index = disease in DISEASES and DISEASES[disease].index
    return "season_over" if by_index and advice == "window_closed" else advice


def model_of(row: Mapping[str, Any]) -> IndexModel | None:
    """The index behind an archived ``row``; None if its disease has a chance instead."""
    disease = DISEASES.get(row["disease"])
    return disease.indices.get(row["model"], disease.index) if disease else None


def headline(forecast: DiseaseForecast, about: Mapping[str, Text]) -> Text:
    """``about`` has the ``crop``, and ``where`` the most urgent advice holds."""
    group, model = forecast.most_urgent, forecast.disease.index
    assert model is not None
    key = group["advice"].iloc[0]
    if key == "wait" and group["followed_from"].notna().any():
        return phrase(
            "headline.followed_from", date=facts.day(group["followed_from"].min()), **about
        )
    if key == "scout":
        reasons = dict.fromkeys(",".join(group["reason"].unique()).split(","))
        joint = "and" if group["reason"].nunique() == 1 else "or"
        why = facts.joined((phrase(f"why.{each}") for each in reasons), joint)
        return phrase("headline.scout", why=why, **about)
    if key in ("spray", "prepare"):
        first = {name: facts.day(group[name].min()) for name in ("spray_until", "infection_on")}
        return phrase(f"headline.protect.{key}", days=model.cover_days, **first, **about)
    if key == "no_advice":
        return _why_none(forecast, about)
    if key == "watch" and (group["risk"] != "low").any():
        key = "no_period"
    # The usual phrases for the first two speak of flowering and sprays.
    phrases = {"wait": "not_yet", "window_closed": "over"}
    phrases |= {"watch": "protect.watch"} if model.protects else {}
    return phrase(f"headline.{phrases.get(key, key)}", **about)


def _why_none(forecast: DiseaseForecast, about: Mapping[str, Text]) -> Text:
    group, model, lacking = (
        forecast.most_urgent,
        forecast.disease.index,
        forecast.forecaster.lacking,
    )
    assert model is not None
    if group[model.output].isna().all():
        if lacking:
            return phrase("headline.no_hours", names=facts.variables(lacking))
        return phrase("headline.no_index", **about)
    if model.seasons and group["risk"].isna().all():
        return phrase("headline.unranked", seasons=model.seasons[0], **about)
    return phrase("headline.unclassed", **about)


def reason(row: Mapping[str, Any]) -> Text:
    """Why a ``row`` of advice calls for a look or a spray; empty if it calls for neither."""
    if pd.notna(row.get("infection_on")) and row["advice"] in ("spray", "prepare"):
        days = {name: facts.day(row[name]) for name in ("spray_until", "infection_on")}
        return phrase("why.infection", **days)
    reasons = row["reason"].split(",") if pd.notna(row.get("reason")) else []
    return facts.joined((phrase(f"why.{each}") for each in reasons), "and")


def rise(row: Mapping[str, Any], model: IndexModel) -> Text:
    """As ``ahead``, but only if that class is higher than today's."""
    level = {name: number for number, name in enumerate(RISKS)}
    today = level.get(row.get("timing_risk", row["risk"]), 0)
    return ahead(row, model) if level.get(row.get("ahead_risk", ""), 0) > today else ""


def figures(forecast: DiseaseForecast) -> Text:
    """The range of the districts' values, under the number's own name, and of the days ahead."""
    model, table = forecast.disease.index, forecast.advice
    if model is None or table[model.output].isna().all():
        return ""

    def span(values: pd.Series, output: str) -> Text:
        low, high = (facts.figure(value, output) for value in values.agg(["min", "max"]))
        if low == high:
            return high
        return phrase("follow.range", low=low, high=high)

    parts = [
        facts.labelled(facts.words(each.measure), span(values, each.output))
        for each in filter(None, [model, model.timing])
        if (values := table[each.output]).notna().any()
    ]
    if table["ahead"].notna().any():
        value, until = span(table["ahead"], (model.timing or model).output), table["ahead_until"]
        parts.append(phrase("follow.ahead", value=value, date=facts.day(until.max())))
    return facts.sentences(parts)


def notes(forecast: DiseaseForecast) -> list[Text]:
    """Where it has no value, or cannot warn ahead."""
    forecaster, table, lines = forecast.forecaster, forecast.advice, []
    model = forecast.disease.index
    assert model is not None
    if forecast.unsupported:  # its headline says all
        return []
    for status, key in (("no_data", "follow.gaps"), ("outlook", "note.some_outlook")):
        if (rows := table["status"] == status).any():
            where = facts.where(table["district"][rows], len(table))
            if status == "no_data" and forecaster.lacking:
                name, needs = (
                    facts.words(forecast.disease.name),
                    facts.variables(forecaster.lacking),
                )
                lines.append(phrase("gap.hourly", disease=name, names=needs, where=where))
            else:
                lines.append(phrase(key, where=where))
    if model.protects and table["ahead"].isna().all():
        lines.append(facts.sentences([phrase("follow.no_forecast")]))
    return lines


def background(forecast: DiseaseForecast) -> list[Text]:
    """What an index's number is, which fields it speaks of, and its evidence."""
    forecaster, table, model = forecast.forecaster, forecast.advice, forecast.disease.index
    if model is None or forecast.unsupported:
        return []
    holds = []
    if table["followed_from"].notna().any():
        dates = facts.span(table["followed_from"].min(), table["followed_until"].max())
        holds.append(phrase("follow.period", dates=dates))
    if IRRIGATED in model.traits:
        holds.append(
            phrase("follow.irrigated" if forecaster.season.crop.irrigated else "follow.dry")
        )
    if LAST_SPRAY in model.traits:
        holds.append(phrase("follow.unsprayed"))
    if RESISTANCE in model.traits:
        holds.append(phrase("follow.variety", variety=facts.variety(forecaster.variety)))
    lines = facts.words(model.meaning), facts.sentences(holds), facts.words(model.evidence)
    return [*filter(None, lines), phrase("note.unchecked")]


def ahead(row: Mapping[str, Any], model: IndexModel) -> Text:
    """The class and value of a row's worst day ahead; empty without a weather forecast."""
    if pd.isna(row.get("ahead")):
        return ""
    word = phrase(f"risk.{row['ahead_risk']}") if pd.notna(row["ahead_risk"]) else ""
    return facts.joined([word, facts.figure(row["ahead"], (model.timing or model).output)], "unit")


def reading(row: Mapping[str, Any], output: str) -> Text:
    """The class and value of a row today, or why it has none."""
    if pd.isna(row[output]):
        return phrase(f"risk.{row['status']}")
    risk = risk_as_read(row["status"], row["risk"]).item()
    word = "" if pd.isna(row["risk"]) else phrase(f"risk.{risk}")
    return facts.joined([word, facts.figure(row[output], output)], "unit")


def finds(forecast: DiseaseForecast) -> Text:
    """What was lately found, by district and never by field. Empty if nobody has looked."""
    table = forecast.districts
    if "recent_reports" not in table or not (total := int(table["recent_reports"].sum())):
        return ""
    found = table[table["recent_finds"] > 0].sort_values(["last_find", "recent_finds"])[::-1]
    if found.empty:
        return phrase("finds.none", count=total, days=NEWS_DAYS)
    names = [
        phrase(
            "finds.district",
            name=row.district,
            finds=int(row.recent_finds),
            reports=int(row.recent_reports),
            date=facts.day(row.last_find),
        )
        for row in found.itertuples()
    ]
    lines = [phrase("finds.some", days=NEWS_DAYS, names=facts.names(names, most=6))]
    if detections := int(found["detections"].sum()):
        lines.append(phrase("finds.detected", count=detections))
    return facts.joined(lines)
