"""Scouts' counts of leaves at each level of leaf blast."""

from pathlib import Path

import numpy as np
import pandas as pd

from data_sources.spectra.collection import Reading
from data_sources.spectra.tables import open_table, text_columns
from data_sources.tables.files import read_sheet
from data_sources.tables.words import column_key
from forecast.arrays import Floats
from forecast.errors import InputError
from forecast.spectra.severity import HIGHEST_LEVEL

_LEVELS = [f"level_{level}" for level in range(HIGHEST_LEVEL + 1)]


def read_leaf_counts(path: Path) -> tuple[pd.DataFrame, Floats]:
    """The table as text, and its counts as (sites, levels). An empty cell is 0, and NA unknown."""
    table, names = open_table(path, read_sheet(path, _LEVELS).header, Reading())
    spelling = {column_key(name): name for name in names}
    if sorted(key for key in spelling if key.startswith("level_")) != _LEVELS:
        raise InputError(f"{path} needs the columns level_0 to level_5, and no other level.")
    counts = [
        table.numbers(spelling[level]).mask(table.text(spelling[level]).isna(), 0)
        for level in _LEVELS
    ]
    for level, leaves in zip(_LEVELS, counts, strict=True):
        table.refuse((leaves < 0) | (leaves % 1 > 0), spelling[level], "is not a count of leaves.")
    return text_columns(table, names), np.column_stack(counts)
