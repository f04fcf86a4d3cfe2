"""A forecaster's signed comment, kept by date until that day's run prints it."""

import unicodedata
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from pydantic import BaseModel

from data_sources.storage import locked, read_record, write_record
from forecast.errors import InputError

MOST_CHARACTERS, MOST_LINES, LONGEST_SIGNATURE = 1000, 12, 100


@dataclass(frozen=True)
class Comment:
    text: str
    signed: str


class _Saved(BaseModel):
    comment: Comment


def read_comment(home: Path, day: date) -> Comment | None:
    saved = read_record(_path(home, day), "comment", _Saved)
    return saved.comment if saved else None


def save_comment(home: Path, day: date, text: str, signed: str) -> None:
    """A day has one comment, so this replaces any other."""
    lines = [_printable(line) for line in text.strip().splitlines()]
    text, signed = "\n".join(lines), _printable(signed)
    if not text.strip() or not signed:
        raise InputError('A comment needs a text and a signature: --signed "Duty forecaster".')
    if len(text) > MOST_CHARACTERS or len(lines) > MOST_LINES or len(signed) > LONGEST_SIGNATURE:
        raise InputError(
            f"A comment holds up to {MOST_CHARACTERS:,} characters on {MOST_LINES} lines, and its "
            f"signature {LONGEST_SIGNATURE}. Shorten it."
        )
    with locked(home):
        write_record(_path(home, day), "comment", _Saved(comment=Comment(text, signed)))


def remove_comment(home: Path, day: date) -> None:
    if not _path(home, day).exists():
        raise InputError(f"There is no comment for {day}.")
    with locked(home):
        _path(home, day).unlink()


def _printable(line: str) -> str:
    words = " ".join(line.split())
    return "".join(c for c in words if unicodedata.category(c) not in ("Cc", "Cs"))


def _path(home: Path, day: date) -> Path:
    return home / "comments" / f"{day}.json"
