"""An archived bulletin as its readers see it, and whether it tells them anything new."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from reports.archive.revisions import Revision
from reports.bulletin.wording import Wording

Reason = Literal["daily", "rise", "gap", "correction", "comment"]

_URGENCY = {"scout": 1, "prepare": 1, "spray": 2}

_RISK = {"moderate": 1, "high": 2}

_NO_SPRAYING = ("wait", "window_closed", "no_crop")


class Advice(NamedTuple):
    """What a grower acts on. ``risk`` is empty where the forecast has no class."""

    action: str
    risk: str
    fields: str = ""  # the dates on which they began to flower
    window: str = ""


@dataclass(frozen=True)
class ArchivedBulletin:
    """Wherever districts are asked for, none means all."""

    revision: Revision

    @cached_property
    def text(self) -> dict[str, Any]:
        return dict(json.loads(self.file("bulletin.json")))

    @cached_property
    def districts(self) -> list[str]:
        return list(dict.fromkeys(district for _, district in self._advice))

    @cached_property
    def say(self) -> Wording:
        return Wording(self.text["language"])

    @property
    def drawn(self) -> bool:
        """Whether it has a PDF and maps."""
        return self.revision.bulletin.suffix == ".pdf"

    def file(self, name: str) -> bytes:
        return (self.revision.folder / name).read_bytes()

    def advice(self, districts: Collection[str] = ()) -> dict[tuple[str, str], Advice]:
        """By disease and district."""
        return {
            key: own for key, own in self._advice.items() if not districts or key[1] in districts
        }

    def rows(self, disease: dict[str, Any], districts: Collection[str]) -> list[dict[str, Any]]:
        """A disease's table, most urgent first."""
        return [row for row in disease["districts"] if not districts or row["name"] in districts]

    def figures(self, districts: Collection[str]) -> dict[tuple[str, str], Any]:
        """Everything printed of these districts, in no order."""
        return {
            (disease["key"], row["name"]): row
            for disease in self.text["diseases"]
            for row in self.rows(disease, districts)
        }

    @cached_property
    def _advice(self) -> dict[tuple[str, str], Advice]:
        printed = self.figures(())
        table = self.revision.read("districts")[["disease", "district", "advice", "advice_risk"]]
        table = table.fillna({"advice": "no_crop", "advice_risk": ""})
        advice = {}
        for disease, district, action, risk in table.itertuples(index=False):
            row = printed[disease, district]
            advice[disease, district] = Advice(action, risk, row["since"], row["window"])
        return advice


_NOTHING = Advice("wait", "")


def change(
    sent: ArchivedBulletin, new: ArchivedBulletin, districts: Collection[str], *, figures: bool
) -> Reason | None:
    """Why someone who has the day's bulletin needs another. ``figures`` counts any number."""
    if sent.advice(districts) != new.advice(districts):
        return "correction"
    if figures and sent.figures(districts) != new.figures(districts):
        return "correction"
    if sent.text["comment"] != new.text["comment"]:
        return "comment" if new.text["comment"] else "correction"
    return None


def rise(
    before: ArchivedBulletin | None, new: ArchivedBulletin, districts: Collection[str]
) -> Reason | None:
    """Why someone who wants only rises needs this bulletin.

    They take silence for safety, so the loss of advice is news too.
    """
    earlier = before.advice(districts) if before else {}
    pairs = [(earlier.get(key, _NOTHING), now) for key, now in new.advice(districts).items()]
    if any(_urgency(now) > _urgency(was) or _risk(now) > _risk(was) for was, now in pairs):
        return "rise"
    if any(now.action == "no_advice" != was.action for was, now in pairs):
        return "gap"
    return None


def _urgency(advice: Advice) -> int:
    return _URGENCY.get(advice.action, 0)


def _risk(advice: Advice) -> int:
    """Risk counts only while a spray can help."""
    return 0 if advice.action in _NO_SPRAYING else _RISK.get(advice.risk, 0)
