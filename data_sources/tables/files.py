"""From a file to cells of text: compression, encoding, delimiter and the header's line."""

import bz2
import csv
import gzip
import io
import lzma
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

import pandas as pd
from charset_normalizer import from_bytes

from forecast.errors import InputError

MOST_BYTES = 1_000_000_000
_HEADER_WITHIN = 60
_DELIMITERS = ",;\t|"
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "gb18030"]
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".xz": lzma.open, ".bz2": bz2.open}
_DAMAGED = (OSError, EOFError, lzma.LZMAError, zlib.error, zipfile.BadZipFile)


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """A column's name without its letter case, accents, spacing or punctuation."""
    letters = (c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    return re.sub(r"[^\w.]+", "_", "".join(letters).casefold()).strip("_.")


@dataclass(frozen=True)
class Sheet:
    """``cells`` is indexed by line number. ``preamble`` holds the rows above the header."""

    header: list[str]
    cells: pd.DataFrame
    preamble: list[list[str]]


def read_sheet(path: Path, expected: Collection[str]) -> Sheet:
    """The header is the row that has the most ``expected`` column keys, else the widest."""
    try:
        if path.suffix.lower() in (".xlsx", ".xlsm"):
            return _workbook(path, expected)
        if path.suffix.lower() == ".zip":
            return _zipped(path, expected)
        with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
            return _delimited(path, _text(path, file), expected)
    except _DAMAGED as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be read: {reason}. Check the path and the file.") from None


def _text(path: Path, file: IO[bytes]) -> str:
    content = b"".join(file.read(MOST_BYTES // 100) for _ in range(100))
    if file.read(1):
        raise InputError(f"{path} is over {MOST_BYTES / 1e9:g} GB. Split it, by year say.")
    matches = from_bytes(content, cp_isolation=_ENCODINGS, threshold=0.9)
    # Accented UTF-8 can also pass for Chinese, but other encodings never pass for UTF-8.
    best = min(matches, key=lambda match: "utf_8" not in match.could_be_from_charset, default=None)
    if best is None or "\0" in str(best):
        raise InputError(f"{path} is not a text table. Save it as CSV (UTF-8) or xlsx.")
    return re.sub(r"\r+\n?", "\n", str(best).lstrip("\ufeff"))


def _zipped(path: Path, expected: Collection[str]) -> Sheet:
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
                fits[name] = max(_fit(row, expected)[0] for row in rows[:_HEADER_WITHIN])
        best = [name for name, fit in fits.items() if fit == max(fits.values())]
        if len(best) != 1:
            raise InputError(
                f"{path} holds {len(best)} tables alike. Unpack it and name the folder."
            )
        with archive.open(best[0]) as file:
            return _delimited(path, _text(path, file), expected)


def _fit(row: list[str], expected: Collection[str]) -> tuple[int, int]:
    return sum(column_key(cell) in expected for cell in row), sum(map(bool, row))


def _header_row(rows: list[list[str]], expected: Collection[str]) -> int:
    return max(range(len(rows)), key=lambda row: _fit(rows[row], expected))


def _delimited(path: Path, text: str, expected: Collection[str]) -> Sheet:
    if not text.strip():
        raise InputError(f"{path} is empty. Expected a header row and rows of data.")
    lines = [line[:100_000] for line in text.split("\n", _HEADER_WITHIN)[:_HEADER_WITHIN]]
    splits = {
        mark: [next(csv.reader([line], delimiter=mark, skipinitialspace=True)) for line in lines]
        for mark in _DELIMITERS
    }
    found = {mark: _header_row(rows, expected) for mark, rows in splits.items()}
    delimiter = max(found, key=lambda mark: _fit(splits[mark][found[mark]], expected))
    start, rows = found[delimiter], splits[delimiter]
    try:
        cells = pd.read_csv(
            io.StringIO(text.split("\n", start)[-1]),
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


def _workbook(path: Path, expected: Collection[str]) -> Sheet:
    """The first of the worksheets that best fit."""
    sheets = []
    book = pd.read_excel(
        path, sheet_name=None, header=None, dtype=str, na_filter=False, engine="openpyxl"
    )
    for cells in book.values():
        cells = cells.fillna("(error)")  # such as #DIV/0!
        if rows := cells.head(_HEADER_WITHIN).to_numpy().tolist():
            start = _header_row(rows, expected)
            cells.index += 1
            sheets.append(Sheet(rows[start], cells.iloc[start + 1 :].astype(object), rows[:start]))
    if not sheets:
        raise InputError(f"{path} is empty. Expected a header row and rows of data.")
    return max(sheets, key=lambda sheet: _fit(sheet.header, expected)[0])
