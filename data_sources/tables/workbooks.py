"""Excel workbooks, read as they show on the screen."""

import re
import warnings
import zipfile
from collections.abc import Container
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl
import pandas as pd
from openpyxl.utils import range_boundaries

from data_sources.tables.numbers import ambiguous
from data_sources.tables.sheet import HEADER_WITHIN, Sheet, empty, header_fit, header_row
from data_sources.tables.words import column_key
from data_sources.text import MOST_BYTES, too_large
from forecast.errors import InputError, suggestion

_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3}\d+:[A-Z]{1,3}\d+)"')
_LITERAL = re.compile(r'"[^"]*"|\\.')  # in a number format


def read_workbook(path: Path, expected: Container[str], wanted: str | None) -> Sheet:
    """The worksheet that is ``wanted``, else the one whose header fits best."""
    with zipfile.ZipFile(path) as archive:
        if sum(part.file_size for part in archive.infolist()) > MOST_BYTES:
            raise too_large(path)
        try:
            with (
                warnings.catch_warnings(action="ignore"),  # of styles and charts
                closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book,
            ):
                sheet = _chosen(path, book.worksheets, expected, wanted)
                rows = _rows(sheet)
                merged = _MERGED.findall(archive.read(sheet._worksheet_path))
        except (InputError, MemoryError):
            raise
        except Exception as error:  # openpyxl has no error of its own for a damaged file
            raise InputError(f"{path} is a damaged workbook ({error}). Save it again.") from None
    width = max(map(len, rows))
    padded = [row + [""] * (width - len(row)) for row in rows]
    cells = pd.DataFrame(padded, range(1, len(rows) + 1), dtype=object)
    start = header_row(top := cells.head(HEADER_WITHIN).to_numpy().tolist(), expected)
    for area in merged:  # a cell merged downwards holds for each of its rows
        left, first, _, last = range_boundaries(area.decode())
        if start + 1 < first <= len(cells) and left <= cells.shape[1]:
            cells.loc[first:last, left - 1] = cells.loc[first, left - 1]
    return Sheet(top[start], cells.iloc[start + 1 :], top[:start])


def _chosen(path: Path, sheets: list[Any], expected: Container[str], wanted: str | None) -> Any:
    """Of two sheets with data under one header, either may be another season or a copy."""
    if wanted is not None:
        titles = [sheet.title for sheet in sheets]
        if wanted not in titles:
            raise InputError(f"{path} has no sheet {wanted!r}. {suggestion(wanted, titles)}")
        sheets = [sheets[titles.index(wanted)]]
    fits, headers = {}, {}
    for sheet in sheets:
        shown = wanted is not None or sheet.sheet_state == "visible"
        if shown and (rows := _rows(sheet, HEADER_WITHIN + 1)):
            start = header_row(rows[:HEADER_WITHIN], expected)
            fits[sheet] = header_fit(rows[start], expected)[0], len(rows) > start + 1
            headers[sheet] = {key for key in map(column_key, rows[start]) if key in expected}
    if not fits:
        raise empty(path)
    best = max(fits, key=fits.__getitem__)
    alike = [s.title for s in fits if fits[s][1] and len(headers[s]) > 0.6 * len(headers[best])]
    if len(alike) > 1:
        raise InputError(
            f"{path} has the sheets {', '.join(map(repr, alike))}, which hold the same kind of "
            f'table. Join them into one, or set sheet = "{alike[0]}" for this file.'
        )
    return best


def _rows(sheet: Any, most: int | None = None) -> list[list[str]]:
    """Without the empty cells at the ends, which formatting can stretch over the whole sheet."""
    sheet.reset_dimensions()
    rows = [_trimmed([_text(cell) for cell in row]) for row in islice(sheet.iter_rows(), most)]
    return _trimmed(rows)


def _trimmed(items: list[Any]) -> list[Any]:
    while items and not items[-1]:
        items.pop()
    return items


def _text(cell: Any) -> str:
    """12% is stored as 0.12, and 007 as 7."""
    value = cell.value
    if isinstance(value, bool) or not isinstance(value, int | float):
        return "" if value is None else str(value)
    form = cell.number_format or ""
    if percent := "%" in form and "%" in _LITERAL.sub("", form):
        value *= 100
    text = f"{value:.15g}" if isinstance(value, float) else str(value)
    if form.startswith("00") and not form.strip("0") and text.isdecimal():
        return text.zfill(len(form))
    return text + "0" * ambiguous(text) + "%" * percent  # a stored 1.234 is never 1234
