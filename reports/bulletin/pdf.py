"""Assemble the bulletin. Its text reaches Typst as JSON, so none of it can act as markup."""

import json
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import matplotlib
import typst

from forecast.arrays import day_number
from forecast.outcome import Outcome
from forecast.region import Region
from forecast.weather.summary import WeatherSummary
from reports.archive.revisions import Revision
from reports.bulletin import advice_text, evidence_text, maps, palette
from reports.bulletin.charts import weather_chart
from reports.bulletin.source_text import SourceNotes, weather_gaps
from reports.bulletin.wording import Wording
from reports.grids import read_preview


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


def write_bulletin(bulletin: Bulletin, revision: Revision) -> None:
    """Write ``bulletin.pdf`` beside the revision's grids, and keep its text and maps."""
    say, issue = Wording(), revision.issue_date
    dateline = say(f"page.{revision.kind}", date=say.day(issue, year=True))
    if bulletin.corrects:
        dateline += f". {say('page.correction', count=revision.number, old=bulletin.corrects)}"
    elif revision.number > 1:
        dateline += f" ({say('page.revision', count=revision.number)})"
    with tempfile.TemporaryDirectory(dir=revision.folder) as name:
        work = Path(name)
        weather_chart(work / "weather.png", bulletin.weather.days, issue, say)
        gaps = weather_gaps(bulletin.weather, bulletin.sources, day_number(issue), say)
        for outcome in bulletin.outcomes:
            gaps += evidence_text.crop_gaps(outcome, say)
        content = {
            "say": say.phrases,
            "region": bulletin.name,
            "dateline": dateline,
            "synthetic": bulletin.synthetic,
            "comment": asdict(bulletin.comment) if bulletin.comment else None,
            "gaps": list(dict.fromkeys(gaps)),
            "diseases": [
                _disease(outcome, bulletin.region, revision.folder, work, say)
                for outcome in bulletin.outcomes
            ],
        }
        (work / "bulletin.json").write_text(json.dumps(content), encoding="utf-8")
        (work / "bulletin.typ").write_bytes((files(__package__) / "bulletin.typ").read_bytes())
        fonts = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
        typst.compile(work / "bulletin.typ", revision.folder / "bulletin.pdf", font_paths=[fonts])
        for kept in [work / "bulletin.json", *work.glob("*-*.png")]:
            kept.replace(revision.folder / kept.name)


def _disease(
    outcome: Outcome, region: Region, grids: Path, work: Path, say: Wording
) -> dict[str, Any]:
    key, advice = outcome.forecaster.disease.key, advice_text.ranked_advice(outcome)["advice"]
    maps.advice_map(work / f"advice-{key}.png", region, advice, say)
    thresholds = outcome.forecaster.model.thresholds
    maps.risk_map(work / f"risk-{key}.png", region, *read_preview(grids, key), thresholds, say)
    return {
        "key": key,
        "name": say(f"disease.{key}"),
        "headline": advice_text.headline(outcome, say),
        "fill": palette.ADVICE[advice.iloc[0]]._asdict(),
        "notes": advice_text.notes(outcome, say),
        "districts": advice_text.district_rows(outcome, say),
        "drivers": evidence_text.drivers(outcome),
        "trust": evidence_text.trust(outcome, say),
    }
