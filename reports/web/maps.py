"""The districts' shapes as the pages draw them, and fills that read without their colours."""

from typing import Any

import geopandas as gpd
import numpy as np

from reports import palette
from reports.languages.wording import Wording
from reports.outlines import hatch_strokes, ring_steps, scale_bar, svg_path, with_dots
from reports.palette import Fill

_SIDE = 700

_NAME_OFFSET = 18  # from a dot, which it would hide

_DETAIL = 0.3  # of a unit of the drawing, which is about a pixel

_BORDER_DETAIL = 1e-4  # of the region's width: 80 m for a state

# The bulletin tells these from their neighbours by shade alone, which fails on a phone in the sun.
_MORE_HATCHES = {"moderate": "\\", "prepare": "/", "unclassed": "-"}


def fills(say: Wording) -> dict[str, dict[str, str]]:
    """By name, in the legend's order."""

    def entry(key: str, label: str, fill: Fill, over: str = "") -> dict[str, str]:
        hatch = fill.hatch or _MORE_HATCHES.get(key, "")
        strokes = hatch_strokes(hatch + over)
        return {"label": label, "colour": fill.colour, "ink": fill.ink, "strokes": strokes}

    found = {f"advice-{k}": entry(k, say(f"advice.{k}"), f) for k, f in palette.ADVICE.items()}
    for key, fill in palette.RISK.items():
        label = say(f"risk.{key}")
        if key != "uncertain":  # which only an outlook can be
            found[f"risk-{key}"] = entry(key, label, fill)
        if key in ("high", "moderate", "uncertain", "unclassed"):
            found[f"outlook-{key}"] = entry(key, say("web.outlook", risk=label), fill, over="/")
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
                "path": svg_path(shape),
                "centre": [
                    round(centres[number].x, 1),
                    round(centres[number].y + beside[number], 1),
                ],
            }
            for number, shape in drawn.items()
        ],
    }


def borders(districts: gpd.GeoDataFrame) -> list[dict[str, Any]]:
    """Each district's rings, among which a device finds its own position.

    A ring is a flat list of ``ring_steps``, in ten-thousandths of a degree east and north.
    """
    west, south, east, north = districts.total_bounds
    shapes = districts.geometry.simplify(_BORDER_DETAIL * max(east - west, north - south))
    return [
        {"name": name, "rings": [steps.ravel().tolist() for steps in ring_steps(shape, 10_000)]}
        for name, shape in zip(districts["district"], shapes.to_crs(4326), strict=True)
    ]
