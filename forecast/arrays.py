"""Array types, day numbers and shares.

Daily series are arrays of shape (days, locations). Inside arrays a date is a day number:
days since 1970-01-01, held as a float where it may be missing.
"""

from collections.abc import Iterable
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
    """The days from 1970-01-01 to a ``day``."""
    return day.toordinal() - _EPOCH.toordinal()


def as_date(number: float) -> date:
    """The date of a day ``number``."""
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
    """The same date as day number ``day``, some ``years`` before; 29 February is the 28th."""
    then = as_date(day)
    leap_day = (then.month, then.day) == (2, 29)
    return day_number(date(then.year - years, then.month, 28 if leap_day else then.day))


def ratio(numerator: Any, denominator: Any) -> Floats:
    """``numerator`` over ``denominator``; NaN, without a warning, where that is zero."""
    return np.asarray(numerator / np.where(denominator == 0, np.nan, denominator))


def percent(share: float, decimals: int = 0) -> str:
    """A ``share`` as text. It takes more ``decimals`` rather than round to 0% or 100%."""
    share = round(share, 9)  # a sum of shares may miss 1 by rounding alone
    while share not in (0, 1) and round(100 * share, decimals) in (0, 100):
        decimals += 1
    return f"{share:.{decimals}%}"


def percentages(shares: Iterable[float]) -> list[float]:
    """The same as numbers for a table, to one decimal or more."""
    return [float(percent(share, 1).removesuffix("%")) for share in shares]


def mean_of_known(values: Floats, axis: int = 0) -> Floats:
    """The mean along an ``axis`` of the ``values`` that are not NaN; NaN where there is none."""
    return ratio(np.nansum(values, axis=axis), np.isfinite(values).sum(axis=axis))


class CacheKey(NamedTuple):
    """An array that can be the key of a cache: two are equal if their contents are."""

    content: bytes
    dtype: str
    shape: tuple[int, ...]

    @classmethod
    def of(cls, array: NDArray[Any]) -> "CacheKey":
        """The key of an ``array``'s present contents."""
        return cls(array.tobytes(), array.dtype.str, array.shape)

    @property
    def array(self) -> NDArray[Any]:
        return np.frombuffer(self.content, self.dtype).reshape(self.shape)


def group_numbers(*keys: NDArray[Any]) -> Ints:
    """Number the rows from 0, so that those alike in every key share one. NaN is like NaN."""
    groups = np.zeros(len(keys[0]), dtype=int)
    for key in keys:
        if (key != key[:1]).any():
            codes, distinct = pd.factorize(key, use_na_sentinel=False)
            groups = pd.factorize(groups * len(distinct) + codes)[0]
    return groups
