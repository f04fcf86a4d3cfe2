"""A user's table, read column by column. Every error names the file, the line and the fix."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from data_sources.tables.sheets import frame_sheet, read_sheet
from data_sources.tables.values import (
    BLANKS,
    DASHES,
    Mark,
    Order,
    ambiguous,
    column_key,
    half_converted,
    in_zone,
    marks_shown,
    parse_clock,
    parse_number,
    parse_time,
    possible_orders,
    tidy,
)
from forecast.arrays import Bools, Ints
from forecast.errors import InputError, suggestion

_DECIMAL_FIX = (
    'Set decimal = "," or decimal = "." for this file.',
    "Give --decimal , or --decimal .",
)
_SYNONYMS = {
    "latitude": "lat",
    "longitude": "lon",
    "long": "lon",
    "lng": "lon",
    "elevation": "elevation_m",
    "altitude": "elevation_m",
    "station_id": "station",
    "rh": "rh_pct",
    "humidity": "rh_pct",
    "elevation_ft": "elevation_m",
    "rain_in": "rain_mm",
    **{f"{name}_f": f"{name}_c" for name in ("tmean", "tmin", "tmax", "dew_point")},
}

_NOTE = re.compile(  # but not a spreadsheet's error, such as #DIV/0!
    r"#(?![\w/]+[!?]$|N/A$)|```|(source|notes?|fonte|nota|obs|注|来源)\s*[:：]", re.IGNORECASE
)

_UNIT = re.compile(
    r"[(\[]\D*[)\]]|%|[°º]\s?[CFNSEW]?|deg(rees?)?\s?[CF]?|[nµμcmk]?m|in(ch|ches)?|ft|(kg|t)/ha|ha"
    r"|(yy|yyyy|dd|mm)([-/.](yy|yyyy|dd|mm)){2}( hh:mm(:ss)?)?",
    re.IGNORECASE,
)

_SUMMARIES = {"total", "totals", "grand_total", "sum", "mean", "average", "soma", "media"}
_SUMMARIES |= {"合计", "总计", "平均"}


TableSource: TypeAlias = Path | pd.DataFrame
"""A file, or a DataFrame or GeoDataFrame."""


@dataclass(frozen=True)
class Layout:
    """What the settings, or a command's options, say of a table.

    ``columns`` maps our names to the file's.
    """

    columns: Mapping[str, str] = field(default_factory=dict)
    missing: Collection[float | str] = ()
    decimal: Mark | None = None
    date_order: Order | None = None
    sheet: str | None = None
    from_options: bool = False


class Table:
    """Columns are asked for by our ``names``, and come indexed by line number."""

    def __init__(
        self, source: TableSource, names: Collection[str], layout: Layout | None = None
    ) -> None:
        self.layout = layout or Layout()
        keys = {name: column_key(self.layout.columns.get(name, name)) for name in names}
        if isinstance(source, Path):
            self.path, self._row = source, "line"
            sheet = read_sheet(source, {*keys.values(), *_SYNONYMS}, self.layout.sheet)
        else:
            self.path, self._row, sheet = Path("The table"), "row", frame_sheet(source)
        self.header, self.preamble = [tidy(cell) for cell in sheet.header], sheet.preamble
        self._position = self._positions(keys)
        # Distinct texts are parsed once each, which is what makes large files quick.
        self._texts = [distinct(cells) for _, cells in sheet.cells.items()]
        self._rows = data_rows(self.header, self._texts)
        self.lines: pd.Index = sheet.cells.index[self._rows]

    def _positions(self, keys: Mapping[str, str]) -> dict[str, int]:
        found = [column_key(cell) for cell in self.header]
        found = [
            key if key in keys.values() or _SYNONYMS.get(key) in found else _SYNONYMS.get(key, key)
            for key in found
        ]
        claimed, positions = set(map(column_key, self.layout.columns.values())), {}
        for name, key in keys.items():
            alike = [cell for cell, other in zip(self.header, found, strict=True) if other == key]
            if len(alike) > 1:  # which is no mistake if each was asked for, as "t-3" and "t+3"
                if name not in alike or len(set(alike) & keys.keys()) < len(alike):
                    raise InputError(
                        f"{self.path} has two columns named {key!r}. Remove or rename one."
                    )
                positions[name] = self.header.index(name)
            elif alike and (name in self.layout.columns or key not in claimed):
                positions[name] = found.index(key)
        return positions

    def skip_units(self, name: str) -> None:
        """Drop a logger's rows of units: up to three with no number, and no date in this column."""
        cells = self.as_typed(4)
        undated = ~self.text(name).head(4).str.contains(r"\d", na=False)
        undated &= ~cells.map(lambda text: bool(re.fullmatch(r"-?[\d.,]+", text))).any(axis=1)
        if (count := int(undated.cummin().sum())) < len(undated):
            self._rows[np.flatnonzero(self._rows)[:count]] = False
            self.lines = self.lines[count:]

    def heading(self, name: str) -> list[str]:
        """A column's cells from the header down to its first row of data."""
        if name not in self:
            return []
        codes, texts = self._texts[self._position[name]]
        above = self._rows.argmax() if self._rows.any() else 0
        return [self.header[self._position[name]], *texts[codes[:above]]]

    @property
    def unused(self) -> list[str]:
        """The header's columns that none of our names asks for."""
        used = self._position.values()
        return [cell for column, cell in enumerate(self.header) if cell and column not in used]

    def __contains__(self, name: str) -> bool:
        return name in self._position

    @property
    def names(self) -> list[str]:
        """Those of our names that the table has."""
        return list(self._position)

    def as_typed(self, most: int | None = None) -> pd.DataFrame:
        """Every column, as text under the file's own header."""
        cells = {
            column: texts[codes[self._rows][:most]]
            for column, (codes, texts) in enumerate(self._texts)
        }
        return pd.DataFrame(cells, self.lines[:most]).set_axis(self.header, axis=1)

    def __len__(self) -> int:
        return len(self.lines)

    def require(self, *names: str) -> None:
        """These columns, and every column that the settings name, must be there."""
        for name in (*self.layout.columns, *names):
            if name not in self:
                wanted = self.layout.columns.get(name, name)
                raise InputError(
                    f"{self.path} has no column {wanted!r}. {suggestion(wanted, self.header)} "
                    f'Rename the column, or set columns = {{ {name} = "its name" }}.'
                )

    def error(self, line: int, name: str, problem: str) -> InputError:
        codes, texts = self._column(name)
        text = texts[codes[self.lines.get_loc(line)]]
        column = self.header[self._position[name]]
        shown = repr(text[:60]) if text else "the empty cell"
        return InputError(f"{self.path}, {self._row} {line}, column {column!r}: {shown} {problem}")

    def refuse(self, bad: pd.Series, name: str, problem: str) -> None:
        """Stop at the first bad line, if there is one."""
        if bad.any():
            raise self.error(bad.idxmax(), name, problem)

    def text(self, name: str) -> pd.Series:
        """Cells as typed, less the spaces around them; NaN where empty."""
        codes, texts = self._column(name)
        return pd.Series(np.where(texts == "", None, texts)[codes], self.lines, dtype="str")

    def parsed(
        self,
        name: str,
        parse: Callable[[str], Any],
        dtype: Any = float,
        blanks: Collection[str] = BLANKS,
    ) -> pd.Series:
        """Cells through a function, whose ValueError ends the sentence that starts with a cell."""
        codes, texts = self._column(name)
        blanks = {*blanks, *(str(code).lower() for code in self.layout.missing)}
        values: list[Any] = []
        for code, text in enumerate(texts):
            try:
                values.append(None if text.lower() in blanks else parse(text))
            except ValueError as error:
                raise self.error(self.lines[np.argmax(codes == code)], name, str(error)) from None
        return pd.Series(values, dtype=dtype).take(codes).set_axis(self.lines)

    def distinct(self, name: str) -> list[str]:
        return list(self._column(name)[1])

    def numbers(self, name: str, unit: re.Pattern[str] | None = None) -> pd.Series:
        """``unit`` is what may follow a number in its cell."""

        def bare(text: str) -> str:
            return unit.sub("", text) if unit else text

        mark = self._decimal_mark(name, bare)
        values = self.parsed(name, lambda text: parse_number(bare(text), mark))
        self.refuse(np.isinf(values), name, "is too large. Correct it.")
        return values.mask(values.isin([c for c in self.layout.missing if not isinstance(c, str)]))

    def clock(self, name: str) -> pd.Series:
        """Times of day. Bare numbers are hours, unless some can only be hours and minutes."""
        minutes = any(re.match(r"\d{3,4}\b|[3-5]\d$", text) for text in self.distinct(name))
        return self.parsed(name, lambda text: parse_clock(text, minutes), "timedelta64[s]")

    def dates(self, name: str) -> pd.Series:
        """Calendar days as written; a time of day is ignored."""
        order = self._date_order(name)
        return self.parsed(name, lambda text: parse_time(text, order).date(), "datetime64[s]")

    def times(self, name: str, timezone: str, clock: pd.Series | None = None) -> pd.Series:
        """Moments in UTC. A stamp without an offset is on the clock of ``timezone``.

        ``clock`` adds a time of day that the file keeps in a column of its own.
        """
        order = self._date_order(name)
        with_offset = set()

        def parse(text: str) -> datetime:
            moment = parse_time(text, order)
            if moment.tzinfo is None:
                return moment
            with_offset.add(text)
            return moment.astimezone(UTC).replace(tzinfo=None)

        stamps = self.parsed(name, parse, "datetime64[s]")
        if clock is not None:
            stamps = stamps + clock
        in_utc = self.text(name).isin(with_offset)
        return in_zone(stamps, timezone).mask(in_utc, stamps.dt.tz_localize(UTC))

    def _column(self, name: str) -> tuple[Any, Any]:
        """Each row's code, and the distinct texts. An absent column is empty throughout."""
        if name not in self:
            return np.zeros(len(self), dtype=int), np.array([""], dtype=object)
        codes, texts = self._texts[self._position[name]]
        codes, used = pd.factorize(codes[self._rows])
        return codes, texts[used]

    def _decimal_mark(self, name: str, bare: Callable[[str], str]) -> Mark:
        """From the settings, else the column, else the rest of the table."""
        texts = self.distinct(name)
        doubtful = [text for text in texts if ambiguous(bare(text))]
        if self.layout.decimal or not doubtful:
            return self.layout.decimal or "."
        shown = marks_shown(map(bare, texts)) or self._marks_shown
        if len(shown) == 1:
            return next(iter(shown))
        if not shown and not any("," in text for text in doubtful):
            return "."
        raise self.error(
            (self.text(name) == doubtful[0]).idxmax(),
            name,
            f"may hold decimals or thousands. {_DECIMAL_FIX[self.layout.from_options]}",
        )

    @cached_property
    def _marks_shown(self) -> set[Mark]:
        return marks_shown(text for _, texts in self._texts for text in texts[:999])

    def _date_order(self, name: str) -> Order:
        """From the settings, else the column, else the table's other columns."""
        texts = self.distinct(name)
        if example := half_converted(texts):
            raise self.error(
                (self.text(name) == example).idxmax(),
                name,
                "is text among true dates, none past the 12th: the spreadsheet may have swapped "
                "their days and months. Import the dates again, as text.",
            )
        if self.layout.date_order:
            return self.layout.date_order
        orders, example = possible_orders(texts)
        if example is None:
            return "dmy"
        if len(orders) > 1:
            others = (text for other in self._position for text in self.distinct(other))
            orders = [order for order in possible_orders(others)[0] if order in orders] or orders
        if len(orders) == 1:
            return orders[0]
        first = " or ".join({"d": "day", "m": "month", "y": "year"}[order[0]] for order in orders)
        settings = " or ".join(f'"{order}"' for order in orders)
        raise self.error(
            (self.text(name) == example).idxmax(),
            name,
            f"may be {first} first. Set date_order = {settings} for this file."
            if orders
            else "is among dates both day first and month first. Write them as 2024-09-20.",
        )


class _Column(NamedTuple):
    """Each row's code, and the distinct texts."""

    codes: Ints
    texts: Any

    def where(self, test: Callable[[str], object]) -> Bools:
        return np.array([bool(test(text)) for text in self.texts], dtype=bool)[self.codes]


def distinct(cells: pd.Series) -> _Column:
    codes, texts = pd.factorize(cells.to_numpy(), use_na_sentinel=False)
    tidied = np.array([tidy(text) if isinstance(text, str) else "" for text in texts], dtype=object)
    return _Column(codes, tidied)


def data_rows(header: Sequence[str], columns: Sequence[_Column]) -> Bools:
    """All but empty rows, notes, repeats of the header, a row of units, and totals at the end."""
    note = columns[0].where(_NOTE.match)
    empty, repeat = np.ones((2, len(note)), dtype=bool)
    for number, (name, column) in enumerate(zip(header, columns, strict=True)):
        if number and note.any():
            note &= (column.texts == "")[column.codes]
        if empty.any():
            empty &= column.where(_is_empty)
        repeat &= (column.texts == name)[column.codes]
    data = ~(empty | repeat | note)

    def filled(row: int) -> list[tuple[_Column, str]]:
        cells = ((column, column.texts[column.codes[row]]) for column in columns)
        return [(column, text) for column, text in cells if not _is_empty(text)]

    rows = np.flatnonzero(data)
    if len(rows) > 1 and all(_UNIT.fullmatch(text) for _, text in filled(rows[0])):
        data[rows[0]] = False
    for row in rows[:0:-1]:
        column, text = filled(row)[0]
        # A class called "average" would be on other rows too.
        if column_key(text) not in _SUMMARIES or (column.codes == column.codes[row]).sum() > 1:
            break
        data[row] = False
    return data


def _is_empty(text: str) -> bool:
    return not text or text in DASHES
