"""The bulletin: all its words, and apart from them the PDF that is drawn around them."""

import json
import logging
from dataclasses import asdict, dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any

from data_sources.storage import atomic, publish, scratch
from forecast.arrays import day_number
from forecast.regional import DiseaseForecast, Forecast
from reports import palette
from reports.archive.forecasts import previous_issue, track_record
from reports.bulletin import tables
from reports.bulletin.advice import changes, economics, grouped_advice, harvest, headline, notes
from reports.bulletin.comments import read_comment
from reports.bulletin.text import (
    against_past,
    canopy,
    crop_gaps,
    key_factors,
    severity,
    trust,
    weather_gaps,
)
from reports.bulletin.wording import Wording

log = logging.getLogger("phytocast")


@dataclass(frozen=True)
class Bulletin:
    """A forecast, with what the archive in ``home`` and the forecaster add to it.

    ``number`` is its revision, and ``corrects`` the issued revision that it replaces.
    """

    forecast: Forecast
    home: Path
    language: str = "en"
    number: int = 1
    corrects: int | None = None

    @cached_property
    def say(self) -> Wording:
        return Wording(self.language)

    @cached_property
    def content(self) -> dict[str, Any]:
        """Every sentence and table, which the PDF, short text, mail and pages all show."""
        forecast, say = self.forecast, self.say
        issue = day_number(forecast.issue_date)
        gaps = weather_gaps(forecast.weather, forecast.provenance.sources, issue, say)
        gaps += [line for own in forecast.diseases.values() for line in crop_gaps(own, say)]
        comment = (
            read_comment(self.home, forecast.issue_date) if forecast.kind == "issued" else None
        )
        return {
            "say": {
                name: say.phrases[name] for name in ("page", "table", "note", "weather", "dry")
            },
            "language": say.language,
            "region": forecast.name,
            "dateline": self._dateline(),
            "synthetic": forecast.provenance.synthetic,
            "comment": asdict(comment) if comment else None,
            "spray_days": tables.spray_days(forecast.weather, say),
            "dry_days": tables.dry_days(forecast.weather, say),
            "gaps": list(dict.fromkeys(gaps)),
            "credits": list(forecast.provenance.credits) or [say("page.own_data")],
            "diseases": [self._disease(own) for own in forecast.diseases.values()],
        }

    def write_words(self, folder: Path) -> None:
        """Write ``bulletin.json`` and ``bulletin.txt``, which need no font and no drawing."""
        texts = {"json": json.dumps(self.content), "txt": short_message(self.content, self.say)}
        for suffix, text in texts.items():
            with atomic(folder / f"bulletin.{suffix}") as draft:
                draft.write_text(text, encoding="utf-8")

    def draw(self, folder: Path) -> None:
        """Write ``bulletin.pdf`` and the maps, unless no font can show the bulletin's language.

        A name that no font can show is drawn as boxes, and costs nobody else their bulletin.
        """
        from reports.bulletin import pictures  # matplotlib is slow to import
        from reports.drawing import missing_font, typeset

        forecast, say = self.forecast, self.say
        if problem := missing_font(json.dumps(self.content, ensure_ascii=False)):
            unreadable = missing_font(say("page.title"))
            outcome = "No PDF is drawn." if unreadable else "The PDF shows boxes in its place."
            log.warning("%s %s", problem, outcome)
            if unreadable:
                return
        with scratch(folder) as work:
            pictures.weather_chart(
                work / "weather.png", forecast.weather.days, forecast.issue_date, say
            )
            for told in self.content["diseases"]:  # a map in one colour would tell nothing
                key, own = told["key"], forecast.diseases[told["key"]]
                if told["maps"]["advice"]:
                    advice = own.ranked_advice["advice"]
                    pictures.advice_map(work / f"advice-{key}.png", forecast.region, advice, say)
                if told["maps"]["risk"]:
                    pictures.risk_map(work / f"risk-{key}.png", forecast.region, own, say)
            typeset(files(__package__) / "bulletin.typ", self.content, work, work / "bulletin.pdf")
            for path in [*work.glob("*-*.png"), work / "bulletin.pdf"]:
                publish(path, folder / path.name)

    def _dateline(self) -> str:
        say, forecast = self.say, self.forecast
        line = say(f"page.{forecast.kind}", date=say.day(forecast.issue_date, year=True))
        if self.corrects:
            return f"{line}. {say('page.correction', count=self.number, old=self.corrects)}"
        return f"{line} ({say('page.revision', count=self.number)})" if self.number > 1 else line

    def _disease(self, forecast: DiseaseForecast) -> dict[str, Any]:
        disease, say, day = forecast.disease, self.say, self.forecast.issue_date
        guessed = self.forecast.provenance.crop_is_a_guess
        return {
            "key": disease.key,
            "name": disease.name.in_language(say.language),
            "output": disease.output,
            "headline": headline(forecast, say),
            "fill": palette.ADVICE[forecast.ranked_advice["advice"].iloc[0]]._asdict(),
            "changes": changes(forecast, previous_issue(self.home, disease.key, day), say),
            "notes": notes(forecast, say, crop_is_a_guess=guessed),
            "harvest": harvest(forecast, say),
            "maps": {
                "advice": forecast.advice["advice"].nunique() > 1,
                "risk": forecast.risk_varies,
            },
            "can_spray": not (forecast.advice["advice"] == "window_closed").all(),
            "economics": economics(forecast, say),
            "districts": tables.district_rows(forecast, say),
            "by_variety": tables.by_variety(forecast, say),
            "by_district": tables.by_district(forecast, say),
            "past": [*against_past(forecast, say), *severity(forecast, say)],
            "canopy": canopy(forecast, say),
            "factors": key_factors(forecast, say),
            "trust": trust(forecast, track_record(self.home, disease.key, day), say),
        }


def short_message(content: dict[str, Any], say: Wording) -> str:
    """The bulletin in a few lines, for messaging apps."""
    lines = [say("page.synthetic")] * content["synthetic"] + [
        content["region"],
        content["dateline"],
    ]
    for disease in content["diseases"]:
        lines += ["", disease["name"], disease["headline"]]
        lines += [f"• {line}" for line in grouped_advice(disease["districts"], say, most=6)]
        lines += filter(None, [disease["harvest"], *disease["notes"]])
    if any(disease["can_spray"] for disease in content["diseases"]):
        lines += ["", content["dry_days"]]
    if comment := content["comment"]:
        lines += ["", f"{comment['text']} — {comment['signed']}"]
    return "\n".join(" ".join(line.split()) for line in [*lines, "", say("page.label")]) + "\n"
