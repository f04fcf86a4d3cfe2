"""Assemble the bulletin."""

import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

from forecast.arrays import day_number
from forecast.outcome import Outcome
from forecast.region import Region
from forecast.weather.summary import WeatherSummary
from reports.archive.revisions import Revision
from reports.bulletin import advice_text, evidence_text, maps, palette, tables
from reports.bulletin.charts import weather_chart
from reports.bulletin.message import short_message
from reports.bulletin.source_text import SourceNotes, weather_gaps
from reports.bulletin.wording import Wording
from reports.grids import read_preview
from reports.typeset import typeset


@dataclass(frozen=True)
class Comment:
    text: str
    signed: str


@dataclass(frozen=True)
class Bulletin:
    name: str
    synthetic: bool
    region: Region
    outcomes: Sequence[Outcome]
    weather: WeatherSummary
    sources: SourceNotes
    comment: Comment | None = None
    corrects: int | None = None  # the issued revision that this one replaces
    language: str = "en"
    credits: Sequence[str] = ()


def write_bulletin(bulletin: Bulletin, revision: Revision) -> None:
    """Write ``bulletin.pdf`` and ``.txt`` in the revision, with its text and maps."""
    say, issue = Wording(bulletin.language), revision.issue_date
    dateline = say(f"page.{revision.kind}", date=say.day(issue, year=True))
    if bulletin.corrects:
        dateline += f". {say('page.correction', count=revision.number, old=bulletin.corrects)}"
    elif revision.number > 1:
        dateline += f" ({say('page.revision', count=revision.number)})"
    gaps = weather_gaps(bulletin.weather, bulletin.sources, day_number(issue), say)
    gaps += [
        line for outcome in bulletin.outcomes for line in evidence_text.crop_gaps(outcome, say)
    ]
    with tempfile.TemporaryDirectory(dir=revision.folder) as name:
        work = Path(name)
        weather_chart(work / "weather.png", bulletin.weather.days, issue, say)
        content = {
            "say": {
                table: say.phrases[table] for table in ("page", "table", "note", "weather", "dry")
            },
            "language": say.language,
            "region": bulletin.name,
            "dateline": dateline,
            "synthetic": bulletin.synthetic,
            "comment": asdict(bulletin.comment) if bulletin.comment else None,
            "spray_days": tables.spray_days(bulletin.weather.days, issue, say),
            "gaps": list(dict.fromkeys(gaps)),
            "credits": list(bulletin.credits) or [say("page.own_data")],
            "diseases": [
                _disease(outcome, bulletin.region, revision.folder, work, say)
                for outcome in bulletin.outcomes
            ],
        }
        typeset(
            files(__package__) / "bulletin.typ", content, work, revision.folder / "bulletin.pdf"
        )
        (work / "content.json").replace(revision.folder / "bulletin.json")
        for picture in work.glob("*-*.png"):
            picture.replace(revision.folder / picture.name)
    (revision.folder / "bulletin.txt").write_text(short_message(content, say), encoding="utf-8")


def _disease(
    outcome: Outcome, region: Region, grids: Path, work: Path, say: Wording
) -> dict[str, Any]:
    disease, advice = outcome.forecaster.disease, advice_text.ranked_advice(outcome)["advice"]
    maps.advice_map(work / f"advice-{disease.key}.png", region, advice, say)
    cells = read_preview(grids, disease.key)
    maps.risk_map(work / f"risk-{disease.key}.png", region, *cells, outcome.districts, say)
    return {
        "key": disease.key,
        "name": disease.name or say(f"disease.{disease.key}"),
        "output": disease.output,
        "headline": advice_text.headline(outcome, say),
        "fill": palette.ADVICE[advice.iloc[0]]._asdict(),
        "changes": advice_text.changes(outcome, say),
        "notes": advice_text.notes(outcome, say),
        "districts": tables.district_rows(outcome, say),
        "by_variety": tables.by_variety(outcome, say),
        "past": evidence_text.against_past(outcome, say),
        "canopy": evidence_text.canopy(outcome, say),
        "factors": evidence_text.key_factors(outcome, say),
        "trust": evidence_text.trust(outcome, say),
    }
