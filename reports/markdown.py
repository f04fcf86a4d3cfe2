"""Markdown that also reads as plain text."""

import re
from collections.abc import Sequence


def escaped(text: object) -> str:
    """Users' text, kept from acting as markup."""
    return re.sub(r"([\\|<>`*\[\]])", r"\\\1", " ".join(str(text).split()))


def table(cells: Sequence[Sequence[object]]) -> str:
    """The first row is the header."""
    rows = [[escaped(cell) for cell in row] for row in cells]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)
