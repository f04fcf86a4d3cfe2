"""An archived bulletin as one reader sees it, and whether it tells them anything new."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property
from typing import Any, Literal, NamedTuple

import pandas as pd

from reports.archive.revisions import Revision
from reports.bulletin.archived import translated
from reports.languages.wording import Wording

Reason = Literal["daily", "rise", "gap", "decided", "turned", "correction", "comment"]

_URGENCY = {"scout": 1, "prepare": 1, "decide_later": 1, "spray": 2}
_RISK = {"moderate": 1, "high": 2}
_ANSWERS = ("spray", "no_spray_needed")
_OPEN = (*_ANSWERS, "decide_later", "no_advice")
_NO_SPRAYING = ("wait", "window_closed", "sprayed", "no_crop")


@dataclass(frozen=True)
class Interests:
    """The districts that a reader follows, and their own fields' ids. No districts means all,
    unless they follow ``only_fields``."""

    districts: frozenset[str] = frozenset()
    fields: frozenset[str] = frozenset()
    only_fields: bool = False

    def follows(self, district: str) -> bool:
        return not self.only_fields and (not self.districts or district in self.districts)

    def as_text(self) -> str:
        """For the ledger."""
        lists = {"districts": sorted(self.districts), "fields": sorted(self.fields)}
        return json.dumps(lists | {"only_fields": True} if self.only_fields else lists)

    @classmethod
    def from_text(cls, text: str) -> "Interests":
        """From the ledger."""
        kept = json.loads(text)
        districts, fields = (frozenset(kept.get(name, ())) for name in ("districts", "fields"))
        return cls(districts, fields, "only_fields" in kept)


class Advice(NamedTuple):
    """What a grower acts on. ``risk`` is empty where the forecast has no class."""

    action: str
    risk: str
    dates: tuple[str, ...] = ()  # of flowering, and of the spray or the decision


Topic = tuple[str, Literal["district", "field"], str]
"""A disease, and a district by name or a field by its present id."""


def names_for_one_reader(rows: pd.DataFrame) -> pd.Series:
    """Each field's ``name``; but where one reader has namesakes, their distinct ``field``."""
    distinct = rows.drop_duplicates("field_id")["name"].str.casefold()
    has_namesake = rows["name"].str.casefold().isin(distinct[distinct.duplicated()])
    return rows["name"].mask(has_namesake, rows["field"])


@dataclass(frozen=True)
class ArchivedBulletin:
    """``identify`` gives the ``field_id`` and ``name`` that some archived fields have today."""

    revision: Revision
    identify: Callable[[pd.DataFrame], pd.DataFrame] | None = field(default=None, compare=False)
    _translations: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)

    @cached_property
    def text(self) -> dict[str, Any]:
        return self.revision.words()

    @cached_property
    def districts(self) -> list[str]:
        return list(dict.fromkeys(district for _, district in self._printed))

    @cached_property
    def fields(self) -> pd.DataFrame:
        """Every reader's rows of ``field_risk``, most urgent first.

        ``key`` is what a ledger then knew each by: its id or, before there were ids, its name.
        """
        rows = self.revision.read("fields")
        rows = rows.assign(key=rows["field_id"].fillna(rows["field"]), name=rows["field"])
        return rows.assign(**self.identify(rows)) if self.identify and len(rows) else rows

    @cached_property
    def cases(self) -> pd.DataFrame:
        return self.revision.read("cases")

    @cached_property
    def spray_windows(self) -> dict[str, timedelta]:
        """By disease, the time from a field's first day to spray to its last."""
        rows = self.revision.read("districts").dropna(subset=["spray_from", "spray_until"])
        return {row.disease: row.spray_until - row.spray_from for row in rows.itertuples()}

    def wording(self, says: Mapping[str, Wording], language: str | None = None) -> Wording:
        """Of some ``says``: a reader's ``language`` if it can be had in that, else its own."""
        if language and language in says and self.text_in(says[language])["language"] == language:
            return says[language]
        return says.get(self.text["language"], says["en"])

    def text_in(self, say: Wording) -> dict[str, Any]:
        """Its content in a reader's language or, where that cannot be had, as it was issued."""
        if say.language not in self._translations:
            as_issued = say.language == self.text["language"]
            self._translations[say.language] = None if as_issued else translated(self.revision, say)
        return self._translations[say.language] or self.text

    @property
    def drawn(self) -> bool:
        """Whether it has a PDF."""
        return self.revision.bulletin.suffix == ".pdf"

    def advice(self, interests: Interests) -> dict[Topic, Advice]:
        """All that it advises one reader."""
        by_district = self._by_district.items()
        advice = {topic: each for topic, each in by_district if interests.follows(topic[2])}
        for key in interests.fields:
            advice |= self._by_field.get(key, {})
        return advice

    def as_followed_then(self, interests: Interests) -> Interests:
        """Some ``interests`` that the ledger kept with this bulletin, with their present ids."""
        present = frozenset(self._present_ids.get(key, "") for key in interests.fields)
        return replace(interests, fields=present - {""})

    @cached_property
    def _present_ids(self) -> dict[str, str]:
        ids = self.fields["field_id"]
        return dict(zip(ids, ids, strict=True)) | dict(zip(self.fields["key"], ids, strict=True))

    def figures(self, interests: Interests) -> dict[tuple[str, str], Any]:
        """Everything printed of the districts that a reader follows, in no order."""
        return {key: row for key, row in self._printed.items() if interests.follows(key[1])}

    @cached_property
    def _printed(self) -> dict[tuple[str, str], Any]:
        return {
            (disease["key"], row["name"]): row
            for disease in self.text["diseases"]
            for row in disease["districts"]
        }

    @cached_property
    def _by_district(self) -> dict[Topic, Advice]:
        table = self.revision.read("districts")[["disease", "district", "advice", "advice_risk"]]
        table = table.fillna({"advice": "no_crop", "advice_risk": ""})
        advice: dict[Topic, Advice] = {}
        for disease, district, action, risk in table.itertuples(index=False):
            row = self._printed[disease, district]
            dates = row["since"], row["window"], row.get("others", "")
            advice[disease, "district", district] = Advice(action, risk, dates)
        return advice

    @cached_property
    def _by_field(self) -> dict[str, dict[Topic, Advice]]:
        advice: dict[str, dict[Topic, Advice]] = {}
        for row in self.fields.fillna({"risk": ""}).itertuples():
            field_advice = Advice(row.advice, row.risk, (str(row.spray_from), str(row.spray_until)))
            topic: Topic = row.disease, "field", row.field_id
            advice.setdefault(row.field_id, {})[topic] = field_advice
        return advice


def change(
    sent: ArchivedBulletin, new: ArchivedBulletin, interests: Interests, *, figures: bool
) -> Reason | None:
    """Why someone who has the day's bulletin needs another. ``figures`` counts any number."""
    if sent.advice(interests) != new.advice(interests):
        return "correction"
    if figures and sent.figures(interests) != new.figures(interests):
        return "correction"
    if sent.text["comment"] != new.text["comment"]:
        return "comment" if new.text["comment"] else "correction"
    return None


class Turn(NamedTuple):
    """A field's id or a district's name, what its advice ``was`` in the last message, and what it
    is ``now``."""

    name: str
    was: str
    now: str


def turns(
    known: dict[Topic, Advice], new: dict[Topic, Advice], interests: Interests
) -> tuple[Turn, ...]:
    """The ``known`` answers that the ``new`` advice takes back, among a reader's ``interests``.

    A window that closes is no turn.
    """
    named = {"field": interests.fields, "district": interests.districts}
    return tuple(
        Turn(topic[2], was.action, new[topic].action)
        for topic, was in known.items()
        if topic in new and topic[2] in named[topic[1]] and was.action in _ANSWERS
        if new[topic].action != was.action and new[topic].action in _OPEN
    )


def rise(known: dict[Topic, Advice], new: dict[Topic, Advice]) -> Reason | None:
    """Why someone who wants only rises, and has been told the ``known`` advice, needs the new.

    They take silence for safety, so the loss of advice is news too, as is an awaited decision.
    """
    pairs = [(known.get(topic, Advice("wait", "")), now) for topic, now in new.items()]
    if any(_urgency(now) > _urgency(was) or _risk(now) > _risk(was) for was, now in pairs):
        return "rise"
    if any(now.action == "no_advice" != was.action for was, now in pairs):
        return "gap"
    if any((was.action, now.action) == ("decide_later", "no_spray_needed") for was, now in pairs):
        return "decided"
    return None


def _urgency(advice: Advice) -> int:
    return _URGENCY.get(advice.action, 0)


def _risk(advice: Advice) -> int:
    """Risk counts only while a spray can help."""
    return 0 if advice.action in _NO_SPRAYING else _RISK.get(advice.risk, 0)
