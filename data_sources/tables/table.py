"""A user's table, read column by column. Every error names the file, the line and the fix."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from data_sources.tables.dates import Order, parse_time, possible_orders
from data_sources.tables.files import column_key, read_sheet
from data_sources.tables.numbers import Mark, ambiguous, marks_shown, parse_number
from forecast.errors import InputError, suggestion

_BLANKS = {"", "-", "--", "—", "–", ".", "?", "na", "n/a", "#n/a", "nan", "nat", "null", "none"}
_SYNONYMS = {
    "latitude": "lat",
    "longitude": "lon",
    "long": "lon",
    "lng": "lon",
    "elevation": "elevation_m",
}


@dataclass(frozen=True)
class Layout:
    """What the settings say of a table. ``columns`` maps our names to the file's."""

    columns: Mapping[str, str] = field(default_factory=dict)
    missing: Collection[float | str] = ()
    decimal: Mark | None = None
    date_order: Order | None = None


class Table:
    """Columns are asked for by our ``names``, and come indexed by line number."""

    def __init__(self, path: Path, names: Collection[str], layout: Layout | None = None) -> None:
        self.path, self.layout = path, layout or Layout()
        keys = {name: column_key(self.layout.columns.get(name, name)) for name in names}
        sheet = read_sheet(path, {*keys.values(), *_SYNONYMS})
        self.header, self.preamble = [cell.strip() for cell in sheet.header], sheet.preamble
        found = [column_key(cell) for cell in self.header]
        exact = {cell: found.count(key) > 1 for cell, key in zip(self.header, found, strict=True)}
        found = [key if key in keys.values() else _SYNONYMS.get(key, key) for key in found]
        self._position: dict[str, int] = {}
        for name, key in keys.items():
            alike = [cell for cell, other in zip(self.header, found, strict=True) if other == key]
            if exact.get(name) and len(set(alike)) == len(alike) and set(alike) <= keys.keys():
                self._position[name] = self.header.index(
                    name
                )  # each was asked for, as "t-3" and "t+3"
                continue
            if len(alike) > 1:
                raise InputError(f"{path} has two columns named {key!r}. Remove or rename one.")
            claimed = key in map(column_key, self.layout.columns.values())
            if key in found and (name in self.layout.columns or not claimed):
                self._position[name] = found.index(key)
        # Distinct texts are parsed once each, which is what makes large files quick.
        self._texts = {
            column: _distinct(cells) for column, (_, cells) in enumerate(sheet.cells.items())
        }
        self._rows = self._data_rows(len(sheet.cells))
        self.lines: pd.Index = sheet.cells.index[self._rows]

    def _data_rows(self, count: int) -> Any:
        """All but empty rows, comments and repeats of the header."""
        empty, repeat = np.ones(count, dtype=bool), np.ones(count, dtype=bool)
        comment = np.zeros(count, dtype=bool)
        for column, (codes, texts) in self._texts.items():
            if column:
                comment &= (texts == "")[codes]
            else:
                comment = np.array([text.startswith("#") for text in texts], dtype=bool)[codes]
            empty &= (texts == "")[codes]
            repeat &= (texts == self.header[column])[codes]
        return ~(empty | repeat | comment)

    def skip_units(self, name: str) -> None:
        """Drop up to three rows of units, which have no number, and no date in this column."""
        cells = self.as_typed(4)
        undated = ~self.text(name).head(4).str.contains(r"\d", na=False)
        undated &= ~cells.map(lambda text: bool(re.fullmatch(r"-?[\d.,]+", text))).any(axis=1)
        if (count := int(undated.cummin().sum())) < len(undated):
            self._rows[np.flatnonzero(self._rows)[:count]] = False
            self.lines = self.lines[count:]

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
            for column, (codes, texts) in self._texts.items()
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
        return InputError(f"{self.path}, line {line}, column {column!r}: {shown} {problem}")

    def refuse(self, bad: pd.Series, name: str, problem: str) -> None:
        """Stop at the first bad line, if there is one."""
        if bad.any():
            raise self.error(bad.idxmax(), name, problem)

    def text(self, name: str) -> pd.Series:
        """Cells exactly as typed, less the spaces around them; NaN where empty."""
        codes, texts = self._column(name)
        return pd.Series(np.where(texts == "", None, texts)[codes], self.lines, dtype="str")

    def parsed(self, name: str, parse: Callable[[str], Any], dtype: Any = float) -> pd.Series:
        """Cells through a function, whose ValueError ends the sentence that starts with a cell."""
        codes, texts = self._column(name)
        blanks = _BLANKS | {str(code).lower() for code in self.layout.missing}
        values: list[Any] = []
        for code, text in enumerate(texts):
            try:
                values.append(None if text.lower() in blanks else parse(text))
            except ValueError as error:
                raise self.error(self.lines[np.argmax(codes == code)], name, str(error)) from None
        return pd.Series(values, dtype=dtype).take(codes).set_axis(self.lines)

    def numbers(self, name: str) -> pd.Series:
        mark = self._decimal_mark(name)
        values = self.parsed(name, lambda text: parse_number(text, mark))
        self.refuse(np.isinf(values), name, "is too large. Correct it.")
        return values.mask(values.isin([c for c in self.layout.missing if not isinstance(c, str)]))

    def dates(self, name: str) -> pd.Series:
        """Calendar days as written; a time of day is ignored."""
        order = self._date_order(name)
        return self.parsed(name, lambda text: parse_time(text, order).date(), "datetime64[s]")

    def times(self, name: str, timezone: str, clock: pd.Series | None = None) -> pd.Series:
        """Moments in UTC. A stamp without an offset is on the clock of ``timezone``.

        ``clock`` adds a time of day that the file keeps in a column of its own. When clocks go
        back, a stamp that repeats the one before it is the second pass through that hour.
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
        first_pass = (stamps != stamps.shift()).to_numpy()
        local = stamps.dt.tz_localize(timezone, ambiguous=first_pass, nonexistent="shift_forward")
        in_utc = self.text(name).isin(with_offset)
        return local.dt.tz_convert(UTC).mask(in_utc, stamps.dt.tz_localize(UTC)).dt.as_unit("s")

    def _column(self, name: str) -> tuple[Any, Any]:
        """Each row's code, and the distinct texts. An absent column is empty throughout."""
        if name not in self:
            return np.zeros(len(self), dtype=int), np.array([""], dtype=object)
        codes, texts = self._texts[self._position[name]]
        codes, used = pd.factorize(codes[self._rows])
        return codes, texts[used]

    def _decimal_mark(self, name: str) -> Mark:
        """From the settings, else the column, else the rest of the table."""
        texts = self._column(name)[1]
        doubtful = [text for text in texts if ambiguous(text)]
        if self.layout.decimal or not doubtful:
            return self.layout.decimal or "."
        shown = marks_shown(texts) or self._marks_shown
        if len(shown) == 1:
            return next(iter(shown))
        if not shown and not any("," in text for text in doubtful):
            return "."
        raise self.error(
            (self.text(name) == doubtful[0]).idxmax(),
            name,
            'may hold decimals or thousands. Set decimal = "," or decimal = "." for this file.',
        )

    @cached_property
    def _marks_shown(self) -> set[Mark]:
        return marks_shown(text for _, texts in self._texts.values() for text in texts[:999])

    def _date_order(self, name: str) -> Order:
        """From the settings, else the column, else the table's other columns."""
        if self.layout.date_order:
            return self.layout.date_order
        orders, example = possible_orders(self._column(name)[1])
        if example is None:
            return "dmy"
        if len(orders) > 1:
            others = (text for other in self._position for text in self._column(other)[1])
            orders = possible_orders(others)[0] or orders
        if len(orders) == 1:
            return orders[0]
        raise self.error(
            (self.text(name) == example).idxmax(),
            name,
            'may be day or month first. Set date_order = "dmy" or "mdy" for this file.'
            if orders
            else "is among dates both day first and month first. Write them as 2024-09-20.",
        )


def _distinct(cells: pd.Series) -> tuple[Any, Any]:
    codes, texts = pd.factorize(cells.to_numpy(), use_na_sentinel=False)
    return codes, np.array([t.strip() if isinstance(t, str) else "" for t in texts], dtype=object)
