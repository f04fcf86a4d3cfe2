"""What the maps and charts share."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from matplotlib.axes import Axes
from matplotlib.path import Path as Outline

_DOT_RADIUS = 0.008  # of the map's longer side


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


def outline(shapes: Any) -> Outline:
    """One polygon or several, with their holes."""
    rings = shapely.get_rings(shapely.get_parts(shapely.orient_polygons(shapes)))
    return Outline.make_compound_path(*(Outline(np.array(r.coords), closed=True) for r in rings))


def literal(text: str) -> str:
    """Users' text, which matplotlib must not read as a formula."""
    return text.replace("$", r"\$")


def open_frame(axes: Axes, label_size: float = 7.5) -> None:
    axes.tick_params(labelsize=label_size, length=2)
    axes.spines[["top", "right"]].set_visible(False)
