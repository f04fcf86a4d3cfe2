"""From a user's file to a sheet of text cells: size, encoding, delimiter and the header's line."""

import bz2
import csv
import gzip
import io
import lzma
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Container
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import IO, Any

import pandas as pd
from charset_normalizer import from_bytes

from data_sources.tables.values import ambiguous, column_key
from forecast.errors import InputError, suggestion

MOST_BYTES = 1_000_000_000
_BLOCK = 2**25
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "gb18030"]

HEADER_WITHIN = 60

_DELIMITERS = ",;\t|"

_WORKBOOKS = (".xlsx", ".xlsm")

_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".xz": lzma.open, ".bz2": bz2.open}

_DAMAGED = (OSError, EOFError, lzma.LZMAError, zlib.error, zipfile.BadZipFile, RuntimeError)

SUFFIXES = frozenset({".csv", ".tsv", ".txt", ".dat", ".zip", *_WORKBOOKS, *_OPENERS})

_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3}\d+:[A-Z]{1,3}\d+)"')

_LITERAL = re.compile(r'"[^"]*"|\\.')  # in a number format

_POSITION_NAMES = ("lat", "latitude", "lon", "long", "longitude", "lng")


def too_large(path: Path) -> InputError:
    return InputError(
        f"{path} holds over {MOST_BYTES / 1e9:g} GB, which is the limit. Split it, by year say."
    )


def read_limited(path: Path, file: IO[bytes]) -> bytes:
    """A large file is measured before it is held, since a packed one does not tell its size."""
    content = file.read(_BLOCK)
    size = len(content)
    while block := file.read(_BLOCK):
        if (size := size + len(block)) > MOST_BYTES:
            raise too_large(path)
    if size == len(content):
        return content
    file.seek(0)
    return file.read()


def read_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return read_limited(path, file)


def table_text(path: Path, file: IO[bytes]) -> str:
    matches = from_bytes(read_limited(path, file), cp_isolation=_ENCODINGS, threshold=0.9)
    # Accented UTF-8 can also pass for Chinese, but other encodings never pass for UTF-8.
    best = min(matches, key=lambda match: "utf_8" not in match.could_be_from_charset, default=None)
    if best is None or "\0" in str(best):
        raise InputError(f"{path} is not a text table. Save it as CSV (UTF-8) or xlsx.")
    return _lines(str(best))


def instrument_text(path: Path) -> str:
    """Instruments pad their headers with NUL, so no amount of noise disqualifies one."""
    found = from_bytes(read_bytes(path), cp_isolation=["utf_8", "utf_16", "latin_1"], threshold=9)
    return _lines(str(found.best()))


def _lines(text: str) -> str:
    return re.sub(r"\r+\n?", "\n", text.lstrip("\ufeff"))


@dataclass(frozen=True)
class Sheet:
    """``cells`` is indexed by line number. ``preamble`` holds the rows above the header."""

    header: list[str]
    cells: pd.DataFrame
    preamble: list[list[str]]


def frame_sheet(frame: pd.DataFrame) -> Sheet:
    """A DataFrame as text, so that it meets the checks that a file does. Rows count from 1."""
    frame = frame.reset_index(drop=frame.index.name in (None, *frame.columns))
    if hasattr(frame, "to_crs"):  # a GeoDataFrame
        if frame.crs is None:
            raise InputError("The shapes state no projection. Set one, as with set_crs(4326).")
        inside = frame.representative_point().to_crs(4326)
        stated = [name for name in frame if column_key(str(name)) in _POSITION_NAMES]
        frame = pd.DataFrame(frame).drop(columns=[frame.geometry.name, *stated])
        frame = frame.assign(lat=inside.y, lon=inside.x)

    def text(value: Any) -> str:
        if pd.isna(value):
            return ""
        return f"{value}0" if isinstance(value, float) and ambiguous(str(value)) else str(value)

    cells = frame.astype(object).map(text).set_axis(range(1, len(frame) + 1))
    return Sheet([str(name) for name in frame.columns], cells.astype(object), [])


def header_fit(row: list[str], expected: Container[str]) -> tuple[int, int]:
    """A header is the row that has the most ``expected`` column keys, else the widest."""
    return sum(column_key(cell) in expected for cell in row), sum(map(bool, row))


def header_row(rows: list[list[str]], expected: Container[str]) -> int:
    return max(range(len(rows)), key=lambda row: header_fit(rows[row], expected))


def empty(path: Path) -> InputError:
    return InputError(f"{path} is empty. Expected a header row and rows of data.")


def read_sheet(path: Path, expected: Container[str], worksheet: str | None = None) -> Sheet:
    """``expected`` holds the column keys by which the header is known."""
    suffix = path.suffix.lower()
    try:
        if suffix in _WORKBOOKS:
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


def read_workbook(path: Path, expected: Container[str], wanted: str | None) -> Sheet:
    """The worksheet that is ``wanted``, else the one whose header fits best."""
    import openpyxl  # slow to import, and most runs read no workbook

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
        left, first, _, last = openpyxl.utils.range_boundaries(area.decode())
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
