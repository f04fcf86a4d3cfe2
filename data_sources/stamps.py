"""When each row of a weather table was measured."""

import datetime
import re

import pandas as pd

from data_sources.tables.dates import in_zone, parse_time
from data_sources.tables.table import Table
from data_sources.tables.words import value_key
from forecast.errors import InputError
from forecast.weather.daily import LONGEST_STEP_HOURS, local_day

STAMP_COLUMNS = ("date", "time", "year", "month", "day", "doy", "hour")
_TIME_OF_DAY = re.compile(r"\d{1,4}( UTC)?|\d\d?([:h]\d\d){0,2} ?(h|[ap]\.?m\.?)?", re.IGNORECASE)


def read_stamps(table: Table, timezone: str, clock: str) -> pd.DataFrame:
    """``date`` and, if the table has several readings a day, ``time``.

    Stamps without an offset are on the ``clock``, and days are those of the ``timezone``.
    """
    hours = "hour" if "hour" in table else None
    if any(map(_TIME_OF_DAY.fullmatch, table.distinct("time")[:10])):
        hours = "time"
    name = "time" if "time" in table and hours != "time" else "date"
    if name not in table and "year" in table:
        days = days_from_parts(table, "month", "day")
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
        fix = 'call its column date: columns = { date = "its name" }'
        raise InputError(
            f"{table.path} has at most {most} readings a day, too few to make a day's weather. If "
            f"each row is a whole day, {'remove the times of day' if hours else fix}."
        )
    return pd.DataFrame({"date": local_day(time, timezone), "time": time})


def days_from_parts(table: Table, month: str, day: str) -> pd.Series:
    """From ``year`` and either these two columns or ``doy``, the day of the year."""
    parts, form = ["year", month, day], "%Y-%m-%d"
    if "doy" in table and month not in table:
        parts, form = ["year", "doy"], "%Y-%j"
    table.require(*parts)
    year, *rest = (table.parsed(part, value_key, "str") for part in parts)
    days = pd.to_datetime(year.str.cat(rest, sep="-"), format=form, errors="coerce")
    sound = days.dt.year.between(1900, 2199) & (days.dt.year == pd.to_numeric(year, "coerce"))
    table.refuse(~sound, "year", f"starts no valid date. Give {', '.join(parts)} as numbers.")
    return days.dt.as_unit("s")


def _at_midnight(text: str) -> bool:
    return parse_time(text, "dmy").time() == datetime.time()
