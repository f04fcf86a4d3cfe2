"""A reader's private page: today's advice for their own fields, each one's diary, and its audit.

It is one file with plain forms, so it needs one request and works without its script.
"""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cache
from importlib.resources import files
from typing import Any

import pandas as pd
from markupsafe import Markup

from forecast.fields import VARIETY_CLASSES
from reports import palette
from reports.bulletin.fields import field_sentences
from reports.bulletin.scouting import as_shown
from reports.languages import facts
from reports.languages.facts import Text
from reports.languages.wording import Wording, Wordings
from reports.web.audit import season_sentences, totals_of, worded_totals
from reports.web.canopy import canopy_chart
from reports.web.pages import templates

PREVIOUS_CROPS = ("maize", "other", "broadleaf")
"""Those that the page offers."""

_NEWEST_ENTRIES = 20  # of a field, that are shown

Row = Mapping[str, Any]


@dataclass(frozen=True)
class OwnField:
    """One field, with the keys of its crop's ``diseases``; its ``rows`` of ``field_risk``, most
    urgent first; its ``entries``, of which the reader may undo those marked ``own``; and its
    ``views`` from ``field_canopy``, oldest first."""

    id: str
    name: str
    diseases: Sequence[str]
    rows: Sequence[Row]
    entries: Sequence[Row]
    views: Sequence[Row] = ()


@dataclass(frozen=True)
class PrivatePage:
    """All that one reader sees.

    Attributes
    ----------
    names
        Each disease's, by key.
    notes
        By disease, what must be read beside "spray", or beside "no spray needed".
    record
        The rows of ``advice_record`` for all their fields.
    number, last
        This is page ``number`` of their fields, from 0, and maybe the ``last``.
    """

    region: str
    synthetic: bool
    today: date
    stopped: bool
    names: Mapping[str, Text]
    fields: Sequence[OwnField]
    record: pd.DataFrame
    notes: Mapping[tuple[str, str], Text] = field(default_factory=dict)
    number: int = 0
    last: bool = True

    def html(self, say: Wording, others: Wordings, news: str = "") -> str:
        """The reader can change to the ``others``. ``news`` is what the last tap did."""
        seasons = self.record[self.record["field_id"].isin([each.id for each in self.fields])]
        past = seasons.sort_values("season", ascending=False).to_dict("records")
        given = {(row["disease"], row["advice"]) for each in self.fields for row in each.rows}
        return _render(
            say,
            page=self,
            names=say.all_of(self.names),
            news=news,
            languages={code: each.name for code, each in others.items()},
            cards=[self._card(each, past, say) for each in self.fields],
            notes=[say.word(note) for key, note in self.notes.items() if key in given],
            audit=worded_totals(totals_of(self.record), say.all_of(self.names), say)
            if len(self.record)
            else [],
            varieties={code: say.word(facts.variety(code)) for code in VARIETY_CLASSES},
            previous_crops=PREVIOUS_CROPS,
        )

    def _card(self, own: OwnField, past: Sequence[Row], say: Wording) -> dict[str, Any]:
        return {
            "field": own,
            "flowered": any(row["flowering_basis"] == "seen" for row in own.rows),
            "advice": [
                (
                    row["disease"],
                    as_shown(row["advice"], row["disease"]),
                    say.word(field_sentences(row)),
                )
                for row in own.rows
            ],
            "canopy": canopy_chart(own.views, self.today, say),
            "entries": [
                (self._entry(entry, say), entry["entry"] if entry["own"] else None)
                for entry in own.entries[: -_NEWEST_ENTRIES - 1 : -1]
            ],
            "seasons": [
                say.word(season_sentences(row, self.names.get(row["disease"], row["disease"])))
                for row in past
                if row["field_id"] == own.id and row["advice"] != "wait"
            ],
        }

    def _entry(self, entry: Row, say: Wording) -> str:
        event, text = entry["event"], entry["text"]
        if (key := f"web.my.event.{event}") in say.phrases:
            what = say(key)
        else:
            what = say("web.my.event.stage", stage=event.upper())
        if pd.notna(text):
            text = say(f"web.my.previous_crop.{text}") if text in PREVIOUS_CROPS else text
            what = say("line.labelled", label=what, text=text)
        elif pd.notna(entry["value"]):
            what = say("line.labelled", label=what, text=facts.number(entry["value"]))
        parts = [say.day(entry["date"], year=entry["date"].year != self.today.year), what]
        return " · ".join(filter(None, [*parts, say.word(self.names.get(entry["disease"], ""))]))


def refusal(say: Wording, message: str) -> str:
    """A page that says only this."""
    return _render(say, page=None, news=message)


def content_policy() -> str:
    """The page may run its own style and script, and talk to its own address alone."""
    style, script = (
        base64.b64encode(hashlib.sha256(text.encode()).digest()).decode() for text in _own_parts()
    )
    return (
        f"default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; "
        "img-src data:; connect-src 'self'; form-action 'self'; base-uri 'none'; "
        "frame-ancestors 'none'"
    )


def _render(say: Wording, **content: Any) -> str:
    style, script = map(Markup, _own_parts())
    template = templates().get_template("private.html")
    return template.render(content, say=say, style=style, script=script)


@cache
def _own_parts() -> tuple[str, str]:
    """The style and the script."""
    names = "static/style.css", "templates/private.css", "templates/private.js"
    shared, own, script = ((files(__package__) / name).read_text("utf-8") for name in names)
    fills = (
        f'[data-advice="{key}"] {{ color: {fill.ink}; background: {fill.colour}; }}\n'
        for key, fill in palette.ADVICE.items()
    )
    return "".join([shared, own, *fills]), script
