"""What maps, charts and PDFs share: shapes, fonts for any script, and typesetting by Typst."""

import json
import os
import unicodedata
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

import geopandas as gpd
import matplotlib
import numpy as np
import pandas as pd
import shapely
import typst
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.path import Path as Outline

from data_sources.storage import atomic

_DOT_RADIUS = 0.008  # of the map's longer side

# Told apart with any colour vision. None is green or red, which would suggest safe or diseased.
_COLOURS = ("#0072b2", "#e69f00", "#cc79a7", "#56b4e9", "#f0e442", "#332288")

FONTS_VARIABLE = "PHYTOCAST_FONTS"
"""Names a folder of fonts to search in place of the system's."""

BUNDLED = Path(matplotlib.get_data_path()) / "fonts" / "ttf"

_FIRST = str(BUNDLED / "DejaVuSans.ttf")

_CJK = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "IDEOGRAPHIC", "FULLWIDTH")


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


def fonts_for(text: str) -> dict[str, str]:
    """Each family needed, with its file: DejaVu Sans, then the system's for other characters.

    A character that no font has is drawn as a box. ``missing_font`` tells of it.
    """
    return _search_fonts(text)[0]


def missing_font(text: str) -> str | None:
    """A sentence that names the font to install, if none can show all of a text."""
    if not (missing := _search_fonts(text)[1]):
        return None
    example = min(missing)
    package = "fonts-noto-cjk" if _is_cjk(example) else "fonts-noto-core"
    return (
        f"No installed font can show {example!r} ({unicodedata.name(example, 'unnamed')}). "
        f"Install Noto Sans for that script; on Debian or Ubuntu the package is {package}."
    )


@contextmanager
def boxes_for_missing_glyphs() -> Iterator[None]:
    """Silence matplotlib's warning for each character: ``missing_font`` says it once."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        yield


def _search_fonts(text: str) -> tuple[dict[str, str], set[str]]:
    """The families that show a text, and its characters that none has."""
    wanted = {c for c in set(text) if unicodedata.category(c)[0] in "LMN" or _is_cjk(c)}
    families, wanted = {"DejaVu Sans": _FIRST}, wanted - _shown(_FIRST, wanted)
    for path in _system_fonts() if wanted else ():
        if shown := _shown(path, wanted):
            families[FT2Font(path).family_name] = path
            wanted -= shown
    return families, wanted


def drawing_fonts(text: str) -> list[str]:
    """The same families, made known to matplotlib."""
    families = fonts_for(text)
    for path in families.values():
        _register(path)
    return list(families)


@cache
def _register(path: str) -> None:
    if path != _FIRST:  # matplotlib's own list may predate the font
        font_manager.fontManager.addfont(path)


def _is_cjk(character: str) -> bool:
    return unicodedata.name(character, "").startswith(_CJK)


def _system_fonts() -> list[str]:
    def plainness(path: str) -> tuple[bool, ...]:
        return "Noto" not in path, "Sans" not in path, "Regular" not in path

    folder = os.environ.get(FONTS_VARIABLE)
    return sorted(sorted(font_manager.findSystemFonts([folder] if folder else None)), key=plainness)


def _shown(path: str, characters: set[str]) -> set[str]:
    if not characters:
        return set()
    try:
        font = FT2Font(path)
    except (RuntimeError, OSError):
        return set()
    return {character for character in characters if font.get_char_index(ord(character))}


def typeset(template: Traversable, content: Mapping[str, Any], work: Path, pdf: Path) -> None:
    """The template reads ``content.json``, with ``fonts`` added, and any images in ``work``."""
    fonts = fonts_for(json.dumps(content, ensure_ascii=False))
    (work / "content.json").write_text(json.dumps({**content, "fonts": list(fonts)}))
    (work / "main.typ").write_bytes(template.read_bytes())
    folders = sorted({BUNDLED, *(Path(file).parent for file in fonts.values())})
    # Typst's own writing would not report a full disk as an OSError.
    pdf.write_bytes(typst.compile(work / "main.typ", font_paths=folders, ignore_system_fonts=True))
