"""Users' tables of weather: station records, weather at surveys, and forecasts."""

import glob
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from data_sources import gridded_files, inmet, misread
from data_sources.points import POSITION, positions
from data_sources.stamps import STAMP_COLUMNS, read_stamps
from data_sources.station_lists import listed_positions
from data_sources.tables.files import SUFFIXES
from data_sources.tables.table import Layout, Table
from data_sources.tables.words import value_key
from data_sources.units import read_quantity
from forecast.errors import InputError
from forecast.weather.daily import local_day
from forecast.weather.humidity import humidity_from_extremes
from forecast.weather.variables import HUMIDITY_EXTREMES, MEASURED, SITE

_WEATHER = (*MEASURED, *HUMIDITY_EXTREMES)
STATION_COLUMNS = ("station", *STAMP_COLUMNS, "known_at", *POSITION, *_WEATHER)
FORECAST_COLUMNS = (*STATION_COLUMNS, "issue_date", "member")
_DAY = pd.Timedelta(days=1)


@dataclass(frozen=True)
class WeatherLayout:
    """``clock`` is the time zone of stamps without an offset, if not the region's."""

    table: Layout = field(default_factory=Layout)
    units: Mapping[str, str] = field(default_factory=dict)
    positions: Path | None = None
    clock: str | None = None
    position: tuple[float, ...] = ()  # of a file that holds one station and does not say where

    @property
    def own_columns(self) -> Layout:
        """The layout less the columns that are kept in the list of positions."""
        apart = (*POSITION, "since") if self.positions else ()
        own = {name: theirs for name, theirs in self.table.columns.items() if name not in apart}
        return replace(self.table, columns=own)


def find_files(path: Path) -> list[Path]:
    """A file, the tables in and below a folder, or the matches of a pattern such as ``*.csv``."""
    if path.is_file():
        return [path]
    if path.is_dir():
        found = [file for file in path.rglob("*") if file.suffix.lower() in SUFFIXES]
    else:
        found = [Path(name) for name in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    files = sorted(file for file in found if file.is_file() and file.name[0] not in ".~")
    if not files:
        raise InputError(f"No table was found at {path}. Correct the path in the settings.")
    return files


def read_observations(path: Path, timezone: str, layout: WeatherLayout) -> pd.DataFrame:
    """Daily or hourly readings. Each is known the next day, or later if ``known_at`` says so."""
    if path.suffix.lower() == ".json":
        rows = gridded_files.read_power_json(path)
        return rows.assign(known_at=rows["date"] + _DAY)
    table = Table(
        path, (*STATION_COLUMNS, *inmet.COLUMNS, *gridded_files.COLUMNS), layout.own_columns
    )
    rows = inmet.read_inmet(table) if inmet.is_inmet(table) else gridded_files.read_gridded(table)
    if rows is not None:
        if "time" in rows:
            rows["date"] = local_day(rows["time"], timezone)
        return rows.assign(known_at=_known_at(table, timezone, rows["date"] + _DAY))
    rows = _readings(table, timezone, layout)
    rows["known_at"] = _known_at(table, timezone, rows["date"] + _DAY)
    fix = (
        'Name the column that tells them apart, as in columns = { time = "its name" } or '
        "{ station = … }. If they are corrections, give them a known_at."
    )
    misread.refuse_repeats(table, rows, SITE, fix)
    misread.refuse_running_rain(table, rows)
    if "rain_mm" not in layout.units:
        misread.refuse_unlikely_rain(table, rows)
    return rows


def read_forecasts(path: Path, timezone: str, layout: WeatherLayout) -> pd.DataFrame:
    """Forecast days or hours. Each issue is known on its date, or later if ``known_at`` says so."""
    table = Table(path, FORECAST_COLUMNS, layout.own_columns)
    table.require("issue_date")
    rows = _readings(table, timezone, layout).assign(issue_date=table.dates("issue_date"))
    table.refuse(rows["issue_date"].isna(), "issue_date", "needs the date of the forecast.")
    rows["member"] = table.parsed("member", value_key, "str").fillna("0")
    rows["known_at"] = _known_at(table, timezone, rows["issue_date"])
    fix = 'Name the column that tells them apart, as in columns = { member = "its name" }.'
    misread.refuse_repeats(table, rows, [*SITE, "issue_date", "member"], fix)
    return rows


def unused_columns(path: Path, layout: WeatherLayout) -> list[str]:
    """Of a table in the user's own layout."""
    if path.suffix.lower() == ".json":
        return []
    table = Table(path, FORECAST_COLUMNS, layout.own_columns)
    return table.unused if any(name in table for name in _WEATHER) else []


def _known_at(table: Table, timezone: str, earliest: pd.Series) -> pd.Series:
    if "known_at" not in table:
        return earliest
    stated = table.times("known_at", timezone).dt.tz_convert(timezone).dt.tz_localize(None)
    return stated.where(stated > earliest, earliest)


def _readings(table: Table, timezone: str, layout: WeatherLayout) -> pd.DataFrame:
    table.require()
    table.skip_units(next((name for name in STAMP_COLUMNS if name in table), "date"))
    rows = read_stamps(table, timezone, layout.clock or timezone)
    if not any(name in table for name in _WEATHER):
        raise InputError(
            f"{table.path} has none of the columns {', '.join(_WEATHER)}. It has "
            f"{', '.join(map(repr, table.unused[:30])) or 'no others'}. Rename them, or map them, "
            'as in columns = { tmax_c = "TX" }.'
        )
    rows["station"] = table.text("station")
    extremes = HUMIDITY_EXTREMES if any(name in table for name in HUMIDITY_EXTREMES) else ()
    table.require(*extremes)
    for name in (*MEASURED, *extremes):
        rows[name] = read_quantity(table, name, layout.units.get(name))
    height_unit = layout.units.get("elevation_m")
    if layout.position:
        rows = rows.assign(**dict(zip(POSITION, (*layout.position, np.nan), strict=False)))
    elif layout.positions is None:
        rows = rows.join(positions(table, height_unit, rows["station"].fillna("")))
    else:
        listed = listed_positions(table, rows["date"], layout.positions, layout.table, height_unit)
        rows = rows.join(listed)
    if rows["station"].isna().any():
        place = rows["lat"].round(4).astype(str) + " " + rows["lon"].round(4).astype(str)
        rows["station"] = rows["station"].fillna(place)
    misread.refuse_wrong_units(table, rows)
    if extremes:
        estimate = humidity_from_extremes(*(rows.pop(name).to_numpy() for name in extremes))
        rows["rh_pct"] = rows["rh_pct"].mask(rows["rh_pct"].isna(), estimate)
    return rows
