"""Classes and groups as people type them, for tables of factors, spectra and plots alike."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
import pandas as pd

from data_sources.tables.values import DASHES, UNKNOWN, value_key
from forecast.arrays import Ints
from forecast.errors import InputError, some
from forecast.learning.labelled import Labelled

_UNLABELLED = UNKNOWN | DASHES | {"unknown"}
_SEVERITY = ["healthy", "health", "none", "trace", "slight", "mild", "moderate", "severe"]
_OF_WHAT = re.compile(r"[ _](infection|disease|rust)$")
_GRADE = re.compile(r"(\d+(?:[.,]\d+)?) ?%?")


class TextColumns(Protocol):
    """A table, or the columns beside some spectra."""

    @property
    def path(self) -> Path: ...

    def text(self, name: str) -> pd.Series: ...

    def refuse(self, bad: pd.Series, name: str, problem: str) -> None: ...


def categories(table: TextColumns, column: str, known: Sequence[str] = ()) -> pd.Series:
    """A column with one spelling for each value: the ``known`` one, else the commonest.

    Blanks such as NA become "", unless they are known. Beside a plus, a minus is a class too.
    """
    cells = table.text(column).fillna("")
    rarest_first = cells.value_counts().index[::-1]
    spelling = {value_key(text): text for text in (*rarest_first, *known)}
    meant = {*map(value_key, known), *("-–" if spelling.keys() & {"+", "++"} else "")}
    spelling |= dict.fromkeys(_UNLABELLED - meant, "")
    return cells.map({text: spelling[value_key(text)] for text in rarest_first}).astype("str")


def read_labels(
    table: TextColumns,
    label: str,
    group: str | None = None,
    *,
    among: Ints | None = None,
    order: Sequence[str] = (),
    most_classes: int = 50,
    least_in_class: int = 1,
) -> Labelled[Ints]:
    """The rows that have a class, as their positions in the table or in ``among``.

    Parameters
    ----------
    label, group
        The columns of classes, and of the groups that are held out whole.
    among
        The positions of the only rows to read.
    order
        The classes from mildest to worst. Words of severity and numbers order themselves.
    """
    order = [name.strip() for name in order]
    chosen = slice(None) if among is None else among
    labels = categories(table, label, order).iloc[chosen]
    rows = np.flatnonzero(labels != "")
    labels = labels.iloc[rows]
    counts = labels.value_counts()
    if not 2 <= len(counts) <= most_classes:
        raise InputError(
            f"{table.path} has {len(counts)} classes in {label!r} ({some(sorted(counts.index))}), "
            f"and a model takes 2 to {most_classes}. Give classes such as healthy and diseased."
        )
    if counts.min() < least_in_class:
        raise InputError(
            f"{table.path}: the class {counts.idxmin()!r} has too few rows: {counts.min()}, and "
            f"each needs {least_in_class}. Correct its spelling, merge it with another, or add "
            "more."
        )
    if order and sorted(order) != sorted(counts.index):
        raise InputError(
            f"The order must list each class of {table.path} once: "
            f"{some(list(counts.index), most_classes)}."
        )
    ranked = tuple(order) or by_severity(counts.index)
    classes = ranked or tuple(sorted(counts.index, key=_counting_order))
    groups = read_groups(table, group, rows if among is None else among[rows]) if group else None
    ordered = bool(ranked) or all(_GRADE.fullmatch(value_key(name)) for name in classes)
    return Labelled(rows, pd.Index(classes).get_indexer(labels), groups, ordered, classes)


def read_groups(table: TextColumns, column: str, positions: Ints) -> Ints:
    """A code for the group of each of these rows."""
    names = categories(table, column).iloc[positions]
    table.refuse(names == "", column, "needs the row's group.")
    return np.asarray(np.unique(names.map(value_key), return_inverse=True)[1])


def by_severity(classes: Collection[str]) -> tuple[str, ...]:
    """The classes from healthiest to worst, if their names all say so; else nothing."""
    words = {_OF_WHAT.sub("", value_key(name)): name for name in classes}
    ranked = tuple(words[word] for word in _SEVERITY if word in words)
    return ranked if len(ranked) == len(classes) else ()


def _counting_order(name: str) -> tuple[float, str]:
    grade = _GRADE.fullmatch(key := value_key(name))
    return float(grade[1].replace(",", ".")) if grade else 0, key
