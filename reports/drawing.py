"""What the maps and charts that matplotlib draws share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import shapely
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.path import Path as Outline

from data_sources.storage import atomic
from reports.typesetting import USUAL_FONT, fonts_for

# Told apart with any colour vision. None is green or red, which would suggest safe or diseased.
_COLOURS = ("#0072b2", "#e69f00", "#cc79a7", "#56b4e9", "#f0e442", "#332288")


def outline(shapes: Any) -> Outline:
    """One polygon or several, with their holes."""
    rings = shapely.get_rings(shapely.get_parts(shapely.orient_polygons(shapes)))
    return Outline.make_compound_path(*(Outline(np.array(r.coords), closed=True) for r in rings))


def distinct_colours(count: int) -> list[str]:
    """For classes or curves that have no order."""
    if count <= len(_COLOURS):
        return list(_COLOURS[:count])
    return [to_hex(colour) for colour in matplotlib.colormaps["turbo"](np.linspace(0, 1, count))]


def literal(text: str) -> str:
    """Users' text, which matplotlib must not read as a formula."""
    return text.replace("$", r"\$")


def open_frame(axes: Axes, label_size: float = 7.5) -> None:
    axes.tick_params(labelsize=label_size, length=2)
    axes.spines[["top", "right"]].set_visible(False)


def save_figure(figure: Figure, path: Path, dpi: int, *, tight: bool = False) -> None:
    """In the format that its suffix names, such as PNG or SVG. ``tight`` trims the margins."""
    with atomic(path) as draft, boxes_for_missing_glyphs():
        options: dict[str, Any] = {"bbox_inches": "tight" if tight else None}
        if path.suffix == ".png":
            options["pil_kwargs"] = {"compress_level": 2}  # twice as fast, and a little larger
        figure.savefig(draft, dpi=dpi, format=path.suffix[1:], **options)


@contextmanager
def boxes_for_missing_glyphs() -> Iterator[None]:
    """Silence matplotlib's warning for each character: ``missing_font`` says it once."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        yield


def drawing_fonts(text: str) -> list[str]:
    """The families that show a text, made known to matplotlib."""
    families = fonts_for(text)
    for path in families.values():
        _register(path)
    return list(families)


@cache
def _register(path: str) -> None:
    if path != USUAL_FONT:  # matplotlib's own list may predate the font
        font_manager.fontManager.addfont(path)
