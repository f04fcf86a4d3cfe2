"""Whether an edition tells a reader anything that they have not been told."""

from collections.abc import Collection
from typing import Literal

from reports.mail.edition import Advice, Edition

Reason = Literal["daily", "rise", "gap", "correction", "comment"]

_URGENCY = {"scout": 1, "prepare": 1, "spray": 2}
_RISK = {"moderate": 1, "high": 2}
_NO_SPRAYING = ("wait", "window_closed", "no_crop")
_NOTHING = Advice("wait", "")


def change(
    sent: Edition, new: Edition, districts: Collection[str], *, figures: bool
) -> Reason | None:
    """Why someone who has the day's bulletin needs another. ``figures`` counts any number."""
    if sent.advice(districts) != new.advice(districts):
        return "correction"
    if figures and sent.figures(districts) != new.figures(districts):
        return "correction"
    if sent.text["comment"] != new.text["comment"]:
        return "comment" if new.text["comment"] else "correction"
    return None


def rise(before: Edition | None, new: Edition, districts: Collection[str]) -> Reason | None:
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
