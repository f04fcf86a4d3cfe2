"""The bulletin: all that it states, its words in any language, and the PDF drawn around them."""

import json
import logging
from collections.abc import Collection
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from importlib.resources import files
from pathlib import Path
from typing import Any

from data_sources.storage import atomic, publish, scratch
from forecast.arrays import day_number
from forecast.region.forecast import DiseaseForecast, Forecast
from reports import palette
from reports.archive.forecasts import previous_issue, track_record
from reports.bulletin import groups, scouting, tables
from reports.bulletin.advice import (
    cautions,
    changes,
    economics,
    grouped_advice,
    harvest,
    headline,
    notes,
)
from reports.bulletin.archived import Told, in_one_line, in_words, most_urgent_first
from reports.bulletin.chart import weather_chart
from reports.bulletin.comments import read_comment
from reports.bulletin.maps import advice_map, risk_map
from reports.bulletin.overview import districts_by_disease
from reports.bulletin.text import (
    against_past,
    canopy,
    crop_gaps,
    filled_days,
    key_factors,
    trust,
    weather_gaps,
)
from reports.exports import as_csv
from reports.languages import facts
from reports.languages.facts import Text, phrase
from reports.languages.wording import Wording
from reports.typesetting import missing_font, typeset

log = logging.getLogger("phytocast")

_FOR_THE_TEMPLATE = ("page", "table", "note", "weather", "dry", "change", "group", "marks")


@dataclass(frozen=True)
class Bulletin:
    """A forecast, with what the archive in ``home`` and the forecaster add to it.

    ``say`` has the region's language. ``number`` is its revision, and ``corrects`` the issued
    revision that it replaces.
    """

    forecast: Forecast
    home: Path
    say: Wording
    number: int = 1
    corrects: int | None = None

    @cached_property
    def stated(self) -> dict[str, Any]:
        """Every sentence and table, as facts. The PDF, short text, mail and pages all show it."""
        forecast, diseases = self.forecast, list(self.forecast.diseases.values())
        issue = day_number(forecast.issue_date)
        shown = [d for d in diseases if len(diseases) == 1 or (d.in_season and not d.unsupported)]
        gaps = [
            *weather_gaps(forecast.weather, forecast.provenance.sources, issue),
            *filled_days(shown),
            *(gap for disease in shown for gap in crop_gaps(disease)),
        ]
        comment = (
            read_comment(self.home, forecast.issue_date) if forecast.kind == "issued" else None
        )
        return {
            "region": forecast.name,
            "dateline": self._dateline(),
            "synthetic": forecast.provenance.synthetic,
            "comment": asdict(comment) if comment else None,
            "spray_days": tables.spray_days(forecast.weather),
            "dry_days": tables.dry_days(forecast.weather),
            "gaps": [gap for number, gap in enumerate(gaps) if gap not in gaps[:number]],
            "credits": list(forecast.provenance.credits) or [phrase("page.own_data")],
            "diseases": [self._disease(disease) for disease in diseases],
        }

    @cached_property
    def content(self) -> dict[str, Any]:
        """The same, in the region's language."""
        return in_words(self.stated, self.say)

    def write_words(self, folder: Path) -> None:
        """Write what needs no font and no drawing: ``facts.json``, the same in words as
        ``bulletin.json``, ``bulletin.txt`` and, with several diseases, ``districts.csv``."""
        texts = {
            "facts.json": json.dumps(self.stated, separators=(",", ":")),
            "bulletin.json": json.dumps(self.content),
            "bulletin.txt": short_message(self.content, self.say),
        }
        if len(self.forecast.diseases) > 1:  # Excel needs the mark to read it as UTF-8
            texts["districts.csv"] = "\ufeff" + as_csv(districts_by_disease(self.content, self.say))
        for name, text in texts.items():
            with atomic(folder / name) as draft:
                draft.write_text(text, encoding="utf-8")

    def draw(self, folder: Path, others: Collection[Wording] = ()) -> None:
        """Write ``bulletin.pdf``, and ``bulletin.CODE.pdf`` for each of some ``others``."""
        self._typeset(self.content, self.say, folder / "bulletin.pdf")
        for say in others:
            pdf = folder / f"bulletin.{say.language}.pdf"
            self._typeset(in_words(self.stated, say), say, pdf)

    def _typeset(self, content: dict[str, Any], say: Wording, pdf: Path) -> None:
        """Unless no font can show the language. A name that none can show is drawn as boxes, and
        costs nobody else their bulletin."""
        if problem := missing_font(json.dumps(content, ensure_ascii=False)):
            unreadable = missing_font(say("page.title"))
            outcome = "No PDF is drawn." if unreadable else "The PDF shows boxes in its place."
            log.warning("%s %s", problem, outcome)
            if unreadable:
                return
        drawn = content | {
            "language": say.locale.language,
            "say": say.section(*_FOR_THE_TEMPLATE),
            "pictures": say.all_of(self._pictures),
        }
        with scratch(pdf.parent) as work:
            templates = files(__package__)
            for part in ("pictures.typ", "parts.typ"):
                (work / part).write_bytes((templates / part).read_bytes())
            typeset(templates / "bulletin.typ", drawn, work, work / pdf.name)
            publish(work / pdf.name, pdf)

    @cached_property
    def _pictures(self) -> dict[str, Any]:
        forecast = self.forecast
        pictures = {"weather": weather_chart(forecast.weather.days, forecast.issue_date)}
        for told in self.stated["diseases"]:
            key, disease = told["key"], forecast.diseases[told["key"]]
            if "advice" in told["maps"]:
                advice = disease.ranked_advice["advice"].map(
                    partial(scouting.as_shown, disease=key)
                )
                pictures[f"advice-{key}"] = advice_map(forecast.region, advice)
            if "risk" in told["maps"]:
                pictures[f"risk-{key}"] = risk_map(forecast.region, disease)
        return {name: picture.content for name, picture in pictures.items()}

    def _dateline(self) -> Text:
        forecast = self.forecast
        line = phrase(f"page.{forecast.kind}", date=facts.day(forecast.issue_date, year=True))
        if self.corrects:
            correction = phrase("page.correction", count=self.number, old=self.corrects)
            return facts.sentences([line, correction])
        revision = phrase("page.revision", count=self.number)
        return phrase("line.aside", text=line, aside=revision) if self.number > 1 else line

    def _disease(self, forecast: DiseaseForecast) -> Told:
        disease, day = forecast.disease, self.forecast.issue_date
        warnings = notes(forecast, crop_is_a_guess=self.forecast.provenance.crop_is_a_guess)
        ranked = sorted(self.forecast.diseases.values(), key=lambda each: each.urgency)
        advice = scouting.as_shown(forecast.ranked_advice["advice"].iloc[0], disease.key)
        brief = not forecast.in_season and (len(ranked) > 1 or disease.index is not None)
        brief |= forecast.unsupported
        resting = ["window_closed", "wait"] if disease.index else ["window_closed"]
        can_spray = not brief and not forecast.advice["advice"].isin(resting).all()
        variety = phrase("note.variety", variety=facts.variety(forecast.forecaster.variety))
        return {
            "key": disease.key,
            "name": facts.words(disease.name),
            "short_name": facts.words(disease.short_name or disease.name),
            "output": disease.output,
            "scouting": disease.index is not None,
            "measure": facts.words(disease.index.measure) if disease.index else "",
            "order": [each.disease.key for each in ranked].index(disease.key),
            "one_line": brief,
            "unsupported": forecast.unsupported,
            "headline": headline(forecast),
            "variety": variety if forecast.policy else "",
            "advice": phrase(f"advice.{advice}"),
            "fill": palette.ADVICE[advice]._asdict(),
            "figures": scouting.figures(forecast),
            "finds": scouting.finds(forecast),
            "changes": changes(forecast, previous_issue(self.home, disease.key, day)),
            "warnings": warnings,
            "notes": warnings + scouting.background(forecast),
            "cautions": cautions(forecast.adviser, brief=True),
            "harvest": harvest(forecast),
            "maps": [] if brief else _maps(forecast, several=len(ranked) > 1),
            "can_spray": can_spray,
            "economics": economics(forecast),
            "groups": groups.by_advice(forecast),
            "in_flower": groups.any_in_flower(forecast),
            "usual_flowering": groups.usual_flowering(forecast),
            "by_variety": groups.by_variety(forecast),
            "last_days": tables.last_days(forecast),
            "districts": tables.district_rows(forecast),
            "by_district": tables.by_district(forecast),
            "past": against_past(forecast),
            "canopy": canopy(forecast),
            "factors": key_factors(forecast),
            "trust": trust(forecast, track_record(self.home, disease.key, day)),
        }


def _maps(forecast: DiseaseForecast, *, several: bool) -> list[str]:
    """The kinds to draw, the most telling first. Advice that is the same everywhere is mapped only
    for lack of another map, or for the page that sets ``several`` diseases side by side."""
    risk = ["risk"] * forecast.risk_varies
    if forecast.advice["advice"].nunique() > 1:
        return ["advice", *risk]
    return [*risk, "advice"] if several or not risk else risk


def short_message(content: dict[str, Any], say: Wording) -> str:
    """The bulletin in a few lines, for messaging apps."""
    lines = [say("page.synthetic")] * content["synthetic"] + [
        content["region"],
        content["dateline"],
    ]
    full, brief = most_urgent_first(content["diseases"])
    for disease in full:
        lines += ["", disease["name"], disease["headline"]]
        lines += filter(None, [disease["variety"], disease["figures"]])
        alike = grouped_advice(disease["districts"], say, most=6)
        if len(alike) > 1 or not disease["scouting"]:  # or the headline has said it all
            lines += [f"• {line}" for line in alike]
        its_notes = [note for note in disease["notes"] if note != say("note.unchecked")]
        lines += filter(None, [disease["harvest"], disease["finds"], *its_notes])
    if any(disease["scouting"] for disease in full):
        lines += ["", say("note.unchecked")]
    lines += [""] * bool(brief) + [in_one_line(disease, say) for disease in brief]
    if any(disease["can_spray"] for disease in full):
        lines += ["", content["dry_days"]]
    if comment := content["comment"]:
        lines += ["", f"{comment['text']} — {comment['signed']}"]
    return "\n".join(" ".join(line.split()) for line in [*lines, "", say("page.label")]) + "\n"
