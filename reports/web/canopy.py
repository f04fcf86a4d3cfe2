"""A field's canopy through its season beside the fields nearby, laid out for an SVG chart."""

from collections.abc import Mapping, Sequence
from datetime import date
from itertools import groupby
from typing import Any

import pandas as pd

from forecast.arrays import day_number
from forecast.canopy.neighbours import worth_a_look
from reports.bulletin.fields import canopy_sentence
from reports.languages import facts
from reports.languages.wording import Wording

_LEFT, _RIGHT, _TOP, _BOTTOM = 34, 310, 10, 130  # of the plot, in a picture of 320 by 155

View = Mapping[str, Any]


def canopy_chart(views: Sequence[View], today: date, say: Wording) -> dict[str, Any] | None:
    """The newest season of one field's ``views``, which are in order; None if it has none.

    ``own`` has its points, ``nearby`` the outline of the neighbours' middle half for each stretch
    in which there were enough of them, and ``news`` any reason to look at the field.
    """
    if not views:
        return None
    views = [view for view in views if view["season"] == views[-1]["season"]]
    first, last = views[0]["date"], views[-1]["date"]

    def point(view: View, column: str) -> tuple[float, float]:
        along = (view["date"] - first) / (last - first) if last > first else 0.5
        return round(_LEFT + along * (_RIGHT - _LEFT), 1), _height(view[column])

    nearby = []
    for compared, stretch in groupby(views, lambda view: view["neighbours"] > 0):
        if compared:
            there = list(stretch)
            lower = [point(view, "nearby_low") for view in there]
            nearby.append(lower + [point(view, "nearby_high") for view in reversed(there)])
    news = worth_a_look(pd.DataFrame(views), day_number(today)).to_dict("records")
    return {
        "own": [point(view, "ndvi") for view in views],
        "nearby": nearby,
        "levels": [(_height(ndvi), say.word(facts.number(ndvi))) for ndvi in (0, 0.5, 1)],
        "edges": (_LEFT, _RIGHT),
        "dates": [say.day(day, year=last.year != today.year) for day in (first, last)],
        "news": say.word(canopy_sentence(news[0])) if news else "",
    }


def _height(ndvi: float) -> float:
    return round(_BOTTOM - max(ndvi, 0) * (_BOTTOM - _TOP), 1)
