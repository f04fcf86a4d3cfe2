"""From a file to a sheet of cells: compression, delimiter and the header's line."""

import bz2
import csv
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Container
from pathlib import Path
from typing import Any

import pandas as pd

from data_sources.tables.sheet import HEADER_WITHIN, Sheet, empty, header_fit, header_row
from data_sources.text import MOST_BYTES, table_text, too_large
from forecast.errors import InputError

_DELIMITERS = ",;\t|"
_WORKBOOKS = (".xlsx", ".xlsm")
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".xz": lzma.open, ".bz2": bz2.open}
_DAMAGED = (OSError, EOFError, lzma.LZMAError, zlib.error, zipfile.BadZipFile, RuntimeError)
SUFFIXES = frozenset({".csv", ".tsv", ".txt", ".dat", ".zip", *_WORKBOOKS, *_OPENERS})


def read_sheet(path: Path, expected: Container[str], worksheet: str | None = None) -> Sheet:
    """``expected`` holds the column keys by which the header is known."""
    suffix = path.suffix.lower()
    try:
        if suffix in _WORKBOOKS:
            from data_sources.tables.workbooks import read_workbook

            return read_workbook(path, expected, worksheet)
        if suffix == ".zip":
            return _zipped(path, expected)
        with _OPENERS.get(suffix, open)(path, "rb") as file:
            return _delimited(path, table_text(path, file), expected)
    except _DAMAGED as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be read: {reason}. Check the path and the file.") from None


def _zipped(path: Path, expected: Container[str]) -> Sheet:
    """The one table in the archive that has the most of the expected columns."""
    with zipfile.ZipFile(path) as archive:
        fits = {}
        for name in archive.namelist():
            with archive.open(name) as file:
                rows = [
                    re.split(f"[{_DELIMITERS}]", line)
                    for line in str(file.read(20_000), "latin-1").splitlines()
                ]
            if rows and not name.startswith("__MACOSX"):
                fits[name] = max(header_fit(row, expected)[0] for row in rows[:HEADER_WITHIN])
        best = [name for name, fit in fits.items() if fit == max(fits.values())]
        if len(best) != 1:
            raise InputError(
                f"{path} holds {len(best)} tables alike. Unpack it and name the folder."
            )
        if archive.getinfo(best[0]).file_size > MOST_BYTES:
            raise too_large(path)
        with archive.open(best[0]) as file:
            return _delimited(path, table_text(path, file), expected)


def _delimited(path: Path, text: str, expected: Container[str]) -> Sheet:
    if not text or text.isspace():
        raise empty(path)
    lines = [
        line[:100_000] for line in text[:10_000_000].split("\n", HEADER_WITHIN)[:HEADER_WITHIN]
    ]
    splits = {
        mark: [next(csv.reader([line], delimiter=mark, skipinitialspace=True)) for line in lines]
        for mark in _DELIMITERS
    }
    found = {mark: header_row(rows, expected) for mark, rows in splits.items()}
    delimiter = max(found, key=lambda mark: header_fit(splits[mark][found[mark]], expected))
    start, rows = found[delimiter], splits[delimiter]
    try:
        cells = pd.read_csv(
            io.BytesIO(text.split("\n", start)[-1].encode()),
            sep=delimiter,
            names=range(len(rows[start]) + 2),
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        at = re.search(r"(line|row) (\d+)", str(error))
        place = f", line {int(at[2]) + start + (at[1] == 'row')}" if at else ""
        raise _ragged(path, place) from None
    cells.index += start + 1
    if len(extra := cells.index[(cells.iloc[:, -2:] != "").any(axis=1)]):
        raise _ragged(path, f", line {extra[0]}")
    return Sheet(rows[start], cells.iloc[1:, :-2], rows[:start])


def _ragged(path: Path, place: str) -> InputError:
    return InputError(
        f"{path}{place}: the row has more cells than the header, or a quote is not closed. "
        "Put quotes around any cell that holds the delimiter, such as a decimal comma."
    )
