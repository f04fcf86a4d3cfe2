"""What to do today in a reader's fields: a line for each, and the few remarks that bear on them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Any

import pandas as pd

from forecast.advice.decisions import ADVICE
from reports.bulletin import scouting
from reports.bulletin.archived import Told, short_name
from reports.bulletin.fields import Row, canopy_sentence, effect_of_doubt, is_faulty, keep_protected
from reports.bulletin.tables import advice_chip
from reports.languages import facts
from reports.languages.facts import Text, phrase

MOST_FIELDS = 30
"""That a message spells out. The attached table has them all."""

_RESTING = ("wait", "window_closed")
_MAY_SPRAY = ("spray", "decide_later", "prepare")
_FIRST_TO_CHECK = 3


@dataclass(frozen=True)
class Plan:
    """From a reader's rows of ``field_risk`` on some day, and what the bulletin ``told`` of each
    disease, by its key."""

    fields: pd.DataFrame
    told: Mapping[str, Told]
    today: date

    @cached_property
    def rows(self) -> pd.DataFrame:
        """Those worth a word, the most urgent first. Of two sprays, the one due first leads.

        A disease that the stations cannot support is named once, in the remarks. It stays only for
        a field that has no other disease in season.
        """
        fields = self.fields
        in_season = ~self._unsupported & ~fields["advice"].isin(_RESTING)
        fields = fields[
            ~(self._unsupported & in_season.groupby(fields["field_id"]).transform("any"))
        ]
        due = pd.to_datetime(fields["spray_until"]).where(fields["advice"] == "spray")
        keys = pd.DataFrame({"urgency": fields["advice"].map(ADVICE.index), "due": due})
        return fields.loc[keys.sort_values(list(keys), kind="stable").index]

    @cached_property
    def by_field(self) -> list[list[Row]]:
        """The rows of each field that the message lists."""
        found: dict[str, list[Row]] = {}
        for row in self.rows.to_dict("records"):
            found.setdefault(row["field_id"], []).append(row)
        return list(found.values())[:MOST_FIELDS]

    def lines(self) -> list[dict[str, Any]]:
        """Each field's ``name``, its next ``step`` with that ``advice``'s colours, and ``why``.

        With several diseases it says which ``disease`` that is for, and ends with the others.
        """
        lines = []
        for first, *others in self.by_field:
            advice = scouting.as_shown(first["advice"], first["disease"])
            # A season is over, and an entry is faulty, for all of a field's diseases.
            named = len(self.told) > 1 and advice != "season_over" and not is_faulty(first)
            disease = self._name(first["disease"]) if named else ""
            why = facts.labelled(disease, _reason(first)) if disease else _reason(first)
            lines.append(
                {
                    "name": first["field"],
                    "advice": advice_chip(advice),
                    "disease": disease,
                    "step": facts.sentences([self._step(first)]),
                    "why": facts.sentences([why, *self._other_diseases(others)]),
                }
            )
        return lines

    def remarks(self) -> list[Text]:
        """What must be known before acting. Each is said once, with the fields that it concerns."""
        alike: dict[str, tuple[Text, dict[str, None]]] = {}
        for rows in self.by_field:
            for remark in filter(None, (each for row in rows for each in _remarks(row))):
                alike.setdefault(repr(remark), (remark, {}))[1][rows[0]["field"]] = None
        everyone = self.fields["field_id"].nunique()
        remarks = [
            facts.labelled(facts.names(list(names), MOST_FIELDS), remark)
            if len(names) < everyone
            else remark
            for remark, names in alike.values()
        ]
        return [*remarks, *self._cautions(), *self._before_harvest()]

    def _step(self, row: Row) -> Text:
        """What to do, and by when."""
        advice, first, last = row["advice"], row["spray_from"], row["spray_until"]
        by_chance = scouting.model_of(row) is None
        if advice == "spray":
            step = self._spray(row)
            unseen = by_chance and row["flowering_basis"] != "seen"
            return phrase("step.if_in_flower", step=step) if unseen else step
        if advice == "decide_later":
            return phrase("step.decide", date=facts.day(row["decide_on"]), last=facts.day(last))
        if advice == "prepare" and by_chance:
            return phrase("step.prepare", dates=facts.span(first, last))
        if advice == "prepare":
            return phrase("step.prepare_by", last=facts.day(last))
        if advice == "no_advice" and pd.notna(last) and first <= self.today <= last:
            return phrase("step.no_advice", last=facts.day(last))
        if advice == "window_closed" and by_chance and pd.notna(last):
            return phrase("step.too_late", last=facts.day(last))
        if advice == "sprayed":
            return phrase("step.sprayed", date=facts.day(row["last_spray"]))
        return phrase(f"advice.{scouting.as_shown(advice, row['disease'])}")

    def _spray(self, row: Row) -> Text:
        last, best = row["spray_until"], row["best_day"]
        if last == self.today:
            return phrase("step.spray_last_day")
        if best == self.today:
            return phrase("step.spray_today", last=facts.day(last))
        if best == last:
            return phrase("step.spray_on_last_day", last=facts.day(last))
        if pd.isna(best):
            return phrase("step.spray", last=facts.day(last))
        return phrase("step.spray_best", last=facts.day(last), best=facts.day(best))

    def _other_diseases(self, rows: Sequence[Row]) -> list[Text]:
        """Those of a field that have an answer of their own. Any with the same step share it."""
        alike: dict[str, tuple[Text, list[Text]]] = {}
        for row in rows:
            if row["advice"] not in (*_RESTING, "watch") and not is_faulty(row):
                step = self._step(row)
                alike.setdefault(repr(step), (step, []))[1].append(self._name(row["disease"]))
        return [facts.labelled(facts.names(names), step) for step, names in alike.values()]

    def _cautions(self) -> Iterator[Text]:
        """What goes with an answer, whichever field has it."""
        given = self.rows[["disease", "advice"]].replace(dict.fromkeys(_MAY_SPRAY, "spray"))
        for disease, advice in given.drop_duplicates().itertuples(index=False):
            if caution := self.told[disease].get("cautions", {}).get(advice):
                yield caution
        if any(rows[0]["advice"] == "watch" for rows in self.by_field):
            yield phrase("remark.watch")
        if len(silent := self.fields["disease"][self._unsupported].unique()):
            yield phrase("remark.unsupported", names=facts.names([*map(self._name, silent)]))

    def _before_harvest(self) -> Iterator[Text]:
        for _, rows in self.rows.dropna(subset="harvest_rank").groupby("disease"):
            if len(rows) > 1:
                first = rows.nsmallest(_FIRST_TO_CHECK, "harvest_rank")["field"]
                yield phrase("remark.harvest", names=facts.joined(first, "comma"))

    @property
    def _unsupported(self) -> pd.Series:
        keys = [key for key, told in self.told.items() if told.get("unsupported")]
        return self.fields["disease"].isin(keys) & (self.fields["advice"] == "no_advice")

    def _name(self, disease: str) -> Text:
        return short_name(self.told[disease])


def _reason(row: Row) -> Text:
    """Why, in a few words."""
    advice = row["advice"]
    if is_faulty(row):
        return phrase("reason.faulty")
    if advice == "no_advice":
        return phrase("reason.unknown")
    if scouting.model_of(row):
        return _reason_by_index(row)
    if advice == "wait":
        day = row["spray_from"]
        return (
            phrase("reason.flowering", date=facts.day(day))
            if pd.notna(day)
            else phrase("reason.early")
        )
    if advice == "sprayed":
        return phrase("reason.in_time")
    if pd.isna(row["probability"]) or (advice == "spray" and row["rests_on"] == "base_rate"):
        return phrase("reason.closed" if advice == "window_closed" else "reason.usual")
    key = {"no_spray_needed": "too_low", "decide_later": "near"}.get(advice, "chance")
    key = "outlook" if row["status"] == "outlook" else key
    return phrase(f"reason.{key}", chance=facts.chance(row["probability"]))


def _reason_by_index(row: Row) -> Text:
    advice = row["advice"]
    if advice in ("spray", "prepare"):
        return phrase("reason.infection", date=facts.day(row["infection_on"]))
    if advice == "scout":
        return phrase(f"why.{row['reason'].split(',')[0]}")
    if advice == "sprayed":
        return phrase("reason.covered", date=facts.day(row["covered_until"]))
    if advice == "wait" and pd.notna(row["followed_from"]):
        return phrase("reason.at_risk", date=facts.day(row["followed_from"]))
    return phrase({"wait": "reason.early", "watch": "reason.quiet"}.get(advice, "reason.over"))


def _remarks(row: Row) -> list[Text]:
    """Whole sentences. Some are empty."""
    advice, parts = row["advice"], []
    if pd.notna(row["found_on"]):
        parts.append(phrase("field.found", date=facts.day(row["found_on"])))
    if pd.notna(row["note"]):
        parts.append(phrase("field.faulty" if is_faulty(row) else "field.doubtful"))
    if advice == "spray" and row["best_day_weather"] in ("wet", "windy"):
        parts.append(phrase("remark.no_fit_day"))
    if scouting.model_of(row) is None:
        if pd.notna(row["last_spray"]) and advice != "sprayed":
            parts.append(phrase("field.sprayed_outside", date=facts.day(row["last_spray"])))
        if pd.notna(row["spray_from"]) and row["flowering_basis"] != "seen" and advice != "wait":
            parts.append(phrase("remark.estimated"))
    parts += [] if is_faulty(row) else [effect_of_doubt(row), keep_protected(row)]
    return [*(facts.sentences([part]) for part in parts), canopy_sentence(row)]
