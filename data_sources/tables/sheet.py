"""A table's cells as text, and the search for its header."""

from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from data_sources.tables.words import column_key
from forecast.errors import InputError

HEADER_WITHIN = 60


@dataclass(frozen=True)
class Sheet:
    """``cells`` is indexed by line number. ``preamble`` holds the rows above the header."""

    header: list[str]
    cells: pd.DataFrame
    preamble: list[list[str]]


def header_fit(row: list[str], expected: Container[str]) -> tuple[int, int]:
    """A header is the row that has the most ``expected`` column keys, else the widest."""
    return sum(column_key(cell) in expected for cell in row), sum(map(bool, row))


def header_row(rows: list[list[str]], expected: Container[str]) -> int:
    return max(range(len(rows)), key=lambda row: header_fit(rows[row], expected))


def empty(path: Path) -> InputError:
    return InputError(f"{path} is empty. Expected a header row and rows of data.")
