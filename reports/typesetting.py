"""Typesetting by Typst, and fonts for any script.

matplotlib brings the usual font and searches for others. It is slow to import, so text in the
Latin alphabet does without it.
"""

import json
import os
import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from importlib.metadata import distribution
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

import typst

FONTS_VARIABLE = "PHYTOCAST_FONTS"
"""Names a folder of fonts to search in place of the system's."""

_BUNDLED = Path(str(distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/ttf")))
USUAL_FONT = str(_BUNDLED / "DejaVuSans.ttf")
LAST_LATIN = "\u024f"
"""The usual font shows every letter up to this one."""

_CJK = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "IDEOGRAPHIC", "FULLWIDTH")
_PIXELS_PER_INCH = 110


def typeset(template: Traversable, content: Mapping[str, Any], work: Path, out: Path) -> None:
    """Write a PDF, or one page as a PNG, by the suffix of ``out``.

    The template reads ``content.json``, with ``fonts`` added, and any other files in ``work``.
    """
    fonts = fonts_for(json.dumps(content, ensure_ascii=False))
    (work / "content.json").write_text(json.dumps({**content, "fonts": list(fonts)}))
    (work / "main.typ").write_bytes(template.read_bytes())
    folders = sorted({_BUNDLED, *(Path(file).parent for file in fonts.values())})
    options: dict[str, Any] = {"font_paths": _fonts_in(*folders)}
    if out.suffix == ".png":
        options |= {"format": "png", "ppi": _PIXELS_PER_INCH}
    # Typst's own writing would not report a full disk as an OSError.
    out.write_bytes(typst.compile(work / "main.typ", **options))


@lru_cache(maxsize=4)
def _fonts_in(*folders: Path) -> typst.Fonts:
    return typst.Fonts(include_system_fonts=False, font_paths=list(folders))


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


def _search_fonts(text: str) -> tuple[dict[str, str], set[str]]:
    """The families that show a text, and its characters that none has."""
    others = (each for each in set(text) if each > LAST_LATIN)
    wanted = {each for each in others if unicodedata.category(each)[0] in "LMN" or _is_cjk(each)}
    families = {"DejaVu Sans": USUAL_FONT}
    if wanted:
        wanted -= _shown(USUAL_FONT, wanted)[1]
    for path in _system_fonts() if wanted else ():
        family, shown = _shown(path, wanted)
        if shown:
            families[family] = path
            wanted -= shown
        if not wanted:
            break
    return families, wanted


def _is_cjk(character: str) -> bool:
    return unicodedata.name(character, "").startswith(_CJK)


def _system_fonts() -> list[str]:
    from matplotlib import font_manager

    def plainness(path: str) -> tuple[bool, ...]:
        return "Noto" not in path, "Sans" not in path, "Regular" not in path

    folder = os.environ.get(FONTS_VARIABLE)
    return sorted(sorted(font_manager.findSystemFonts([folder] if folder else None)), key=plainness)


def _shown(path: str, characters: set[str]) -> tuple[str, set[str]]:
    """A font's family, and those of some characters that it has."""
    from matplotlib.ft2font import FT2Font

    try:
        font = FT2Font(path)
    except (RuntimeError, OSError):
        return "", set()
    return font.family_name, {each for each in characters if font.get_char_index(ord(each))}
