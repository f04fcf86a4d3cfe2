"""What a bulletin says."""

import json

from pypdf import PdfReader


def text_of(pdf):
    """Of a path or an open file, on one line."""
    return " ".join(" ".join(page.extract_text() for page in PdfReader(pdf).pages).split())


def content_of(home, day):
    """Of the day's last revision."""
    return json.loads(max((home / "archive" / str(day)).glob("*/bulletin.json")).read_bytes())
