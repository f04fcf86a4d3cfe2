"""Dates and times as people type them."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import Literal

from dateutil import parser, tz

Order = Literal["dmy", "mdy", "ymd"]

_YEAR_LAST = re.compile(r"(\d{1,2})[-/. ](\d{1,2})[-/. ](\d{4}|\d{2})(?!\d)")
_SERIAL = re.compile(r"[2-7]\d{4}(\.\d+)?")  # days since 1899, as spreadsheets count
_END_OF_DAY = re.compile(r"(?<=[ T])24:00")
_ORDERS: tuple[Order, ...] = ("dmy", "mdy")


def possible_orders(texts: Iterable[str]) -> tuple[list[Order], str | None]:
    """The orders that fit every all-number date, and one date that they read differently."""
    orders, example = list(_ORDERS), None
    for text in texts:
        if found := _YEAR_LAST.match(text):
            first, second = int(found[1]), int(found[2])
            if (first > 12) != (second > 12):
                orders = [order for order in orders if order == ("dmy" if first > 12 else "mdy")]
            if example is None and first != second:
                example = text
    return orders, example


def parse_time(text: str, order: Order) -> datetime:
    """A whole date, with a time and an offset if the text has them."""
    try:
        moment = _parse(_END_OF_DAY.sub("00:00", text), order)
    except (ValueError, OverflowError):
        moment = None
    if moment is None or not 1900 <= moment.year < 2200:
        raise ValueError("is not a whole date. Write it as 2024-09-20.")
    return moment + timedelta(days=bool(_END_OF_DAY.search(text)))


def _parse(text: str, order: Order) -> datetime | None:
    if _SERIAL.fullmatch(text):
        return datetime(1899, 12, 30) + timedelta(minutes=round(float(text) * 1440))
    if re.fullmatch(r"\d{10}", text):
        return datetime.strptime(text, "%Y%m%d%H")
    text = re.sub(r"^(\d{4})[/.年](\d\d?)[/.月](\d\d?)日?", r"\1-\2-\3", text)
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        pass
    # A missing day, month or year would be taken from the default, so two defaults expose it.
    year_first = order == "ymd" or bool(re.match(r"\d{4}", text))
    one, other = (
        parser.parse(
            re.sub(r"(UTC|GMT)(?=[-+])", "", text),  # dateutil would reverse the sign
            default=default,
            dayfirst=order == "dmy" and not year_first,
            yearfirst=year_first,
            tzinfos=_zone,
        )
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
    )
    return one if one == other else None


def _zone(name: str | None, offset: int | None) -> tz.tzoffset | None:
    if name and offset is None:
        raise ValueError(f"{name} may mean several time zones")
    return None if offset is None else tz.tzoffset(None, offset)
