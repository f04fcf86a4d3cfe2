"""Statements in no language: a phrase's key with its dates and figures, as plain JSON.

Figures are rounded here, so two facts that would read alike are equal.
"""

from collections.abc import Iterable, Sequence
from datetime import date
from math import ceil, floor
from typing import Any

import pandas as pd

from forecast.diseases.factors import Factor
from forecast.diseases.words import Words
from forecast.fields import VARIETY_CLASSES, resistance_score

Text = str | dict[str, Any]
"""A fact, or text that reads the same in every language, such as a name. Nothing is ""."""


def phrase(key: str, **values: Text | int) -> Text:
    """The catalogue's phrase at a ``key`` such as "advice.spray", with its blanks filled."""
    return {"fact": "phrase", "key": key, "values": values}


def words(written: Words, **values: Text) -> Text:
    """A name or sentence from a disease's own file."""
    return {"fact": "words", "written": written._asdict(), "values": values}


def day(when: date, *, year: bool = False) -> Text:
    if pd.isna(when):
        return "?"
    return {"fact": "day", "day": _iso(when), "pattern": "full_day" if year else "day"}


def span(first: date, last: date) -> Text:
    """Some days in a row."""
    if first == last:
        return day(first)
    if pd.isna(first) or pd.isna(last) or first.month != last.month:
        return phrase("dates.across_months", first=day(first), last=day(last))
    ends = {
        end: {"fact": "day", "day": _iso(when), "pattern": f"{end}_of_span"}
        for end, when in (("first", first), ("last", last))
    }
    return phrase("dates.within_month", **ends)


def _iso(when: date) -> str:
    return when.isoformat()[:10]


def number(value: float, decimals: int | None = None, *, signed: bool = False) -> Text:
    """Without ``decimals``, it has as many as it needs."""
    pattern = "#,##0.####" if decimals is None else f"#,##0.{'0' * decimals}".rstrip(".")
    rounded = round(float(value), 4 if decimals is None else decimals) + 0.0  # never −0
    pattern = f"+{pattern};-{pattern}" if signed else pattern
    return {"fact": "number", "value": rounded, "pattern": pattern}


def percent(share: float) -> Text:
    return {"fact": "percent", "value": round(100 * float(share))}


def in_percent(probability: float) -> int:
    """A chance as it is shown. It is never 0 or 100: no model here is that sure."""
    return min(max(round(100 * float(probability)), 1), 99)


def chance(probability: float) -> Text:
    return percent(in_percent(probability) / 100)


def chances(low: float, high: float) -> Text:
    """A range of chances, or one if its ends read alike."""
    if in_percent(low) == in_percent(high):
        return chance(high)
    return phrase("line.range", low=in_percent(low), high=chance(high))


def figure(value: float, output: str) -> Text:
    """An index as the bulletin rounds it: in percent if its ``output`` is a probability."""
    if output == "probability":
        return chance(value) if value >= 0.005 else phrase("line.under", value=percent(0.01))
    return number(float(f"{value:.2g}") if value < 1 else round(value, 1))


def gain(kg_ha: float | None) -> Text:
    """A net return, to the nearest 10 kg/ha; nothing if there is none."""
    if kg_ha is None or pd.isna(kg_ha):
        return ""
    return phrase("table.kg_ha", value=number(10 * round(kg_ha / 10), 0, signed=True))


def joined(parts: Iterable[Text], by: str = "space") -> Text:
    """The parts that are not empty, with the catalogue's mark called ``by`` between them."""
    given = [part for part in parts if part]
    if len(given) < 2:
        return given[0] if given else ""
    return {"fact": "joined", "parts": given, "by": by}


def sentences(parts: Iterable[Text]) -> Text:
    """Each part that is not empty, with its capital and its full stop."""
    return joined({"fact": "sentence", "text": part} for part in parts if part)


def labelled(label: Text, text: Text) -> Text:
    """As "label: text"."""
    return phrase("line.labelled", label=label, text=text)


def names(items: Sequence[Text], most: int = 8) -> Text:
    """A list, in which any beyond the first ``most`` are only counted."""
    if len(items) > most:
        items = [*items[:most], phrase("line.more", count=len(items) - most)]
    return {"fact": "list", "items": list(items)} if len(items) > 1 else items[0]


def where(districts: Iterable[str], total: int) -> Text:
    """Some districts by name if they are few, else by their number."""
    if len(some := list(districts)) == total:
        return phrase("where.all", count=total)
    if len(some) <= 3:
        return phrase("where.named", names=names(some))
    return phrase("where.some", count=len(some), total=total)


def variables(keys: Sequence[str]) -> Text:
    """A list of weather variables."""
    return names([phrase(f"source.variable.{key}") for key in keys])


def variety(code: str) -> Text:
    """A class in words, with its code. One between two classes names both."""
    score = resistance_score(code)
    classes = list(VARIETY_CLASSES)[floor(score) : ceil(score) + 1]
    both = joined((phrase(f"variety.{name}") for name in classes), "slash")
    return phrase("variety.coded", variety=both, code=code)


def factor(read: Factor) -> Text:
    """A factor's label, such as "Mean humidity in the 7 days before flowering"."""
    return phrase(
        f"window.{read.position}",
        measure=phrase(f"measure.{read.measure}"),
        stage=phrase(f"stage.{read.stage}"),
        days=read.length,
        start=read.start,
        end=read.end,
    )
