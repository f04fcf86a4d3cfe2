"""The table of grades, groups and yields, joined to plots by name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from data_sources.plots.names import key, some
from data_sources.tables.numbers import Mark
from data_sources.tables.table import Layout, Table
from data_sources.tables.words import DASHES, UNKNOWN, column_key
from forecast.arrays import Floats, Ints
from forecast.errors import InputError, suggestion

MOST_CLASSES = 12

_UNGRADED = UNKNOWN | DASHES | {"unknown"}
_SEVERITY = ["healthy", "health", "none", "trace", "slight", "mild", "moderate", "severe"]
_OF_WHAT = re.compile(r"[ _](infection|disease|rust)$")


@dataclass(frozen=True)
class Columns:
    id: str
    label: str
    group: str | None = None
    yields: str | None = None


@dataclass(frozen=True)
class Labels:
    """By plot. ``y`` indexes ``classes``, and is -1 for an ungraded plot.

    ``ranked`` classes run from healthiest to worst. ``strays`` are the table's plots that the
    images lack.
    """

    classes: tuple[str, ...]
    ranked: bool
    y: Ints
    groups: NDArray[Any] | None
    yields: Floats | None
    strays: list[str]


def read_labels(
    path: Path,
    columns: Columns,
    ids: Sequence[str],
    order: Sequence[str] | None = None,
    decimal: Mark | None = None,
) -> Labels:
    """Classes are ranked if ``order`` or their names say how."""
    table = _open(path, columns, decimal)
    names, grades = table.text(columns.id), _texts(table, columns.label, order or ())
    rows = pd.DataFrame({"plot": names.map(key, na_action="ignore"), "label": grades})
    if columns.yields:
        rows["yield"] = _yields(table, columns.yields)
    table.refuse(names.isna() & grades.notna(), columns.id, "should name the graded plot.")
    if columns.group:
        rows["group"] = _texts(table, columns.group)
        problem = "should name the graded plot's group."
        table.refuse(rows["group"].isna() & grades.notna(), columns.group, problem)
    rows = rows.dropna(subset="plot").drop_duplicates()
    problem = "is on an earlier line too, with other values. Keep one row for each plot."
    table.refuse(rows["plot"].duplicated(), columns.id, problem)

    plots = [key(name) for name in ids]
    matched = rows["plot"].isin(plots)
    if not matched.any():
        raise InputError(
            f"No {columns.id!r} in {path} ({some(list(names.dropna()), 3)}) names a plot of the "
            f"images ({some(ids, 3)}). Name the column that does with --id."
        )
    joined = rows.set_index("plot").reindex(plots)
    spelt = table.text(columns.label).groupby(grades).agg(lambda texts: texts.mode().iloc[0])
    found = sorted(joined["label"].dropna().unique())
    ranked = _in_order(path, spelt[found].to_dict(), order, columns)
    classes = ranked or found
    return Labels(
        tuple(spelt[classes]),
        ranked is not None,
        pd.Index(classes).get_indexer(joined["label"]),
        joined["group"].fillna("").to_numpy(dtype=str) if columns.group else None,
        joined["yield"].to_numpy(dtype=float) if columns.yields else None,
        list(names[rows.index[~matched]]),
    )


def _open(path: Path, columns: Columns, decimal: Mark | None) -> Table:
    options = {"--id": columns.id, "--label": columns.label}
    options |= {o: c for o, c in [("--group", columns.group), ("--yield", columns.yields)] if c}
    table = Table(path, list(options.values()), Layout(decimal=decimal, from_options=True))
    for option, name in options.items():
        if name not in table:
            hint = suggestion(name, table.header)
            raise InputError(f"{path} has no column {name!r}. {hint} Name it with {option}.")
        if option != "--label" and column_key(name) == column_key(columns.label):
            raise InputError(f"--label and {option} both name {name!r}. Give each its own column.")
    if not len(table):
        raise InputError(f"{path} has no rows under its header. Add one for each plot.")
    return table


def _yields(table: Table, column: str) -> pd.Series:
    yields = table.numbers(column)
    table.refuse(yields < 0, column, "is a negative yield. Leave the cell empty if it is unknown.")
    return yields


def _texts(table: Table, column: str, meant: Sequence[str] = ()) -> pd.Series:
    """Blanks such as NA are missing, unless they are ``meant``. Beside a plus, a minus is meant."""
    keys = table.text(column).map(key, na_action="ignore")
    kept = {*map(key, meant), *("-–" if keys.isin(["+", "++"]).any() else "")}
    return keys.mask(keys.isin(_UNGRADED - kept))


def _by_severity(found: list[str]) -> list[str] | None:
    words = {_OF_WHAT.sub("", name): name for name in found}
    ranked = [words[word] for word in _SEVERITY if word in words]
    return ranked if len(ranked) == len(found) else None


def _in_order(
    path: Path, spelt: dict[str, str], order: Sequence[str] | None, columns: Columns
) -> list[str] | None:
    """The classes from healthiest to worst, if that is known."""
    found = sorted(spelt)
    listed = some([spelt[name] for name in found], MOST_CLASSES)
    if not 2 <= len(found) <= MOST_CLASSES:
        raise InputError(
            f"{path}: the plots have {len(found)} classes in {columns.label!r} ({listed}), and a "
            f"model takes 2 to {MOST_CLASSES}. Give grades, such as healthy, mild and severe."
        )
    if order and sorted(map(key, order)) != found:
        raise InputError(f"--classes must list each class of {path} once: {listed}.")
    ranked = [key(name) for name in order] if order else _by_severity(found)
    if columns.yields and not ranked:
        raise InputError(
            "Yield loss needs to know which class is healthy and which is worst. List the classes "
            f"({listed}) from healthiest to worst in --classes."
        )
    return ranked
