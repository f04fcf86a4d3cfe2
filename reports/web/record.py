"""The track record: what surveys found after each forecast, and how little that may show."""

from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from data_sources.storage import DamagedError
from forecast.learning.scores import FEWEST_SEASONS, FEWEST_SURVEYS, Estimate
from forecast.training.verification import Evidence, followed, outcomes
from reports.archive.revisions import read_table, verification_file
from reports.languages import facts
from reports.languages.wording import Wording
from reports.web.audit import with_interval

_OUTCOMES = ("hits", "misses", "false_alarms", "correct_lows")


@dataclass(frozen=True)
class Lead:
    """The forecasts made so many ``days`` before flowering. It holds no survey's position.

    ``years`` are its first and last season, and ``newest`` is the day of its latest survey.
    """

    days: int
    evidence: Evidence
    counts: dict[str, float]
    bands: dict[str, tuple[int, Estimate | None]]
    years: tuple[int, int]
    newest: date

    @classmethod
    def of(cls, days: int, rows: pd.DataFrame) -> "Lead":
        counts = outcomes(rows)
        unclassed = int((rows["epidemic"] & rows["risk"].isna()).sum())
        counts |= {
            "unclassed_epidemics": unclassed,
            "unclassed_others": counts["no_class"] - unclassed,
        }
        # An earlier release stored no season.
        seasons = rows["season"] if "season" in rows else [day.year for day in rows["flowering"]]
        years = int(min(seasons)), int(max(seasons))
        return cls(days, Evidence.of(rows), counts, followed(rows), years, rows["known_at"].max())


Record = dict[tuple[str, str], list[Lead]]
"""By disease and kind, issued forecasts first; the lead nearest to flowering comes first."""


def read_record(home: Path) -> Record:
    """Hindcasts are never mixed with issued forecasts, nor one lead with another."""
    try:
        rows = read_table(verification_file(home)).to_pandas()
    except DamagedError:  # or there is none. A run names a damaged one
        return {}
    rows = rows.sort_values(["disease", "kind"], ascending=[True, False], kind="stable")
    return {
        key: sorted(
            (Lead.of(int(days), each) for days, each in of_kind.groupby("lead")),
            key=lambda lead: (abs(lead.days), -lead.days),
        )
        for key, of_kind in rows.groupby(["disease", "kind"], sort=False)
    }


def summaries(record: Record, say: Wording) -> dict[str, str]:
    """By disease, the verdict to print beside a field's advice: of issued forecasts, if any."""
    lines: dict[str, str] = {}
    for (disease, kind), (lead, *_) in record.items():
        parts = {"kind": say(f"web.scores.{kind}"), "lead": _when(lead, say)}
        verdict = say("marks.space").join([_extent(lead, say), _verdict(lead.evidence, say)])
        lines.setdefault(disease, say("web.scores.summary", verdict=verdict, **parts))
    return lines


def as_of(record: Record, say: Wording) -> str:
    """How recent the record is; empty if there is none."""
    days = [lead.newest for leads in record.values() for lead in leads]
    return say("web.scores.as_of", date=say.day(max(days), year=True)) if days else ""


def worded(lead: Lead, say: Wording) -> dict[str, Any]:
    """All that the page shows of one lead."""
    evidence = lead.evidence

    def share(estimate: Estimate | None) -> str:
        return with_interval(estimate, facts.percent, say)

    figures = {
        name: share(getattr(evidence, name))
        for name in ("base_rate", "warned_of", "falsely_warned")
    }
    if skill := evidence.skill:
        figures["auc"] = with_interval(skill.auc, partial(facts.number, decimals=2), say)
        figures["skill"] = share(skill.skill)
    return {
        "days": lead.days,
        "when": _when(lead, say),
        "extent": _extent(lead, say),
        "verdict": _verdict(evidence, say),
        "counts": {name: say.word(facts.number(count, 0)) for name, count in lead.counts.items()},
        "named": {
            name: say(f"web.scores.{name}", count=int(lead.counts[name])) for name in _OUTCOMES
        },
        "outlooks": int(lead.counts["outlooks"]),
        "figures": figures,
        "bands": [(band, count, share(found)) for band, (count, found) in lead.bands.items()],
    }


def _when(lead: Lead, say: Wording) -> str:
    side = "before" if lead.days > 0 else "after" if lead.days else "at"
    return say(f"model.{side}", count=abs(lead.days))


def _extent(lead: Lead, say: Wording) -> str:
    counted = {
        name: say(f"web.scores.{name}", count=getattr(lead.evidence, name))
        for name in ("surveys", "fields", "seasons")
    }
    first, last = lead.years
    years = (
        str(last) if first == last else say("web.scores.years", first=str(first), last=str(last))
    )
    return say("web.scores.extent", years=years, **counted)


def _verdict(evidence: Evidence, say: Wording) -> str:
    return say(f"web.scores.{evidence.verdict}", fields=FEWEST_SURVEYS, seasons=FEWEST_SEASONS)
