"""The one error that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad settings or input. The message names the file, the place and the fix."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence offering the nearest valid name, or listing them if none is near."""
    names = list(choices)
    if nearest := get_close_matches(word.lower(), names, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {', '.join(names[:30])}{', …' if len(names) > 30 else ''}."
