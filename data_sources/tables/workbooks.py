"""Workbooks in xlsx, xls and ods, as they show.

python-calamine reads the values. It does not tell how a number is shown, and 12% is stored as 0.12,
so each format has a few lines that find the percentages.
"""

import io
import re
import warnings
import zipfile
from collections.abc import Container, Iterator
from contextlib import closing
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any, Literal
from xml.etree import ElementTree

import pandas as pd
from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from data_sources.tables.headers import (
    HEADER_WITHIN,
    Sheet,
    empty,
    find_header,
    header_fit,
    header_row,
)
from data_sources.tables.values import ambiguous, column_key, value_key
from forecast.errors import InputError, suggestion

Kind = Literal["xlsx", "xls", "ods"]

_Formats = dict[tuple[int, int], str]  # by row and column, from 0
_Merged = list[tuple[tuple[int, int], tuple[int, int]]]  # each area's first and last cell
_LITERAL = re.compile(r'"[^"]*"|\\.')  # in a number format
_TELLING_STYLE = re.compile(rb"""numFmtId=["'](9|10)["']|formatCode=["'](00+["']|[^>]*%)""")
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:%s:1.0}%s"


def read_workbook(
    path: Path, content: bytes, kind: Kind, expected: Container[str], wanted: str | None
) -> Sheet:
    """The worksheet that is ``wanted``, else the one whose header fits best."""
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheet = _chosen(path, book, kind, expected, wanted)
        if kind == "ods":
            formats, merged = _ods_looks(content, sheet.name)
        else:
            formats = dict((_xls_formats if kind == "xls" else _xlsx_formats)(content, sheet.name))
            merged = sheet.merged_cell_ranges
        rows = _rows(sheet, formats)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # the libraries have no one error for a damaged file
        raise InputError(
            f"{path} is a workbook that cannot be read ({error}). Save the table again, alone "
            "and without a password."
        ) from None
    top = rows[: HEADER_WITHIN + 5]
    header = find_header(top, expected, header_row(top[:HEADER_WITHIN], expected))
    for (first, column), (last, _) in merged:  # a cell merged downwards holds for each of its rows
        if header.last < first < len(rows) and column < len(rows[first]):
            for row in filter(None, rows[first + 1 : last + 1]):
                row[column] = rows[first][column]
    lines = [line for line in range(header.last + 2, len(rows) + 1) if rows[line - 1]]
    columns = range(len(header.names))
    cells = pd.DataFrame([rows[line - 1] for line in lines], lines, columns, dtype=object)
    return Sheet(header.names, cells, top[: header.first], header.other_names)


def _chosen(path: Path, book: Any, kind: Kind, expected: Container[str], wanted: str | None) -> Any:
    """Of two sheets with data under one header, either may be another season or a copy."""
    sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    titles = [each.name for each in sheets]
    if wanted is None:
        shown = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
    else:
        shown = [t for t in titles if t == wanted] or [
            t for t in titles if value_key(t) == value_key(wanted)
        ]
        if not shown:
            raise InputError(f"{path} has no sheet {wanted!r}. {suggestion(wanted, titles)}")
    fits, headers = {}, {}
    for title in shown:
        sheet = book.get_sheet_by_name(title, load_merged_cells=kind != "ods")
        if rows := _rows(sheet, {}, HEADER_WITHIN + 1):
            start = header_row(rows[:HEADER_WITHIN], expected)
            fits[sheet] = header_fit(rows[start], expected)[0], len(rows) > start + 1
            headers[sheet] = {key for key in map(column_key, rows[start]) if key in expected}
    if not fits:
        raise empty(path)
    best = max(fits, key=fits.__getitem__)
    alike = [s.name for s in fits if fits[s][1] and len(headers[s]) > 0.6 * len(headers[best])]
    if len(alike) > 1:
        raise InputError(
            f"{path} has the sheets {', '.join(map(repr, alike))}, which hold the same kind of "
            f'table. Join them into one, or set sheet = "{alike[0]}" for this file.'
        )
    return best


def _rows(sheet: Any, formats: _Formats, most: int | None = None) -> list[list[str]]:
    """An empty row has no cells, since a stray note far below the table may leave a million."""
    values = sheet.to_python(skip_empty_area=False, nrows=most, preserve_errors=True)
    return [
        [_text(value, formats.get((row, column), "")) for column, value in enumerate(cells)]
        if cells.count("") < len(cells)
        else []
        for row, cells in enumerate(values)
    ]


def _text(value: Any, form: str) -> str:
    """12% is stored as 0.12, and 007 as 7."""
    if isinstance(value, CellError):
        return str(value.value)
    if isinstance(value, timedelta):  # a time of day, if it is 24:00
        return "{}:{:02}".format(*divmod(round(value.total_seconds() / 60), 60))
    if type(value) is date:
        value = datetime.combine(value, time())
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value)
    if percent := "%" in form and "%" in _LITERAL.sub("", form):
        value *= 100
    text = f"{value:.15g}"
    if form.startswith("00") and not form.strip("0") and text.isdecimal():
        return text.zfill(len(form))
    if ambiguous(text):  # a stored 1.234 is never 1234, and 1.2340 cannot be taken for it
        text += "0"
    return f"{text}%" if percent else text


def _xlsx_formats(content: bytes, title: str) -> Iterator[tuple[tuple[int, int], str]]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        styles = [archive.read(name) for name in archive.namelist() if name.endswith("styles.xml")]
    if not any(map(_TELLING_STYLE.search, styles)):
        return
    import openpyxl  # slow to import and to read, so only for a workbook that needs it

    with (
        warnings.catch_warnings(action="ignore"),  # of styles and charts
        closing(openpyxl.load_workbook(io.BytesIO(content), read_only=True)) as book,
    ):
        book[title].reset_dimensions()
        for cell in (cell for row in book[title].iter_rows() for cell in row):
            if cell.value is not None:
                yield (cell.row - 1, cell.column - 1), cell.number_format or ""


def _xls_formats(content: bytes, title: str) -> Iterator[tuple[tuple[int, int], str]]:
    import xlrd

    book = xlrd.open_workbook(file_contents=content, formatting_info=True, logfile=io.StringIO())
    for row, cells in enumerate(book.sheet_by_name(title).get_rows()):
        for column, cell in enumerate(cells):
            if cell.ctype == xlrd.XL_CELL_NUMBER:
                form = book.format_map[book.xf_list[cell.xf_index].format_key]
                yield (row, column), form.format_str or ""


def _ods_looks(content: bytes, title: str) -> tuple[_Formats, _Merged]:
    """The percentages and the merged cells. Rows and cells that repeat are written once."""

    def count(element: ElementTree.Element, what: str) -> int:
        return int(element.get(_ODS % ("table", f"number-{what}"), 1))

    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        tables = ElementTree.fromstring(archive.read("content.xml")).iter(_ODS % ("table", "table"))
    table = next(each for each in tables if each.get(_ODS % ("table", "name")) == title)
    formats: _Formats = {}
    merged: _Merged = []
    rows = range(0)
    for row in table.iter(_ODS % ("table", "table-row")):
        rows, columns = range(rows.stop, rows.stop + count(row, "rows-repeated")), range(0)
        for cell in row:
            columns = range(columns.stop, columns.stop + count(cell, "columns-repeated"))
            if cell.get(_ODS % ("office", "value-type")) == "percentage":
                formats |= {(down, across): "%" for down in rows for across in columns}
            if (spanned := count(cell, "rows-spanned")) > 1:
                merged.append(((rows[0], columns[0]), (rows[0] + spanned - 1, columns[0])))
    return formats, merged
