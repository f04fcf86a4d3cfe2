"""A bulletin's content, as the archive gives it back in any language."""

from typing import Any

from reports.archive.revisions import Revision
from reports.languages.wording import Wording

Told = dict[str, Any]
"""All that a bulletin says of one disease."""


def in_words(stated: dict[str, Any], say: Wording) -> dict[str, Any]:
    """All that a bulletin has ``stated``, in one language."""
    return {"language": say.language, **say.all_of(stated)}


def translated(revision: Revision, say: Wording) -> dict[str, Any] | None:
    """A revision's bulletin in the language of ``say``. None if it kept no facts, or has one that
    this version cannot word: its words as issued still stand."""
    try:
        return in_words(stated, say) if (stated := revision.facts()) else None
    except KeyError:
        return None


def most_urgent_first(diseases: list[Told]) -> tuple[list[Told], list[Told]]:
    """A bulletin's diseases in season, and the others. An older bulletin keeps its own order."""
    ranked = sorted(diseases, key=lambda disease: disease.get("order", 0))
    brief = [disease for disease in ranked if disease.get("one_line")]
    return [disease for disease in ranked if not disease.get("one_line")], brief


def short_name(disease: Told) -> str:
    """Without its crop. An older bulletin has only the whole name."""
    return str(disease.get("short_name", disease["name"]))


def in_one_line(disease: Told, say: Wording) -> str:
    """All that is said of a disease that is out of season, or that the stations cannot support."""
    return say("line.labelled", label=disease["name"], text=disease["headline"])
