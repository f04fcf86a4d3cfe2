"""From tables of readings to one checked row per site and day."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pandas as pd
from pyproj import CRS

from forecast.weather import quality
from forecast.weather.daily import daily_from_hours
from forecast.weather.humidity import fill_derived
from forecast.weather.variables import MEASURED, SITE, VARIABLES


@dataclass(frozen=True)
class Checked:
    """Daily station weather, and the log of every value dropped on the way."""

    days: pd.DataFrame
    dropped: pd.DataFrame


def check_stations(tables: Iterable[pd.DataFrame], crs: CRS) -> Checked:
    """Merge daily and hourly tables of observations, under full quality control."""
    logs: list[pd.DataFrame] = []
    days = _merge(tables, SITE, logs, sensors=True)
    days, log = quality.drop(days, quality.stuck(days))
    days = fill_derived(days)
    days, unlike = quality.drop(days, quality.unlike_neighbours(days, crs))
    dropped = pd.concat([*logs, log, unlike]).sort_values(["date", "station"], kind="stable")
    return Checked(days, dropped.reset_index(drop=True))


def daily_series(tables: Iterable[pd.DataFrame], by: Sequence[str] = SITE) -> pd.DataFrame:
    """Merge modelled weather. It has no sensors to fail, so only its range is checked."""
    return fill_derived(_merge(tables, by, [], sensors=False))


def _merge(
    tables: Iterable[pd.DataFrame], by: Sequence[str], logs: list[pd.DataFrame], *, sensors: bool
) -> pd.DataFrame:
    hours: list[pd.DataFrame] = []
    days: list[pd.DataFrame] = []
    for table in tables:
        if not table.empty:
            table = quality.saturate(table)
            table, log = quality.drop(table, quality.out_of_range(table))
            logs.append(log)
            (hours if "time" in table else days).append(table)
    if hours:
        table = _latest(hours, [*by, "time"], logs)
        if sensors:
            table, log = quality.drop(table, quality.stuck(table))
            logs.append(log)
        # Days made from hours yield to days that were reported as such.
        days.insert(0, daily_from_hours(table, by).assign(known_at=pd.Timestamp(0)))
    columns = [*by, "date", "elevation_m", *VARIABLES]
    if not days:
        types = {"station": "str", "date": "datetime64[s]"}
        return pd.DataFrame(columns=columns, dtype=float).astype(types)
    return _latest(days, [*by, "date"], logs).reindex(columns=columns)


def _latest(tables: list[pd.DataFrame], keys: list[str], logs: list[pd.DataFrame]) -> pd.DataFrame:
    """Of repeated readings, keep each variable's last known value, and log those that differ."""
    table = pd.concat(tables, ignore_index=True).sort_values("known_at", kind="stable")
    repeats = table[table.duplicated(keys, keep=False)]
    for name in MEASURED:
        last = repeats.groupby(keys)[name].transform("last")
        if (replaced := (repeats[name] - last).abs() > 1e-9).any():
            logs.append(quality.log_rows(repeats[replaced], name, "replaced by a later row"))
    return table.groupby(keys, as_index=False).last()
