"""Fonts that can show a text, whatever its script."""

import unicodedata
from functools import cache
from pathlib import Path

import matplotlib
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from forecast.errors import InputError

BUNDLED = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
_FIRST = str(BUNDLED / "DejaVuSans.ttf")
_CJK = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "IDEOGRAPHIC", "FULLWIDTH")


def fonts_for(text: str) -> dict[str, str]:
    """Each family needed, with its file: DejaVu Sans, then the system's for other characters."""
    wanted = {c for c in set(text) if unicodedata.category(c)[0] in "LMN" or _is_cjk(c)}
    families, wanted = {"DejaVu Sans": _FIRST}, wanted - _shown(_FIRST, wanted)
    for path in _system_fonts() if wanted else ():
        if shown := _shown(path, wanted):
            families[FT2Font(path).family_name] = path
            wanted -= shown
    if wanted:
        example = min(wanted)
        package = "fonts-noto-cjk" if _is_cjk(example) else "fonts-noto-core"
        raise InputError(
            f"No installed font can show {example!r} ({unicodedata.name(example, 'unnamed')}). "
            f"Install Noto Sans for that script; on Debian or Ubuntu the package is {package}."
        )
    return families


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

    return sorted(sorted(font_manager.findSystemFonts()), key=plainness)


def _shown(path: str, characters: set[str]) -> set[str]:
    if not characters:
        return set()
    try:
        font = FT2Font(path)
    except (RuntimeError, OSError):
        return set()
    return {character for character in characters if font.get_char_index(ord(character))}
