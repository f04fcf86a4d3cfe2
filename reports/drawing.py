"""What the maps and charts share."""

from typing import Any

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.path import Path as Outline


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
