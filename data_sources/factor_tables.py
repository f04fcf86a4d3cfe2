"""Any table of factors, for ``model fit`` and ``model predict``."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from data_sources.labels import read_labels
from data_sources.tables.sheets import read_sheet
from data_sources.tables.table import Layout, Table
from data_sources.tables.units import MISSING_CODES
from data_sources.tables.values import (
    DASHES,
    UNKNOWN,
    YES,
    column_key,
    parse_number,
    tidy,
    value_key,
)
from forecast.arrays import Floats
from forecast.errors import InputError, some, suggestion
from forecast.fields import resistance_score
from forecast.learning.labelled import Labelled
from forecast.learning.trained import Column, encode

MOST_ROWS, MOST_COLUMNS = 50_000, 5_000
_MOST_LEVELS = 12
_POSITIVE = (YES - {"s", "x"}) | {"epidemic", "diseased", "infected", "present"}
_IDS = {"", "id", "index", "row", "unnamed_0"}


def open_table(path: Path, wanted: Collection[str], layout: Layout) -> Table:
    """Every column goes by the name in the header, or by the name in ``wanted`` that matches it."""
    asked = {column_key(name): name for name in wanted}
    header = read_sheet(path, asked).header
    if len(header) > MOST_COLUMNS:
        raise InputError(f"{path} has {len(header):,} columns; the limit is {MOST_COLUMNS:,}.")
    header = [tidy(name) for name in header]
    asked = {key: name for key, name in asked.items() if name not in header}
    names = [asked.get(column_key(name), name) for name in header if name]
    table = Table(path, names, layout)
    for name in wanted:
        if name not in table:
            raise InputError(f"{path} has no column {name!r}. {suggestion(name, names)}")
    return table


@dataclass(frozen=True)
class FactorTable:
    """``rows`` has the ``columns``, NaN where missing, and 1 for the class ``positive``.

    ``skipped`` says why each column that is no factor was passed over.
    """

    rows: Labelled[Floats]
    columns: tuple[Column, ...]
    positive: str
    skipped: dict[str, str]
    unlabelled: int


def read_factor_table(
    path: Path,
    label: str,
    group: str | None,
    positive: str | None,
    ignore: list[str],
    layout: Layout,
) -> FactorTable:
    roles = [label, *filter(None, [group]), *ignore]
    table = open_table(path, roles, layout)
    if len(table) > MOST_ROWS:
        raise InputError(f"{path} has {len(table):,} rows; the limit is {MOST_ROWS:,}.")
    labelled = read_labels(table, label, group, most_classes=MOST_ROWS)
    classes = [_level(name) for name in labelled.classes]
    positive, rows = _positive(table, label, classes, positive), table.lines[labelled.X]
    columns: list[Column] = []
    skipped = {}
    for name in (name for name in table.names if name not in roles):
        if isinstance(found := _describe(table, name, rows), str):
            skipped[name] = found
        else:
            columns += found
    if not columns:
        raise InputError(
            f"{path} has no column that can serve as a factor. Add numbers or classes."
        )
    X = encode(tuple(columns), read_values(table, columns).loc[rows])
    y = (np.array(classes)[labelled.y] == positive).astype(int)
    unlabelled = len(table) - len(rows)
    return FactorTable(
        Labelled(X, y, labelled.groups), tuple(columns), positive, skipped, unlabelled
    )


def read_values(table: Table, columns: Collection[Column]) -> pd.DataFrame:
    values = {}
    for name, kind in {column.source: column.kind for column in columns}.items():
        if kind == "number":
            numbers = table.numbers(name)
            values[name] = numbers.mask(
                numbers.isin([code for code in MISSING_CODES if code <= -999])
            )
        elif kind == "resistance":
            values[name] = table.parsed(name, resistance_score)
        else:
            values[name] = _levels(table, name)
    return pd.DataFrame(values, index=table.lines)


def _levels(table: Table, name: str) -> pd.Series:
    """A class may be called "none"."""
    return table.parsed(name, _level, "str", UNKNOWN | DASHES)


def _level(text: str) -> str:
    """A class's name, the same however a spreadsheet cased it or wrote its number."""
    return f"{parse_number(text, '.'):.15g}" if _parses(text) else value_key(text)


def _parses(text: str, as_resistance: bool = False) -> bool:
    try:
        resistance_score(text) if as_resistance else parse_number(text, ".")
    except ValueError:
        return False
    return True


def _positive(table: Table, label: str, classes: list[str], given: str | None) -> str:
    if given is not None:
        if _level(given) in classes:
            return _level(given)
    elif len(classes) == 2 and len(found := _POSITIVE & set(classes)) == 1:
        return min(found)
    raise InputError(
        f"{table.path}: {label!r} holds {some(classes, 6)}. Give 0 and 1, or name the epidemic "
        "class with --positive."
    )


def _describe(table: Table, name: str, rows: pd.Index) -> list[Column] | str:
    """The model's columns for one of the table's, or why it gives none."""
    cells = _levels(table, name)[rows].dropna()
    levels = sorted(cells.unique())
    if len(levels) < 2 or len(cells) < len(rows) / 2:
        return "constant or mostly empty"
    known = [level for level in levels if level != "none"]  # which is also Python's blank
    if np.mean([_parses(level) for level in known]) > 0.5:  # the rest are typing errors to report
        steps = table.numbers(name).sort_values().diff().dropna()
        counts_rows = column_key(name) in _IDS or (steps == 1).all()
        return "a row number" if counts_rows else [Column(name, "number")]
    varieties = cells.map(partial(_parses, as_resistance=True)).mean() > 0.8
    if varieties and "resist" in column_key(name):
        return [Column(name, "resistance")]
    if len(levels) > _MOST_LEVELS:
        return f"text with over {_MOST_LEVELS} different values"
    return [Column(name, "level", level, tuple(levels)) for level in levels]
