"""What a collection's other columns say: classes, groups, marks and measurements."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from data_sources.spectra.collection import Collection, Reading
from data_sources.spectra.tables import open_table, text_columns
from data_sources.tables.files import read_sheet
from data_sources.tables.numbers import marks_shown, parse_number
from data_sources.tables.words import NO, YES, class_key, column_key
from forecast.arrays import Bools, Floats
from forecast.errors import InputError


def categories(collection: Collection, name: str, known: Sequence[str] = ()) -> pd.Series:
    """A column with one spelling for each value: the ``known`` one, else the commonest."""
    cells = collection.column(name)
    rarest_first = cells.value_counts().index[::-1]
    spelling = {class_key(text): text for text in (*rarest_first, *known)} | {"": ""}
    return cells.map(lambda text: spelling[class_key(text)])


def marked(collection: Collection, name: str) -> Bools:
    keys = collection.column(name).map(class_key)
    if len(odd := keys[~keys.isin(YES | NO | {""})]):
        raise _bad_cell(collection, name, odd.index[0], "is neither yes nor no.")
    return np.asarray(keys.isin(YES))


def measurements(collection: Collection, name: str, least: float, most: float) -> Floats:
    cells, values = collection.column(name), []
    comma = marks_shown(cells) == {","}
    for row, text in cells.items():
        try:
            values.append(parse_number(text, "," if comma else ".") if class_key(text) else np.nan)
        except ValueError as error:
            raise _bad_cell(collection, name, row, str(error)) from None
        if values[-1] < least or values[-1] > most:
            raise _bad_cell(
                collection, name, row, f"is not from {least:g} to {most:g}. Correct it."
            )
    return np.array(values)


def _bad_cell(collection: Collection, name: str, row: int, problem: str) -> InputError:
    text = collection.column(name)[row]
    return InputError(f"{collection.path}, spectrum {row + 1}, column {name!r}: {text!r} {problem}")


def with_labels(collection: Collection, path: Path, reading: Reading) -> Collection:
    """With another table's columns, joined by its ``name`` or else its first column.

    A file's name matches with or without its extension.
    """
    table, names = open_table(path, read_sheet(path, ["name"]).header, reading)
    key = min(names, key=lambda name: column_key(name) != "name", default="name")
    keys = table.text(key).fillna("").map(class_key)
    table.refuse(keys.duplicated(), key, "is named twice. Keep one row for it.")
    labels = text_columns(table, [name for name in names if name != key]).set_axis(keys)
    if twice := [name for name in labels if collection.find(name)]:
        raise InputError(f"{path} and the spectra both have a column {twice[0]!r}. Rename one.")
    ours = collection.column(collection.find("name", key) or "name").map(class_key)
    stems = ours.str.replace(r"\.\w+$", "", regex=True).map(class_key)
    ours = ours.where(ours.isin(labels.index), stems)
    if (unmatched := ~ours.isin(labels.index)).all():
        raise InputError(f"{path} names none of the spectra. Expected names like {ours[0]!r}.")
    note = [f"Spectra that {path.name} does not name: {unmatched.sum()}."] * int(unmatched.any())
    joined = collection.columns.join(labels.reindex(ours).fillna("").set_axis(ours.index))
    return replace(collection, columns=joined, notes=(*collection.notes, *note))
