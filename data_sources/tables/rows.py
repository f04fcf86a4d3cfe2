"""Which of the rows under a header hold data."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from data_sources.tables.values import DASHES, column_key, tidy
from forecast.arrays import Bools, Ints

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


class Cells(NamedTuple):
    """Each row's code, and the distinct texts."""

    codes: Ints
    texts: Any

    @classmethod
    def of(cls, codes: Ints, texts: Any) -> "Cells":
        """With only the texts that are used, in the order of their first use."""
        codes, used = pd.factorize(codes)
        return cls(codes, texts[used])

    def where(self, test: Callable[[str], object]) -> Bools:
        return np.array([bool(test(text)) for text in self.texts], dtype=bool)[self.codes]


def distinct(cells: pd.Series) -> Cells:
    codes, texts = pd.factorize(cells.to_numpy(), use_na_sentinel=False)
    tidied = np.array([tidy(text) if isinstance(text, str) else "" for text in texts], dtype=object)
    return Cells(codes.astype(np.int32), tidied)


def data_rows(header: Sequence[str], columns: Sequence[Cells]) -> Bools:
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

    def filled(row: int) -> list[tuple[Cells, str]]:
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
