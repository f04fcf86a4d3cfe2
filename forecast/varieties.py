"""Classes of variety resistance, on one scale from very susceptible (0) to resistant (4)."""

import re
import unicodedata

CLASSES = {
    "VS": "very susceptible",
    "S": "susceptible",
    "MS": "moderately susceptible",
    "MR": "moderately resistant",
    "R": "resistant",
}
_SCORES = {
    name.lower(): float(score) for score, names in enumerate(CLASSES.items()) for name in names
}


def resistance_score(text: str) -> float:
    """The score of a class such as ``MS``; one in between, such as ``S/MS``, takes the mean."""
    words = re.sub("[_.]", " ", unicodedata.normalize("NFKC", text).lower())
    parts = [" ".join(part.split()) for part in re.split("[/–-]", words)]
    if not all(part in _SCORES for part in parts):
        raise ValueError(f"is not a variety class. Use {', '.join(CLASSES)}, or two such as S/MS.")
    return sum(_SCORES[part] for part in parts) / len(parts)
