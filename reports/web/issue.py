"""What the public may see of one revision. The pages and the JSON read it through here alone."""

from dataclasses import dataclass
from datetime import date, timedelta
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
from reports.bulletin.scouting import model_of
from reports.web.wording import LANGUAGES, page_wording

_CASE = ["disease", "district", "variety", "flowering"]
_LONGEST_FORECAST_DAYS = 40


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
        """The coming days' ``date``, ``kind`` and ``rain_mm``, read back from the bulletin's strip.

        The archive holds the weather forecast nowhere else.
        """
        say, issued = page_wording(self.bulletin["language"]), self.revision.issue_date
        ahead: list[date] = [issued + timedelta(days) for days in range(_LONGEST_FORECAST_DAYS)]
        dates = {say.day(day): day for day in ahead}
        kinds = {fill.colour: kind for kind, fill in palette.RAIN.items()}
        days = []
        for chip in self.bulletin["spray_days"]:
            day, _, rain = chip["text"].split("\n")[:3]
            millimetres = int(rain.split()[0].replace("−", "-"))
            days.append({"date": dates[day], "kind": kinds[chip["colour"]], "rain_mm": millimetres})
        return days

    def scouting(self, told: dict[str, Any]) -> bool:
        """Whether a disease calls only for scouting. An older bulletin says so by its output."""
        return bool(told.get("scouting", told["output"] == "index"))

    def measures(self, told: dict[str, Any]) -> dict[str, str]:
        """By language, the name of the number of a disease that calls only for scouting."""
        if model := model_of(self.of(told["key"]).iloc[0]):
            return {language: model.measure.in_language(language) for language in LANGUAGES}
        return {language: page_wording(language)("web.fact.index") for language in LANGUAGES}

    def evidence(self, told: dict[str, Any]) -> dict[str, str]:
        """By language, where a disease's model was checked in the field and how it did. One that
        was trained here has its tests in the bulletin instead."""
        row = self.of(told["key"]).iloc[0]
        model = model_of(row) or PUBLISHED.get(row["model"])
        return {
            language: model.evidence.in_language(language)
            if model
            else page_wording(language)("web.scores.trained_here")
            for language in LANGUAGES
        }

    def names(self, told: dict[str, Any]) -> dict[str, str]:
        """A disease's name by language. One that the user named has that name in all."""
        known, issued_in = DISEASES.get(told["key"]), self.bulletin["language"]
        if known and known.name.in_language(issued_in) == told["name"]:
            return {language: known.name.in_language(language) for language in LANGUAGES}
        return dict.fromkeys(LANGUAGES, told["name"])
