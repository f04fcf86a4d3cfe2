"""Names, words and numbers as people type them."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

UNKNOWN = frozenset({"", "?", "na", "n/a", "#n/a", "nan", "nat", "null"})
"""What is missing even among classes, of which "none" and "-" may be two."""
DASHES = frozenset({"-", "--", "—", "–", ".", "...", "…"})
BLANKS = UNKNOWN | DASHES | {"none"}
YES = frozenset({"1", "yes", "y", "true", "t", "x", "sim", "s", "verdadeiro", "是"})
NO = frozenset({"0", "no", "n", "false", "f", "não", "nao", "falso", "否"})


def tidy(text: str) -> str:
    """The text as it looks: one form for each accent and space, and no space around it."""
    if not text.isascii():
        text = re.sub("[\xa0\u202f]", " ", re.sub("[\u200b\ufeff]", "", text))
        text = unicodedata.normalize("NFC", text)
    return text.strip()


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """A column's name without its letter case, accents, spacing or punctuation."""
    letters = (c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    return re.sub(r"[^\w.]+", "_", "".join(letters).casefold()).strip("_.")


def value_key(text: str) -> str:
    """What two spellings of a name or class share. Spreadsheets turn 007 into 7, and 7 into 7.0."""
    key = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    whole = re.fullmatch(r"0*(\d+)([.,]00?)?", key[:100])
    return whole[1] if whole and len(key) < 100 else re.sub(r"(?<=[^\W\d])\.$", "", key)


def class_key(text: str) -> str:
    """The same, but empty if the class is unknown."""
    return "" if (key := value_key(text)) in UNKNOWN else key


def yes_or_no(text: str) -> bool:
    if (key := value_key(text)) not in YES | NO:
        raise ValueError("is neither yes nor no.")
    return key in YES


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
