"""What a weather table's columns mean: their times, and signs that they were misread.

Each sign is true of a column at large. A stray value is left to quality control.
"""

import datetime
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from data_sources.tables.table import Table
from data_sources.tables.values import in_zone, parse_time, value_key
from forecast.arrays import Bools
from forecast.errors import InputError
from forecast.weather.daily import LONGEST_STEP_HOURS, local_day
from forecast.weather.variables import HUMIDITY_EXTREMES, MEASURED, RAIN_CODES, SITE, too_hot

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


_HOT_SHARE = 0.25
_FEWEST_WET_DAYS = 10
_INCHES_UNDER = 0.7  # on an average wet day
_TENTHS_OVER = 100  # on one wet day in ten


def refuse_wrong_units(table: Table, rows: pd.DataFrame) -> None:
    for name, hot in too_hot(rows).items():
        if hot.sum() > _HOT_SHARE * rows[name].count():
            values = rows[name][hot]
            unit = "K" if values.between(220, 325).all() else "degF"
            unit = "0.1degC" if unit != "K" and values.quantile(0.9) > 125 else unit
            raise table.error(
                hot.idxmax(),
                name,
                f"is too hot for °C there at that time of year, as are {hot.sum() - 1} more. Set "
                f'units = {{ {name} = "{unit}" }} or another unit, or list a code under missing.',
            )
    for name in rows.columns.intersection(["rh_pct", *HUMIDITY_EXTREMES]):
        humidity = rows[name][rows[name] > 0]
        if (humidity <= 1).mean() >= 0.5:
            problem = f'is no percentage. Set units = {{ {name} = "fraction" }}.'
            raise table.error((humidity <= 1).idxmax(), name, problem)


def refuse_unlikely_rain(table: Table, rows: pd.DataFrame) -> None:
    """For gauges whose unit is not declared. None tips at a hundredth of a millimetre."""
    wet = rows[rows["rain_mm"].between(1e-9, 9000) & ~rows["rain_mm"].isin(RAIN_CODES)]
    days, amounts = wet.groupby([*SITE, "date"])["rain_mm"].sum(), wet["rain_mm"]
    if len(days) < _FEWEST_WET_DAYS:
        return
    hundredths = _in_steps(amounts, 0.01).all() and _in_steps(amounts, 0.1).mean() < 0.5
    if hundredths and days.mean() < _INCHES_UNDER:
        unit, seems = "in", "inches"
    elif _in_steps(amounts, 1).all() and days.quantile(0.9) > _TENTHS_OVER:
        unit, seems = "0.1mm", "tenths of a millimetre"
    else:
        return
    raise InputError(
        f"{table.path}: the rain looks like {seems}, at {days.mean():.3g} on an average wet day. "
        f'Set units = {{ rain_mm = "{unit}" }}, or "mm" if it is right.'
    )


def refuse_running_rain(table: Table, rows: pd.DataFrame) -> None:
    """A running total stands still in dry weather, and only its resets take it down."""
    rain = rows.sort_values("time" if "time" in rows else "date", kind="stable")
    steps = rain["rain_mm"].where(rain["rain_mm"] > 0).groupby([rain[c] for c in SITE]).diff()
    rises, stays, falls = (steps > 0).sum(), (steps == 0).sum(), (steps < 0).sum()
    if rises >= _FEWEST_WET_DAYS and rises > 9 * falls and stays > rises / 2:
        raise InputError(
            f"{table.path}: the rain all but never decreases, so it seems to be a running total. "
            "Give the amount since the previous row."
        )


def refuse_repeats(table: Table, rows: pd.DataFrame, series: Sequence[str], fix: str) -> None:
    """Hours or members that nothing tells apart would pass for corrections of each other."""
    keys = [*series, "time" if "time" in rows else "date", "known_at"]
    if rows.duplicated(keys).mean() < 0.4:
        return
    values = rows.groupby(keys)[list(MEASURED)].nunique().max(axis=1)
    if values.mean() > 1.8 and values.sum() > 5:
        raise InputError(
            f"{table.path} has about {values.mean():.0f} different readings for each place and "
            f"date. {fix}"
        )


def _in_steps(amounts: pd.Series, step: float) -> Bools:
    return np.asarray(abs(amounts / step - (amounts / step).round()) < 1e-6)
