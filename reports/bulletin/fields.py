"""All that is said of one row of ``field_risk``, for the reader's own page."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from forecast.advice.index_advice import FOUND_HERE
from forecast.diseases.index import IndexModel
from forecast.fields import IRRIGATED, LAST_SPRAY, RESISTANCE
from reports.bulletin import scouting
from reports.bulletin.advice import what_next
from reports.languages import facts
from reports.languages.facts import Text, phrase

Row = Mapping[str, Any]


def field_sentences(field: Row) -> Text:
    """What a grower needs beside the advice: first, what to do."""
    day = field["found_on"]
    found = phrase("field.found", date=facts.day(day)) if pd.notna(day) else ""
    if is_faulty(field):
        return facts.sentences([found, phrase("field.faulty")])
    model = scouting.model_of(field)
    doubtful = phrase("field.doubtful") if pd.notna(field["note"]) else ""
    return facts.sentences(
        [found, *(_by_index(field, model) if model else _by_chance(field)), doubtful]
    )


def is_faulty(field: Row) -> bool:
    """Whether its entry in the register has cost it its forecast."""
    return bool(pd.notna(field["note"]) and field["status"] == "no_data")


def canopy_sentence(field: Row) -> Text:
    """A reason to look at a field whose ``canopy`` was lately thin or bare; else nothing."""
    if pd.isna(field.get("canopy")):
        return ""
    return phrase(f"field.canopy.{field['canopy']}", date=facts.day(field["canopy_on"]))


def effect_of_doubt(field: Row) -> Text:
    """How a doubt about its chance has shaped its advice, if it has."""
    if pd.isna(field["doubt"]):
        return ""
    why = phrase(f"doubt.{field['doubt']}")
    if field["advice"] == "no_advice":
        return phrase("field.no_advice", why=why)
    if field["advice"] == "spray" and not scouting.model_of(field):
        key = "usual_risk" if field["rests_on"] == "base_rate" else "at_least_usual"
        return phrase(f"field.{key}", why=why)
    return ""


def keep_protected(field: Row) -> Text:
    """For a crop that must be sprayed ahead of infection, while none is forecast."""
    model = scouting.model_of(field)
    if not (
        model and model.protects and field["advice"] in ("scout", "no_advice", "sprayed", "watch")
    ):
        return ""
    return phrase("follow.programme" if pd.notna(field["ahead"]) else "follow.no_forecast")


def _by_chance(field: Row) -> list[Text]:
    advice, parts = field["advice"], []
    if pd.notna(field["last_spray"]):
        key = "sprayed" if advice == "sprayed" else "sprayed_outside"
        parts.append(phrase(f"field.{key}", date=facts.day(field["last_spray"])))
    if pd.notna(field["spray_from"]):
        basis = "seen" if field["flowering_basis"] == "seen" else "estimated"
        parts.append(what_next({**field, "flowering_since": field["spray_from"]}))
        if advice == "spray" and field.get("best_day_weather") == "dry":
            parts.append(phrase("field.best_day", date=facts.day(field["best_day"])))
        parts.append(phrase(f"field.{basis}", date=facts.day(field["spray_from"])))
    if pd.notna(field["probability"]):
        key = "chance_unsprayed" if advice == "sprayed" else "chance"
        parts.append(phrase(f"field.{key}", chance=facts.chance(field["probability"])))
    parts.append(effect_of_doubt(field))
    if advice != "wait" and (gain := facts.gain(field["net_return_kg_ha"])):
        parts.append(phrase("field.gain", gain=gain))
    return parts


def _by_index(field: Row, model: IndexModel) -> list[Text]:
    advice = field["advice"]
    parts = [scouting.reason(field) if field.get("reason") != FOUND_HERE else ""]
    if pd.notna(weather := field.get("best_day_weather")):
        key = "field.best_day" if weather == "dry" else "follow.least_bad_day"
        parts.append(phrase(key, date=facts.day(field["best_day"])))
    if advice == "wait" and pd.notna(field.get("followed_from")):
        parts.append(phrase("follow.starts", date=facts.day(field["followed_from"])))
    if advice == "window_closed":
        parts.append(phrase("follow.ended"))
    if advice not in ("wait", "window_closed"):
        parts += _figures_of(field, model) + _what_counted(field, model)
    return [*parts, effect_of_doubt(field), keep_protected(field)]


def _figures_of(field: Row, model: IndexModel) -> list[Text]:
    parts = []
    if pd.notna(field[model.output]):
        parts.append(
            facts.labelled(facts.words(model.measure), scouting.reading(field, model.output))
        )
    if (timing := model.timing) and pd.notna(hours := field[timing.output]):
        parts.append(
            facts.labelled(facts.words(timing.measure), facts.figure(hours, timing.output))
        )
    if coming := scouting.ahead(field, model):
        parts.append(phrase("follow.ahead", value=coming, date=facts.day(field["ahead_until"])))
    return parts


def _what_counted(field: Row, model: IndexModel) -> list[Text]:
    """What the model took the field to be."""
    parts = []
    if pd.notna(field.get(IRRIGATED)):
        parts.append(phrase("follow.irrigated_field" if field[IRRIGATED] else "follow.dry_field"))
    if RESISTANCE in model.traits and pd.notna(field["risk"]):
        parts.append(phrase("follow.own_variety", variety=field["variety"]))
    if pd.notna(until := field["covered_until"]):
        parts.append(
            phrase("follow.covered", date=facts.day(field[LAST_SPRAY]), until=facts.day(until))
        )
    elif pd.notna(field.get(LAST_SPRAY)):
        parts.append(phrase("follow.sprayed", date=facts.day(field[LAST_SPRAY])))
    elif model.protects:
        parts.append(phrase("follow.no_spray"))
    return parts
