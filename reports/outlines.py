"""Shapes on a map: those too small to see, a scale bar, and outlines and hatches as SVG."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from forecast.arrays import Ints

_DOT_RADIUS = 0.008  # of the map's longer side

_STROKES = {
    "/": "M-2 2l4-4M0 8l8-8M6 10l4-4",
    "\\": "M-2 6l4 4M0 0l8 8M6-2l4 4",
    "x": "M0 0l8 8M0 8l8-8",
    "|": "M4 0v8",
    "-": "M0 4h8",
    "+": "M4 0v8M0 4h8",
    ".": "M3.5 3.5h1v1h-1z",
}


def with_dots(shapes: gpd.GeoSeries) -> tuple[gpd.GeoSeries, pd.Series]:
    """Shapes too small to see, such as far-flung fields, as dots; and which those are."""
    west, south, east, north = shapes.total_bounds
    radius = _DOT_RADIUS * max(east - west, north - south)
    specks = shapes.area < (radius / 2) ** 2
    return shapes.mask(specks, shapes.representative_point().buffer(radius)), specks


def scale_bar(room: float) -> float:
    """The longest round length that fits."""
    power = 10 ** np.floor(np.log10(room))
    return float(max(step * power for step in (1, 2, 5) if step * power <= room))


def hatch_strokes(marks: str) -> str:
    """The SVG path that draws some marks, such as "/", in a tile of 8 by 8."""
    return "".join(_STROKES[mark] for mark in marks)


def ring_steps(shapes: Any, per_unit: int) -> list[Ints]:
    """Each ring as its first point, then the steps to the others, which compress far better."""
    rings = shapely.get_rings(shapely.get_parts(shapes))
    points = np.rint(shapely.get_coordinates(rings) * per_unit).astype(int)
    sizes = shapely.get_num_coordinates(rings)
    steps, starts = np.diff(points, axis=0, prepend=0), sizes.cumsum() - sizes
    steps[starts] = points[starts]
    return np.split(steps, starts)[1:]


def svg_path(shapes: Any) -> str:
    """One polygon or several, with their holes, to a tenth of a unit."""
    rings = ([f"{x:g},{y:g}" for x, y in (steps / 10).tolist()] for steps in ring_steps(shapes, 10))
    return "".join(f"M{start}l{' '.join(steps)}Z" for start, *steps in rings)
