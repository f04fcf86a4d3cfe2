"""The days and times of a weather table, however its columns share them."""

import datetime
import re

import pandas as pd

from data_sources.tables.table import Table, setting_line
from data_sources.tables.values import in_zone, parse_time, stated_zone
from forecast.errors import InputError
from forecast.weather.daily import LONGEST_STEP_HOURS, on_the_clock
from forecast.weather.variables import HUMIDITY_EXTREMES

STAMP_COLUMNS = ("date", "time", "year", "month", "day", "doy", "hour")
_TIME_OF_DAY = re.compile(
    r"\d{1,4}( UTC)?|\d\d?([:h]\d\d){0,2} ?(h|[ap](\.? ?m\.?)?)?", re.IGNORECASE
)
_EXTREMES = ("tmin_c", "tmax_c", *HUMIDITY_EXTREMES)


def stated_clock(table: Table) -> str | None:
    """The time zone in the heading of a column of dates or times, or in an hour as 1300 UTC."""
    texts = [text for name in ("hour", "time", "date") for text in table.heading(name)]
    for name in ("hour", "time"):
        texts += filter(_TIME_OF_DAY.fullmatch, table.distinct(name)[:1])
    return next(filter(None, map(stated_zone, texts)), None)


def ignore_times_of_extremes(table: Table) -> None:
    """With extremes and one row a day, a ``time`` beside the date tells when they were reached."""
    days = [name for name in ("date", "year", "month", "day", "doy") if name in table]
    if not days or "time" not in table or "time" in table.layout.columns:
        return
    if "hour" not in table and any(name in table for name in _EXTREMES):
        names = [name for name in ("station", "lat", "lon", *days) if name in table]
        rows = pd.DataFrame({name: table.text(name).head(20_000) for name in names})
        if len(rows[days].drop_duplicates()) > 1 and rows.duplicated().mean() < 0.1:
            table.ignore("time")


def read_stamps(table: Table, timezone: str, clock: str) -> pd.DataFrame:
    """``date`` and, if the table has several readings a day, ``time``.

    Stamps without an offset are on the ``clock``, and days are those of the ``timezone``.
    """
    hours = "hour" if "hour" in table else None
    if any(map(_TIME_OF_DAY.fullmatch, table.distinct("time")[:10])):
        hours = "time"
    name = "time" if "time" in table and hours != "time" else "date"
    if name not in table and "year" in table:
        days = days_from_parts(table)
        if not hours:
            return pd.DataFrame({"date": days})
        name, time = hours, in_zone(days + table.clock(hours), clock)
    else:
        table.require(name)
        days = table.dates(name)
        midnights = all(map(_at_midnight, table.text(name)[days.notna()].unique()))
        hours = hours if midnights else None
        time = table.times(name, clock, table.clock(hours) if hours else None)
    table.refuse(time.isna(), name, "needs a date, or a date and time.")
    most = time.groupby([table.text("station").fillna(""), days]).nunique().max()
    if not (most > 1 or hours) and (name == "date" or midnights):
        return pd.DataFrame({"date": days})
    if most < 24 / LONGEST_STEP_HOURS and days.nunique() > 2:
        given = {ours: theirs for ours, theirs in table.layout.columns.items() if ours != "time"}
        fix = f"set {setting_line('columns', given | {'date': table.heading(name)[0]})}"
        raise InputError(
            f"{table.path} has at most {most} readings a day, too few to make a day's weather. If "
            f"each row is a whole day, {'remove the times of day' if hours else fix}."
        )
    return pd.DataFrame(on_the_clock(time, timezone) | {"time": time})


def days_from_parts(table: Table, month: str = "month", day: str = "day") -> pd.Series:
    days = table.dates_from_parts(month, day)
    table.refuse(days.isna(), "year", "needs a date.")
    return days


def _at_midnight(text: str) -> bool:
    is_day_number = text.isdecimal() and len(text) == 5
    return is_day_number or parse_time(text, "dmy").time() == datetime.time()
