"""A message's part on the districts that its reader follows, or on the whole region."""

from collections.abc import Collection
from typing import Any

import pandas as pd

from forecast.fields import resistance_score
from forecast.region.district_advice import IN_WINDOW
from reports.bulletin.advice import decision, grouped_advice
from reports.bulletin.archived import Told, short_name
from reports.bulletin.tables import advice_chip, last_day
from reports.languages import facts
from reports.languages.facts import Text, phrase
from reports.languages.wording import Wording
from reports.mail.news import ArchivedBulletin

MOST_NAMES = 30
"""Of the districts in one line of the whole region's advice. The PDF has them all."""

_MOST_LISTED = 12  # districts, before those with the same advice share a line


def section(
    bulletin: ArchivedBulletin, told: Told, followed: Collection[str], say: Wording
) -> dict[str, Any]:
    """What the templates show of one disease: a card for each of a few ``followed`` districts, or
    else lines that group the districts by their advice."""
    rows = [row for row in told["districts"] if not followed or row["name"] in followed]
    cards, lines = [], []
    if followed and len(rows) <= _MOST_LISTED:
        cards = [_card(bulletin, told, row) for row in rows]
    else:
        lines = grouped_advice(
            rows, say, MOST_NAMES if bulletin.drawn and not followed else len(rows)
        )
    if len(lines) == 1 and told.get("scouting") and not followed:  # the headline says it all
        lines = []
    news = [told.get("harvest"), told.get("finds"), "" if followed else told["changes"]]
    warnings = told["warnings" if "warnings" in told else "notes"]
    return {
        **{key: told[key] for key in ("key", "name", "headline")},
        "short_name": short_name(told),
        "rows": rows,
        "variety": told.get("variety"),
        "fill": rows[0]["advice"] if followed else told["fill"],
        "cards": cards,
        "lines": lines,
        "notes": [note for note in (*news, *warnings) if note and note != say("change.first")],
    }


def region_in_brief(told: Told) -> Text:
    """A disease's most urgent advice, and how many districts have it."""
    rows = [row for row in told["districts"] if not row["bare"]] or told["districts"]
    advice = rows[0]["advice"]["text"]
    count = sum(row["advice"]["text"] == advice for row in rows)
    where = phrase("mail.in_some", advice=advice, count=count, total=len(rows))
    return facts.sentences([facts.labelled(short_name(told), where)])


def _card(bulletin: ArchivedBulletin, told: Told, row: dict[str, Any]) -> dict[str, Any]:
    table = _by_variety_and_date(bulletin, told["key"], row["name"])
    details = _details(row | {"others": ""} if table else row, told)  # the table has the others
    return {"name": row["name"], "advice": row["advice"], "details": details, "table": table}


def _details(row: dict[str, Any], told: Told) -> Text:
    figures = [phrase("field.chance", chance=row["chance"])]
    if told.get("scouting", told["output"] == "index"):
        figures = [
            facts.labelled(str(told.get("measure", "")) or phrase("table.index"), row["chance"])
        ]
    figures += [phrase("field.gain", gain=row["gain"])] if row.get("gain") else []
    return facts.joined([decision(row), facts.sentences(figures) if row["chance"] else ""])


def _by_variety_and_date(
    bulletin: ArchivedBulletin, disease: str, district: str
) -> dict[str, Any] | None:
    """A district's table: its ``heads``, and ``rows`` for each day of flowering that can still be
    sprayed. Each row has its ``days``, and a cell of ``answers`` for each variety class."""
    cases, window = bulletin.cases, bulletin.spray_windows.get(disease)
    cases = cases[(cases["district"] == district) & (cases["disease"] == disease)]
    cases = cases[(cases["fields"] == IN_WINDOW) & (cases["status"] != "no_crop")]
    if cases.empty or window is None:
        return None
    varieties, today = (
        sorted(set(cases["variety"]), key=resistance_score),
        bulletin.revision.issue_date,
    )
    answers = cases.set_index(["flowering", "variety"]).to_dict("index")
    return {
        "heads": [
            phrase("table.flowering"),
            phrase("table.last_day"),
            *map(facts.variety, varieties),
        ],
        "rows": [
            {
                "days": [facts.day(day), last_day(day + window, today)],
                "answers": [_answer(answers[day, variety]) for variety in varieties],
            }
            for day in sorted(set(cases["flowering"]))
        ],
    }


def _answer(case: dict[str, Any]) -> dict[str, Text]:
    cell = advice_chip(case["advice"])
    if case["advice"] == "decide_later":
        cell["text"] = phrase("table.decide_on", dates=facts.day(case["decide_on"]))
    if pd.notna(case["probability"]):
        cell["text"] = phrase(
            "line.aside", text=cell["text"], aside=facts.chance(case["probability"])
        )
    return cell
