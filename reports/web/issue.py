"""What the public may see of one revision. The pages and the JSON read it through here alone."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from statistics import mode
from typing import Any

import pandas as pd

from forecast.crops.crop import SOWINGS
from forecast.diseases import DISEASES, PUBLISHED
from forecast.fields import RESISTANCE
from forecast.region.district_advice import DATED, IN_WINDOW
from reports import palette
from reports.archive.grids import Geography
from reports.archive.revisions import Revision, read_table
from reports.bulletin.archived import Told, in_words
from reports.bulletin.scouting import model_of
from reports.languages import facts
from reports.languages.facts import Text, phrase
from reports.languages.wording import Wording

_CASE = ["disease", "district", "variety", "flowering"]
_QUOTED = ("headline", "harvest", "finds", "trust")


@dataclass(frozen=True)
class Issue:
    """A date's current revision. Its registered fields are private, and are never read."""

    revision: Revision

    @cached_property
    def districts(self) -> pd.DataFrame:
        """Its rows of ``district_risk``. An earlier release stored no ``season``."""
        rows, issued = self.revision.read("districts"), self.revision.issue_date
        years = pd.Series([(day or issued).year for day in rows["flowering"]], rows.index)
        return rows.assign(season=rows["season"].fillna(years).astype(int))

    @cached_property
    def _cases(self) -> pd.DataFrame:
        """Those of the model that gave the advice."""
        models = self.districts[["disease", "model"]].drop_duplicates()
        return self.revision.read("cases").merge(models)

    @cached_property
    def sowings(self) -> pd.DataFrame:
        """The decisions for fields whose flowering nobody saw. ``fields`` names their sowing."""
        return self._cases[self._cases["fields"].isin(SOWINGS)]

    @cached_property
    def decisions(self) -> pd.DataFrame:
        """One row for each disease, district, variety and flowering date that was forecast.

        An older revision may hold a date twice. The row for fields in their window then counts,
        since it was made from more of the district's cells.
        """
        cases = self._cases
        cases = cases[cases["fields"].isin([IN_WINDOW, DATED]) & cases["flowering"].notna()]
        cases = cases.sort_values("fields", key=lambda fields: fields != IN_WINDOW, kind="stable")
        cases = cases.drop_duplicates(_CASE).sort_values(_CASE, ignore_index=True)
        windows = {key: self.spray_window(key) for key in cases["disease"].unique()}
        closes = [
            None if (window := windows[key]) is None else day + window
            for key, day in zip(cases["disease"].tolist(), cases["flowering"], strict=True)
        ]
        return cases.assign(spray_from=cases["flowering"], spray_until=closes)

    def spray_window(self, disease: str) -> timedelta | None:
        """From a field's first day to spray to its last. None for a disease that has no window."""
        rows = self.of(disease).dropna(subset=["spray_from", "spray_until"])
        return rows["spray_until"].iloc[0] - rows["spray_from"].iloc[0] if len(rows) else None

    def of(self, disease: str) -> pd.DataFrame:
        return self.districts[self.districts["disease"] == disease]

    def season(self, disease: str) -> int:
        """That of most districts."""
        rows = self.of(disease)
        seasons: list[int] = rows["season"][rows["flowering"].notna()].tolist()
        return mode(seasons or rows["season"].tolist())

    def variety(self, disease: str) -> str | None:
        """The class that the districts' advice is for; None if it holds for every variety."""
        rows = self.of(disease)
        model, classes = model_of(rows.iloc[0]), rows["variety"].dropna()
        if classes.empty or (model and RESISTANCE not in model.traits):
            return None
        return str(classes.iloc[0])

    @cached_property
    def bulletin(self) -> Any:
        """The content of its bulletin, in the language that it was issued in."""
        return self.revision.words()

    @cached_property
    def _stated(self) -> dict[str, Any] | None:
        return self.revision.facts()

    def quoted(self, say: Wording) -> dict[str, Any]:
        """The bulletin's sentences that the pages repeat, and the ``language`` that they are in:
        the reader's, unless it kept only its words or has a fact that this version cannot word."""
        if self._stated:
            with suppress(KeyError):
                return in_words(self._sentences(self._stated), say)
        return {"language": self.bulletin["language"], **self._sentences(self.bulletin)}

    def _sentences(self, content: dict[str, Any]) -> dict[str, Any]:
        diseases = {
            told["key"]: {name: told.get(name, "") for name in _QUOTED}
            | {"notes": self._notes(told)}
            for told in content["diseases"]
        }
        return {name: content[name] for name in ("dateline", "gaps", "credits")} | {
            "diseases": diseases
        }

    def _notes(self, told: Told) -> list[Text]:
        """An older bulletin's notes end with one on the districts' variety, such as "(MS)". It
        would stand under other varieties' answers too, so the pages leave it out."""
        notes = list(told["notes"])
        if "variety" in told or self.scouting(told) or not notes:
            return notes
        named = re.search(f"[(（]{self.variety(told['key'])}[)）]", notes[-1])
        return notes[:-1] if named else notes

    @cached_property
    def synthetic(self) -> bool:
        return bool(read_table(self.revision.folder / "runs.parquet")["synthetic"][0].as_py())

    @cached_property
    def geography(self) -> Geography:
        return Geography.of(self.revision)

    @property
    def file(self) -> str:
        """The name of its bulletin among the site's."""
        return f"{self.revision.issue_date}{self.revision.bulletin.suffix}"

    @cached_property
    def spray_days(self) -> list[dict[str, Any]]:
        """The coming days' ``date``, ``kind`` and ``rain_mm``, from the bulletin's strip.

        The archive holds the region's weather forecast nowhere else.
        """
        chips = [
            each if "date" in each else self._read(each) for each in self.bulletin["spray_days"]
        ]
        return [{name: chip[name] for name in ("date", "kind", "rain_mm")} for chip in chips]

    def _read(self, chip: dict[str, str]) -> dict[str, Any]:
        """An older bulletin has only a day's colour, and text such as "3 Oct", "Dry" and "0 mm"."""
        day, _, rain = chip["text"].split("\n")[:3]
        of_month = int(re.findall("[0-9]+", day)[-1])
        ahead = (self.revision.issue_date + timedelta(days) for days in range(62))
        return {
            "date": next(each for each in ahead if each.day == of_month),
            "kind": next(k for k, fill in palette.RAIN.items() if fill.colour == chip["colour"]),
            "rain_mm": int(rain.split()[0].replace("−", "-")),
        }

    def scouting(self, told: Told) -> bool:
        """Whether a disease calls only for scouting. An older bulletin says so by its output."""
        return bool(told.get("scouting", told["output"] == "index"))

    def measure(self, told: Told) -> Text:
        """The name of the number of a disease that calls only for scouting."""
        model = model_of(self.of(told["key"]).iloc[0])
        return facts.words(model.measure) if model else phrase("web.fact.index")

    def evidence(self, told: Told) -> Text:
        """Where a disease's model was checked in the field and how it did. One that was trained
        here has its tests in the bulletin instead."""
        row = self.of(told["key"]).iloc[0]
        model = model_of(row) or PUBLISHED.get(row["model"])
        return facts.words(model.evidence) if model else phrase("web.scores.trained_here")

    def name(self, told: Told) -> Text:
        """A disease's. One that the user named has that name in every language."""
        if self._stated:
            names: dict[str, Text] = {
                each["key"]: each["name"] for each in self._stated["diseases"]
            }
            return names[told["key"]]
        if known := DISEASES.get(told["key"]):
            ours = facts.words(known.name)
            if Wording(self.bulletin["language"]).word(ours) == told["name"]:
                return ours
        return str(told["name"])
