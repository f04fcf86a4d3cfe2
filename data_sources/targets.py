"""What a detection model learns: a column of classes or of amounts, and the groups in its rows."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from data_sources.labels import TextColumns, categories, read_groups, read_labels
from data_sources.tables.values import Mark, ambiguous, column_key, marks_shown, parse_number
from forecast.arrays import Ints
from forecast.errors import InputError, reworded
from forecast.learning.labelled import Labelled

Kind = Literal["class", "amount"]

NO_GROUP = "none"
"""As the name of the group column: every row stands alone."""

# Whose scans are replicates, widest first; then places, whose rows are only somewhat alike.
_UNITS = (
    "plot",
    "parcela",
    "parcelle",
    "parzelle",
    "小区",
    "pot",
    "tree",
    "plant",
    "planta",
    "leaf",
)
_PLACES = ("trial", "site", "field", "block")
_NAME = re.compile(r"(?:id_?)?(\w+?)(?:[_.]?(?:id|no|nr|num|number|name|code))?")
_FEWEST_GROUPS = 3

_FEW_GRADES, _HIGHEST_GRADE = 6, 12
_FEWEST_AMOUNTS = 10
_MISSING_CODES = (-99, -999, -9999)


@dataclass(frozen=True)
class Labelling:
    """What the user says of the labels. ``order`` lists classes from mildest to worst."""

    label: str
    group: str | None = None
    kind: Kind | None = None
    order: Sequence[str] = ()
    decimal: Mark | None = None


@dataclass(frozen=True)
class Labels:
    """``rows`` holds positions, as ``read_labels`` gives them. ``group`` is the column used."""

    rows: Labelled[Ints]
    group: str | None
    notes: list[str]


def read_target(
    table: TextColumns,
    header: Iterable[str],
    said: Labelling,
    *,
    among: Ints | None = None,
    most_classes: int,
    least_in_class: int,
) -> Labels:
    """The rows that have a class or an amount, grouped by the column named or by an evident one."""
    if said.kind == "amount" and said.order:
        raise InputError("An amount has no classes to list. Leave out their order, or --target.")
    cells = categories(table, said.label, said.order).iloc[slice(None) if among is None else among]
    numbers = _numbers(cells[cells != ""])
    kind = said.kind or ("class" if said.order else _kind(numbers, most_classes, least_in_class))
    numeric, notes = len(numbers) and numbers.notna().all(), []
    if kind == "amount":
        amounts = read_amounts(table, said.label, said.decimal, among).to_numpy()
        known = np.flatnonzero(np.isfinite(amounts))
        if len(known) < _FEWEST_AMOUNTS or np.ptp(amounts[known]) == 0:
            raise InputError(
                f"{table.path} has {len(known)} amounts in {said.label!r}, and a model needs at "
                f"least {_FEWEST_AMOUNTS} that are not all the same."
            )
        rows: Labelled[Ints] = Labelled(known, amounts[known], classes=())
        if not said.kind:
            notes.append(f"{said.label} was read as an amount. For classes, set --target class.")
    else:
        with reworded(after="To measure an amount, set --target amount." if numeric else ""):
            rows = read_labels(
                table,
                said.label,
                among=among,
                order=said.order,
                most_classes=most_classes,
                least_in_class=least_in_class,
            )
        if numeric and len(rows.classes) > 2 and not (said.kind or said.order):
            notes.append(
                f"{said.label} was read as {len(rows.classes)} ordered grades. To measure it as "
                "an amount, set --target amount."
            )
    others = [name for name in header if column_key(name) != column_key(said.label)]
    found = with_groups(table, others, said.group, rows, rows.X if among is None else among[rows.X])
    return replace(found, notes=notes + found.notes)


def _numbers(cells: pd.Series) -> pd.Series:
    """NaN for a cell that is no number."""
    mark: Mark = "," if marks_shown(set(cells)) == {","} else "."

    def number(text: str) -> float:
        try:
            return parse_number(text, mark)
        except ValueError:
            return np.nan

    return cells.map({text: number(text) for text in set(cells)}).astype(float)


def _kind(numbers: pd.Series, most_classes: int, least_in_class: int) -> Kind:
    """Numbers are grades if they are few, small and whole, or well-filled even steps.

    A few cells that are no numbers are slips in a column of amounts, and are then refused.
    """
    counts = numbers.value_counts().sort_index()
    if len(counts) <= _FEW_GRADES or numbers.isna().mean() > 0.2:
        return "class"
    steps = np.diff(counts.index)
    scale = counts.index.isin(range(_HIGHEST_GRADE + 1)).all()
    filled = len(counts) <= most_classes and counts.min() >= least_in_class
    return "class" if scale or (filled and np.allclose(steps, steps[0])) else "amount"


def read_amounts(
    table: TextColumns, column: str, decimal: Mark | None, among: Ints | None = None
) -> pd.Series:
    """A column of numbers, or its rows ``among``; NaN where a label would be missing."""
    blank = categories(table, column) == ""
    cells = table.text(column).mask(blank, "").iloc[slice(None) if among is None else among]
    texts = set(cells) - {""}
    shown = marks_shown(texts)
    if not (decimal or len(shown) == 1):
        hundreds = any(re.fullmatch(r"[1-9]\d\d", text) for text in texts)
        doubtful = [text for text in texts if ambiguous(text) and ("," in text or hundreds)]
        problem = 'may be thousands or decimals. Set --decimal "." or ",".'
        table.refuse(cells.isin(doubtful), column, problem)
    mark, values = decimal or ("," if shown == {","} else "."), {"": np.nan}
    for text in cells[cells != ""].unique():
        try:
            values[text] = parse_number(text, mark)
        except ValueError as error:
            table.refuse(cells == text, column, str(error))
    amounts = cells.map(values).astype(float)
    problem = "looks like a code for a missing value. Leave the cell empty."
    table.refuse(amounts.isin(_MISSING_CODES) | (amounts.abs() > 1e12), column, problem)
    return amounts


def evident_groups(header: Iterable[str]) -> list[str]:
    """The columns whose names say that they are plots, plants or places, in the order to try."""
    stems = {name: _stem(name) for name in header}
    return [name for word in (*_UNITS, *_PLACES) for name, stem in stems.items() if stem == word]


def _stem(name: str) -> str:
    return found[1] if (found := _NAME.fullmatch(column_key(name))) else ""


def with_groups(
    table: TextColumns,
    header: Iterable[str],
    group: str | None,
    rows: Labelled[Ints],
    positions: Ints,
    *,
    to_fit: bool = True,
) -> Labels:
    """``positions`` are the rows' places in the table.

    With no ``group``, the first evident column whose values repeat is used. Where it leaves too few
    groups ``to_fit`` a model, a column of places is passed over, and one of plots is refused.
    """
    if group == NO_GROUP:
        return Labels(rows, None, [])
    if group:
        return Labels(replace(rows, groups=read_groups(table, group, positions)), group, [])
    notes: list[str] = []
    for name in evident_groups(header):
        named = categories(table, name).iloc[positions].loc[lambda cells: cells != ""]
        if not 1 < named.nunique() < len(named):
            continue
        with reworded(after=f"Or, if the rows are unrelated, set --group {NO_GROUP}."):
            grouped = replace(rows, groups=read_groups(table, name, positions))
        if not to_fit or _can_be_held_out(grouped):
            note = (
                f"Rows that share a value of {name} were kept together, as {named.nunique()} "
                f"groups. Set --group to another column, or to {NO_GROUP}, if that is wrong."
            )
            return Labels(grouped, name, [*notes, note])
        if _stem(name) in _UNITS:
            raise InputError(
                f"{table.path}: rows that share a value of {name!r} are alike, and its "
                f"{named.nunique()} values are too few to test a model on. Measure more of them, "
                f"name another column in --group or, if the rows are unrelated, --group {NO_GROUP}."
            )
        notes.append(f"The values of {name} are too few to hold out, so scores hold within them.")
    return Labels(rows, None, notes)


def _can_be_held_out(rows: Labelled[Ints]) -> bool:
    groups = pd.Series(rows.groups)
    spread = rows.is_amount or groups.groupby(rows.y).nunique().min() > 1
    return bool(spread and groups.nunique() >= _FEWEST_GROUPS)
