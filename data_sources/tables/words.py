"""Names and words as people type them."""

import re
import unicodedata
from functools import lru_cache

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
