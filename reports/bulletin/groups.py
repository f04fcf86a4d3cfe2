"""Page one's districts, grouped by their answer."""

from collections import defaultdict
from itertools import groupby
from typing import Any

import pandas as pd

from forecast.advice.decisions import ADVICE
from forecast.fields import resistance_score
from forecast.region.forecast import DiseaseForecast
from reports.bulletin import scouting
from reports.bulletin.tables import advice_chip, alphabetical, sprayable
from reports.languages import facts
from reports.languages.facts import Text, phrase

Group = dict[str, Any]
"""An ``advice``, and the ``lines`` that say where it holds."""

_MOST_NAMES = 12  # in one line
_ROOM = 70  # for names and dates in the whole table by variety
_BEFORE_FLOWERING = ("wait", "prepare")
_NOT_IN_FLOWER = (*_BEFORE_FLOWERING, "window_closed")


def by_advice(forecast: DiseaseForecast) -> list[Group]:
    """Each district under its own advice, which is for the usual variety."""
    table, groups = forecast.advice, []
    for advice in sorted(set(table["advice"]), key=ADVICE.index):
        rows = table[table["advice"] == advice]
        line = _districts(list(rows["district"]), len(table))
        if not forecast.disease.index and advice in _BEFORE_FLOWERING:
            first = facts.span(*rows["first_flowering"].agg(["min", "max"]))
            line = phrase("line.aside", text=line, aside=phrase("group.first", dates=first))
        shown = scouting.as_shown(advice, forecast.disease.key)
        groups.append({"key": advice, "advice": advice_chip(shown), "lines": [line]})
    return groups


def any_in_flower(forecast: DiseaseForecast) -> bool:
    return not _in_flower(forecast).empty


def _in_flower(forecast: DiseaseForecast) -> pd.DataFrame:
    """The cases that can be sprayed, in the districts where the crop is in flower."""
    table, cases = forecast.advice, sprayable(forecast)
    return cases[cases["district"].isin(table["district"][~table["advice"].isin(_NOT_IN_FLOWER)])]


def usual_flowering(forecast: DiseaseForecast) -> Text:
    """Which fields the map of risk is for. The advice may be for others, which flowered earlier."""
    if forecast.disease.index or (days := forecast.districts["flowering"].dropna()).empty:
        return ""
    return phrase("group.usual_flowering", dates=facts.span(days.min(), days.max()))


def by_variety(forecast: DiseaseForecast) -> list[dict[str, Any]]:
    """For each ``variety``, the ``groups`` of districts where the crop is in flower; then the other
    districts. Varieties with the same answers share an entry. Empty if that would not fit on page
    one."""
    table, cases = forecast.advice, _in_flower(forecast).sort_values(["district", "flowering"])
    alike: dict[str, tuple[list[str], dict[str, Any]]] = {}
    for variety in sorted(set(cases["variety"]), key=resistance_score):
        spells = _spells(cases[cases["variety"] == variety])
        alike.setdefault(repr(spells), ([], spells))[0].append(variety)
    if not alike or sum(_size(spells, len(table)) for _, spells in alike.values()) > _ROOM:
        return []
    entries = [
        {
            "variety": facts.names(varieties) if varieties[1:] else facts.variety(varieties[0]),
            "groups": [
                {
                    "advice": advice_chip(advice),
                    "lines": _lines(spells[advice], len(table)),
                }
                for advice in sorted(spells, key=ADVICE.index)
            ],
        }
        for varieties, spells in alike.values()
    ]
    others = [group for group in by_advice(forecast) if group["key"] in _NOT_IN_FLOWER]
    return entries + [{"variety": phrase("group.any_variety"), "groups": others}] * bool(others)


Spells = dict[tuple[pd.Timestamp, pd.Timestamp], list[str]]
"""By the first and last day of flowering, the districts that have some advice for those days."""


def _spells(cases: pd.DataFrame) -> dict[str, Spells]:
    """By advice, from one variety's ``cases`` in order of district and flowering."""
    found: dict[str, Spells] = defaultdict(lambda: defaultdict(list))
    rows = zip(cases["district"], cases["advice"], cases["flowering"].to_numpy(), strict=True)
    for (district, advice), alike in groupby(rows, key=lambda row: row[:2]):
        days = [row[2] for row in alike]
        found[advice][pd.Timestamp(days[0]), pd.Timestamp(days[-1])].append(district)
    return {advice: dict(spells) for advice, spells in found.items()}


def _size(by_advice: dict[str, Spells], total: int) -> float:
    """The room that some spells would take, as a number of names. A line's dates count as two."""
    lists = [names for spells in by_advice.values() for names in spells.values()]
    return sum(2 + (1 if len(names) == total else len(names)) for names in lists)


def _lines(spells: Spells, total: int) -> list[Text]:
    """The districts with each run of dates."""
    longest_first = sorted(spells, key=lambda days: (days[0] - days[1], days[0]))
    return [
        facts.labelled(facts.span(*days), _districts(spells[days], total, most=total))
        for days in longest_first
    ]


def _districts(names: list[str], total: int, most: int = _MOST_NAMES) -> Text:
    if len(names) == total > 1:
        return phrase("group.all", count=total)
    return facts.names(sorted(names, key=alphabetical), most)
