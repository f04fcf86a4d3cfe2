"""Array types and day numbers.

Daily series are arrays of shape (days, locations). Inside arrays a date is a day number:
days since 1970-01-01, held as a float where it may be missing.
"""

from datetime import date, datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from forecast.errors import InputError

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

_EPOCH = date(1970, 1, 1)


Day = date | str
"""A date, or text such as "2024-09-20"."""


def parse_day(day: Day) -> date:
    """The date of a ``Day``, or of a time, be it Python's, numpy's or pandas'."""
    try:
        return datetime.fromisoformat(str(day)).date()
    except ValueError:
        raise InputError(f"{day!r} is not a date. Write it as 2024-09-20.") from None


def day_number(day: date) -> int:
    return day.toordinal() - _EPOCH.toordinal()


def as_date(number: float) -> date:
    return _EPOCH + timedelta(days=round(number))


def day_numbers(dates: Any) -> Floats:
    """Day numbers of a column of dates, NaN where a date is missing."""
    days = np.asarray(dates, dtype="datetime64[D]")
    return np.where(np.isnat(days), np.nan, days.astype(np.int64))


def as_dates(numbers: Any) -> NDArray[np.datetime64]:
    """Dates of day numbers, NaT where a number is missing."""
    rounded = np.round(np.asarray(numbers, dtype=float))
    return rounded.astype("datetime64[D]").astype("datetime64[s]")


def years_earlier(day: int, years: int) -> int:
    """The same date some years before; 29 February becomes the 28th."""
    then = as_date(day)
    leap_day = (then.month, then.day) == (2, 29)
    return day_number(date(then.year - years, then.month, 28 if leap_day else then.day))


def ratio(numerator: Any, denominator: Any) -> Floats:
    """A quotient that is NaN, without a warning, where the denominator is zero."""
    return np.asarray(numerator / np.where(denominator == 0, np.nan, denominator))


def mean_of_known(values: Floats, axis: int = 0) -> Floats:
    """The mean of the values that are not NaN; NaN where there is none."""
    return ratio(np.nansum(values, axis=axis), np.isfinite(values).sum(axis=axis))


class Keyed(NamedTuple):
    """An array that can be the key of a cache: two are equal if their contents are."""

    content: bytes
    dtype: str
    shape: tuple[int, ...]

    @classmethod
    def of(cls, array: NDArray[Any]) -> "Keyed":
        return cls(array.tobytes(), array.dtype.str, array.shape)

    @property
    def array(self) -> NDArray[Any]:
        return np.frombuffer(self.content, self.dtype).reshape(self.shape)


def group_numbers(*keys: NDArray[Any]) -> Ints:
    """Number the rows from 0, so that those alike in every key share one. NaN is like NaN."""
    group: Ints = np.zeros(len(keys[0]), dtype=np.int64)
    count = 1
    for key in keys:
        if len(key) and not (key == key[0]).all():
            codes, size = _codes(key)
            if count * size > 2**62:
                group, count = _codes(group)
            group, count = group * size + codes, count * size
    return np.asarray(pd.factorize(group)[0])


def _codes(key: NDArray[Any]) -> tuple[Ints, int]:
    """A whole number for each value, from 0, and one more than the highest of them."""
    if key.dtype.kind in "iuf" and key.max().item() - key.min().item() < len(key):  # never a NaN
        steps = key - key.min().astype(np.result_type(key, np.int64))
        if ((codes := steps.astype(np.int64)) == steps).all():
            return codes, int(codes.max()) + 1
    codes, distinct = pd.factorize(key, use_na_sentinel=False)
    return codes, len(distinct)


def distinct_rows(table: Bools) -> tuple[Bools, Ints]:
    """A table's distinct rows, and the number of each row among them."""
    numbers: dict[bytes, int] = {}
    which = np.array([numbers.setdefault(row.tobytes(), len(numbers)) for row in table], dtype=int)
    return table[np.unique(which, return_index=True)[1]], which


def fading_sums(values: Floats, kept: float) -> Floats:
    """Running sums down the first axis, of which the share ``kept`` carries over from row to row.

    scipy's ``lfilter`` does the same, but importing it takes longer than all a run's sums.
    """
    sums = np.array(values, dtype=float)
    for row in range(1, len(sums)):
        sums[row] += kept * sums[row - 1]
    return sums
