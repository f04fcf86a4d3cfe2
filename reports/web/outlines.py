"""The districts as SVG paths."""

from typing import Any

import geopandas as gpd
import numpy as np
import shapely

from reports.drawing import scale_bar

_SIDE = 700
_DETAIL = 0.3  # of a unit of the drawing, which is about a pixel


def outlines(districts: gpd.GeoDataFrame) -> dict[str, Any]:
    """From shapes in metres. The largest come first, so that none hides a smaller one."""
    west, south, east, north = districts.total_bounds
    scale = _SIDE / max(east - west, north - south)
    drawn = districts.geometry.translate(-west, -north).scale(scale, -scale, origin=(0, 0))
    drawn = drawn.simplify(_DETAIL)[drawn.area.sort_values(ascending=False).index]
    bar = scale_bar(_SIDE / 4 / scale)
    return {
        "width": round((east - west) * scale, 1),
        "height": round((north - south) * scale, 1),
        "bar": {"length": round(bar * scale, 1), "label": f"{bar / 1000:g} km"},
        "districts": [
            {
                "name": districts["district"][number],
                "path": _path(shape),
                "centre": np.round(shape.representative_point().coords[0], 1).tolist(),
            }
            for number, shape in drawn.items()
        ],
    }


def _path(shape: Any) -> str:
    rings = shapely.get_rings(shapely.get_parts(shape))
    return "".join(
        "M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in ring.coords[:-1]) + "Z" for ring in rings
    )
