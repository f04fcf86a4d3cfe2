"""What a bulletin says."""

import json

from pypdf import PdfReader

from jobs import run


def text_of(pdf):
    """Of a path or an open file, on one line."""
    return " ".join(" ".join(page.extract_text() for page in PdfReader(pdf).pages).split())


def content_of(home, day):
    """Of the day's last revision."""
    return json.loads(max((home / "archive" / str(day)).glob("*/bulletin.json")).read_bytes())


def undrawn(workspace, day=None, now=None):
    """Forecast and archive a morning, with its bulletin's words. Drawing would take far longer."""
    return run.archive(workspace, run.forecast(workspace, day, now))


def words_of(revision):
    """Every sentence and cell of a revision's bulletin, on one line."""

    def texts(part):
        if isinstance(part, dict | list):
            for inner in part.values() if isinstance(part, dict) else part:
                yield from texts(inner)
        elif isinstance(part, str):
            yield from part.split()

    return " ".join(texts(revision.words()))
