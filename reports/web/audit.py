"""The audit in words: totals for the track record and a reader's page, and each field's season."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from forecast.learning.scores import FEWEST_SEASONS, Estimate
from forecast.training.audit import Totals, by_season
from reports.bulletin.scouting import as_shown
from reports.languages import facts
from reports.languages.facts import Text, phrase
from reports.languages.wording import Wording

_COUNTS = ("told_to_spray", "told_not_to", "sprays_saved", "rated", "epidemics", "epidemics_missed")

Audit = list[tuple[str, str, int | None, Totals]]
"""From ``by_season``. It names no field."""


def totals_of(record: pd.DataFrame) -> Audit:
    """All seasons together come first, and then the newest."""
    return sorted(
        by_season(record), key=lambda each: (each[0], each[1] != "issued", -(each[2] or 9999))
    )


def worded_totals(audit: Audit, names: Mapping[str, str], say: Wording) -> list[dict[str, Any]]:
    """A heading and some figures for each disease, kind and season. ``names`` are the diseases'."""
    cards: list[dict[str, Any]] = []
    for disease, kind, season, totals in audit:
        figures = {name: say.word(facts.number(getattr(totals, name), 0)) for name in _COUNTS}
        for name, form in (
            ("wrong_nos", facts.percent),
            ("against_always", _signed),
            ("against_never", _signed),
        ):
            if estimate := getattr(totals, name):
                figures[name] = with_interval(estimate, form, say)
        title = [
            names.get(disease, disease),
            str(season or say("web.audit.all_seasons", count=totals.seasons)),
        ]
        title += [say("web.scores.hindcast")] * (kind == "hindcast")
        first = not cards or cards[-1]["of"] != (disease, kind)
        unsure = first and bool(totals.against_never) and totals.seasons < FEWEST_SEASONS
        cards.append(
            {
                "title": " · ".join(title),
                "figures": figures,
                "unsure": unsure,
                "of": (disease, kind),
            }
        )
    return cards


def _signed(value: float) -> Text:
    return facts.number(value, 0, signed=round(value) != 0)


def with_interval(estimate: Estimate | None, form: Callable[[float], Text], say: Wording) -> str:
    """A figure in a ``form`` such as ``facts.percent``, and its interval if it has one."""
    if estimate is None:
        return "–"
    if pd.isna(estimate.low):
        return say.word(form(estimate.value))
    value, low, high = map(form, estimate)
    return say("web.scores.interval", value=value, low=low, high=high)


def season_sentences(row: Mapping[str, Any], disease: Text) -> Text:
    """One row of ``advice_record``: the advice, the action and the outcome."""
    advice = phrase(f"advice.{as_shown(row['advice'], row['disease'])}")
    parts = [phrase("web.audit.told", season=str(row["season"]), disease=disease, advice=advice)]
    parts.append(phrase("web.audit.sprayed" if row["sprayed"] else "web.audit.unsprayed"))
    if pd.isna(row["epidemic"]):
        unrated = phrase("web.audit.unrated") if pd.isna(row["rating"]) else ""
        return facts.sentences([*parts, unrated])
    outcomes = ("would_not_have", "would_have") if row["sprayed"] else ("no_epidemic", "epidemic")
    parts.append(phrase(f"web.audit.{outcomes[bool(row['epidemic'])]}"))
    if pd.notna(row["net_return_kg_ha"]):
        advised, always = (
            phrase("table.kg_ha", value=_signed(row[name]))
            for name in ("net_return_kg_ha", "always_return_kg_ha")
        )
        parts.append(phrase("web.audit.worth", advised=advised, always=always))
    return facts.sentences(parts)
