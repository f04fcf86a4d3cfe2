"""A month of forecasts as the map reads it. Every number is worded here, as in the bulletin."""

import json
from collections.abc import Callable
from functools import cache, partial
from statistics import mode
from typing import Any

import pandas as pd

from forecast.errors import InputError
from reports.archive.periods import Period, read_table
from reports.archive.revisions import Revision
from reports.archive.shapes import Geography
from reports.bulletin.tables import hectares, spray_window
from reports.bulletin.wording import Wording
from reports.web.fills import risk_fills

_WINDOW = ("flowering_since", "spray_from", "spray_until")


def month_sheets(month: Period, say: Wording) -> dict[str, Any]:
    """A sheet for each date and disease, whose districts are the rows from ``start`` to ``end``.

    A column holds its distinct ``values`` once, and a code for each row.
    """
    sheets: list[dict[str, Any]] = []
    tables = []
    for revision in month.current:
        rows = revision.read("districts")
        about, content = _about(revision, say), _bulletin(revision)
        for told in content["diseases"]:
            tables.append(own := rows[rows["disease"] == told["key"]])
            start = sheets[-1]["end"] if sheets else 0
            years = [day.year for day in own["flowering"].dropna()] or [revision.issue_date.year]
            sheets.append(
                about
                | {key: content[key] for key in ("dateline", "comment", "gaps", "credits")}
                | {key: told[key] for key in ("name", "output", "headline", "notes", "trust")}
                | {"disease": told["key"], "start": start, "end": start + len(own)}
                | {"season": mode(years)}
            )
    columns = {}
    for name, cells in _columns(pd.concat(tables, ignore_index=True), say).items():
        codes, values = pd.factorize(pd.Series(cells))
        columns[name] = {"values": values.tolist(), "codes": codes.tolist()}
    return {"sheets": sheets, "columns": columns}


def _about(revision: Revision, say: Wording) -> dict[str, Any]:
    run = read_table(revision.folder / "runs.parquet")
    return {
        "date": str(revision.issue_date),
        "day": say.day(revision.issue_date),
        "full_day": say.day(revision.issue_date, year=True),
        "kind": revision.kind,
        "revision": revision.number,
        "synthetic": run["synthetic"][0].as_py(),
        "shapes": Geography.of(revision).shapes,
    }


def _bulletin(revision: Revision) -> Any:
    path = revision.folder / "bulletin.json"
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        raise InputError(f"{path} is missing or damaged. Restore it from a backup.") from None


def _columns(rows: pd.DataFrame, say: Wording) -> dict[str, Any]:
    names = say.phrases["risk"]

    def each(word: Callable[..., str], *columns: str) -> list[str]:
        cells = (rows[name].to_numpy(object, na_value=None) for name in columns)
        return list(map(cache(word), *cells))

    def reading(status: str | None, risk: str | None, chance: float, index: float) -> str:
        word = names["outlook" if status == "outlook" else risk] if risk else ""
        if index is not None:
            value = say.number(index, ".3g")
            return say("web.index" if word else "web.bare_index", risk=word, value=value)
        if chance is not None:
            return f"{word} {say.chance(chance)}".strip()
        return str(names[status]) if status else ""

    def span(advice: str | None, known: Any, first: Any, last: Any) -> str:
        return say.span(first, last) if known and advice != "window_closed" else ""

    def window(advice: str | None, known: Any, *days: Any) -> str:
        case = dict(zip(_WINDOW, days, strict=True))
        return spray_window(case, say) if known and advice != "window_closed" else ""

    dated = "advice", "first_flowering"
    return {
        "district": rows["district"],
        "advice": "advice-" + rows["advice"].fillna("no_crop"),
        "risk": risk_fills(rows),
        "value": rows["probability"].round(3).fillna(rows["index"].round(6)),
        "reading": each(reading, "status", "risk", "probability", "index"),
        "today": each(reading, "advice_status", "advice_risk", "advice_probability", "index"),
        "hectares": each(partial(hectares, say), "status", "hectares_at_risk"),
        "flowering": each(lambda day: say.day(day) if day else "", "flowering"),
        "since": each(span, *dated, "flowering_since", "spray_from"),
        "window": each(window, *dated, *_WINDOW),
    }
