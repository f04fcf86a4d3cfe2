"""Text that people and instruments wrote."""

import re
import unicodedata
from pathlib import Path

from charset_normalizer import from_bytes

_UNKNOWN = {"na", "n/a", "#n/a", "nan", "null", "?"}  # "none" and "-" may be classes


def decoded(path: Path) -> str:
    """A header's text. Instruments pad theirs with NUL, so no amount of noise disqualifies it."""
    found = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "latin_1"], threshold=9)
    return re.sub(r"\r+\n?", "\n", str(found.best()).lstrip("\ufeff"))


def category_key(text: str) -> str:
    """The same for "Healthy" and "healthy ", and for "2" and "2.0"; empty if unknown."""
    key = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return "" if key in _UNKNOWN else re.sub(r"^(\d+)[.,]0{1,2}$", r"\1", key)
