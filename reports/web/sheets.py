"""A month of forecasts as the map reads it: its fills, outlines and worded numbers."""

import json
from collections.abc import Callable
from functools import cache, partial
from statistics import mode
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from forecast.advice import risk_as_read
from forecast.errors import InputError
from reports import palette
from reports.archive.grids import Geography
from reports.archive.revisions import Period, Revision, read_table
from reports.bulletin.advice import what_next
from reports.bulletin.tables import hectares
from reports.bulletin.wording import Wording
from reports.drawing import scale_bar, with_dots
from reports.palette import Fill

_WINDOW = ("flowering_since", "spray_from", "spray_until", "decide_on")

_STROKES = {
    "/": "M-2 2l4-4M0 8l8-8M6 10l4-4",
    "\\": "M-2 6l4 4M0 0l8 8M6-2l4 4",
    "x": "M0 0l8 8M0 8l8-8",
    "|": "M4 0v8",
    "-": "M0 4h8",
    "+": "M4 0v8M0 4h8",
}

_DOT = "M3.5 3.5h1v1h-1z"

_SIDE = 700

_NAME_OFFSET = 18  # from a dot, which it would hide

_DETAIL = 0.3  # of a unit of the drawing, which is about a pixel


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
        "file": f"{revision.issue_date}{revision.bulletin.suffix}",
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
        return what_next(case | {"advice": advice}, say) if known else ""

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


def risk_fills(rows: pd.DataFrame) -> NDArray[np.str_]:
    """Each row's fill. An outlook is hatched."""
    kind = np.where(rows["status"] == "outlook", "outlook-", "risk-")
    return np.strings.add(kind, risk_as_read(rows["status"], rows["risk"]))


def fills(say: Wording) -> dict[str, dict[str, str]]:
    """By name, in the legend's order."""

    def entry(label: str, fill: Fill) -> dict[str, str]:
        strokes = _STROKES.get(fill.hatch[0], _DOT) if fill.hatch else ""
        return {"label": label, "colour": fill.colour, "ink": fill.ink, "strokes": strokes}

    found = {f"advice-{k}": entry(say(f"advice.{k}"), f) for k, f in palette.ADVICE.items()}
    for key, fill in palette.RISK.items():
        found[f"risk-{key}"] = entry(label := say(f"risk.{key}"), fill)
        if key in ("high", "moderate", "uncertain", "unclassed"):
            hatched = fill._replace(hatch=palette.OUTLOOK.hatch)
            found[f"outlook-{key}"] = entry(say("web.outlook", risk=label), hatched)
    return found


def outlines(districts: gpd.GeoDataFrame) -> dict[str, Any]:
    """From shapes in metres. The largest come first, so that none hides a smaller one."""
    shapes, dots = with_dots(districts.geometry)
    west, south, east, north = shapes.total_bounds
    scale = _SIDE / max(east - west, north - south)
    drawn = shapes.translate(-west, -north).scale(scale, -scale, origin=(0, 0))
    drawn = drawn.simplify(_DETAIL)[drawn.area.sort_values(ascending=False).index]
    centres = drawn.representative_point()
    beside = np.where(centres.y < _SIDE / 4, _NAME_OFFSET, -_NAME_OFFSET) * dots[drawn.index]
    bar = scale_bar(_SIDE / 4 / scale)
    return {
        "width": round((east - west) * scale, 1),
        "height": round((north - south) * scale, 1),
        "bar": {"length": round(bar * scale, 1), "label": f"{bar / 1000:g} km"},
        "districts": [
            {
                "name": districts["district"][number],
                "path": _path(shape),
                "centre": [
                    round(centres[number].x, 1),
                    round(centres[number].y + beside[number], 1),
                ],
            }
            for number, shape in drawn.items()
        ],
    }


def _path(shape: Any) -> str:
    rings = shapely.get_rings(shapely.get_parts(shape))
    return "".join(
        "M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in ring.coords[:-1]) + "Z" for ring in rings
    )
