"""Phrases, dates and lists in the bulletin's language."""

import tomllib
from collections.abc import Sequence
from datetime import date
from importlib.resources import files
from typing import Any

import pandas as pd

from forecast.factors import Factor


class Wording:
    def __init__(self, language: str = "en") -> None:
        self.language = language
        self.phrases = tomllib.loads((files(__package__) / f"{language}.toml").read_text("utf-8"))

    def __call__(self, key: str, **values: Any) -> str:
        phrase: Any = self.phrases
        for part in key.split("."):
            phrase = phrase[part]
        if isinstance(phrase, dict):
            phrase = phrase["one" if values["count"] == 1 else "other"]
        return str(phrase.format(**values))

    def day(self, day: date, *, year: bool = False) -> str:
        if pd.isna(day):
            return "?"
        month = self.phrases["months"][day.month - 1]
        return self("full_day" if year else "day", day=day.day, month=month, year=day.year)

    def span(self, first: date, last: date) -> str:
        return self.day(first) if first == last else f"{self.day(first)} – {self.day(last)}"

    def number(self, value: float, form: str) -> str:
        """With the language's own decimal and thousands marks."""
        return format(value, form).translate(str.maketrans(".,-", self.phrases["marks"] + "−"))

    def chance(self, probability: float) -> str:
        """Never 0% or 100%: no model here is that sure."""
        return f"{min(max(probability, 0.01), 0.99):.0%}"

    def factor(self, factor: Factor) -> str:
        measure, stage = self(f"measure.{factor.measure}"), self(f"stage.{factor.stage}")
        days = {"days": factor.length, "start": factor.start, "end": factor.end}
        return self(f"window.{factor.position}", measure=measure, stage=stage, **days)

    def names(self, names: Sequence[str], most: int = 8) -> str:
        if len(names) > most:
            return self("and_more", most=self("comma").join(names[:most]), count=len(names) - most)
        return (
            self("and", most=self("comma").join(names[:-1]), last=names[-1])
            if names[1:]
            else names[0]
        )

    def where(self, districts: pd.Series, total: int) -> str:
        """Some districts by name if they are few, else by their number."""
        if len(districts) == total:
            return self("where.all", count=total)
        if len(districts) <= 3:
            return self("where.named", names=self.names(list(districts)))
        return self("where.some", count=len(districts), total=total)
