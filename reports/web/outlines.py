"""The districts as SVG paths."""

from typing import Any

import geopandas as gpd
import numpy as np
import shapely

from reports.drawing import scale_bar, with_dots

_SIDE = 700
_NAME_OFFSET = 18  # from a dot, which it would hide
_DETAIL = 0.3  # of a unit of the drawing, which is about a pixel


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
