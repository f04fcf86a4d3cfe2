"""Numbers as people type them."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Literal

Mark = Literal[".", ","]

_DRESSING = re.compile(r"[\s'’%]")
_DEGREES = re.compile(
    r"(?P<before>[-+NSEWOL]?) *(?P<degrees>\d+(?:\.\d*)?(?:E[-+]\d+)?|\.\d+)"
    r"(?:[°: ] *(?:(?P<minutes>\d+(?:\.\d+)?)[′'’: ]*(?:(?<!\d)(?P<seconds>\d+(?:\.\d+)?))?)?)?"
    r"[′'’\"” ]*(?P<after>[NSEWOL]?)"
)
_EITHER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def _form(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands}]\d{{3}})+)"
    return re.compile(rf"[-+]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?")


_FORMS: dict[Mark, re.Pattern[str]] = {".": _form(".", ","), ",": _form(",", ".")}


def _bare(text: str) -> str:
    return (
        _DRESSING.sub("", unicodedata.normalize("NFKC", text)).replace("−", "-").replace("–", "-")
    )


def marks_shown(texts: Iterable[str]) -> set[Mark]:
    """The decimal marks that some text proves. "12,5" proves one; "1,250" and "12" do not."""
    shown: set[Mark] = set()
    for text in map(_bare, texts):
        if len(fits := [mark for mark, form in _FORMS.items() if form.fullmatch(text)]) == 1:
            shown.add(fits[0])
    return shown


def ambiguous(text: str) -> bool:
    """Whether the text is one number with a decimal point and another with a decimal comma."""
    return bool(_EITHER.fullmatch(_bare(text)))


def parse_number(text: str, mark: Mark) -> float:
    """``mark`` settles only what the text leaves open."""
    text = _bare(text)
    for each in sorted(_FORMS, key=lambda each: each != mark):
        if _FORMS[each].fullmatch(text):
            return float(text.replace("," if each == "." else ".", "").replace(",", "."))
    raise ValueError("is not a number. Correct it, or leave the cell empty.")


def parse_degrees(text: str, sides: str) -> float:
    """−28.25, 28,25 S or 28°15′00″S. ``sides`` has the letters allowed; S, W and O are negative."""
    text = unicodedata.normalize("NFKC", text[:100].replace("º", "°")).upper()
    found = _DEGREES.fullmatch(text.translate(str.maketrans(",−–", ".--")))
    if found and (side := found["before"] + found["after"]) in ("", "+", "-", *sides):
        minutes, seconds = (float(found[part] or 0) for part in ("minutes", "seconds"))
        if max(minutes, seconds) < 60:
            size = float(found["degrees"]) + minutes / 60 + seconds / 3600
            return -size if side in ("-", "S", "W", "O") else size
    raise ValueError("is not a position in degrees. Write it as -28.25 or 28°15′S.")
