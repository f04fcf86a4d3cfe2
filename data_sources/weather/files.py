"""Users' tables of weather: station records, weather at surveys, and forecasts."""

import glob
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from data_sources.points import POSITION, listed_positions, positions, refuse_misplaced
from data_sources.settings import File, Pattern, TableSettings, Zone
from data_sources.tables.sheets import SUFFIXES
from data_sources.tables.table import Layout, Table
from data_sources.tables.units import UNITS, read_quantity
from data_sources.tables.values import value_key
from data_sources.weather.columns import (
    STAMP_COLUMNS,
    read_stamps,
    refuse_repeats,
    refuse_running_rain,
    refuse_unlikely_rain,
    refuse_wrong_units,
)
from data_sources.weather.providers import (
    GRIDDED_COLUMNS,
    INMET_COLUMNS,
    is_inmet,
    read_gridded,
    read_inmet,
    read_power_json,
)
from forecast.errors import InputError, one_of
from forecast.grid import Region
from forecast.progress import Progress
from forecast.weather.daily import local_day
from forecast.weather.variables import HUMIDITY_EXTREMES, MEASURED, SITE, humidity_from_extremes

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


class WeatherFiles(TableSettings):
    """An entry of the settings that names the user's own tables of weather."""

    source: Literal["files"] = "files"
    path: Pattern
    name: str | None = None
    units: dict[str, str] = Field(default_factory=dict)
    positions: File | None = None
    position: tuple[float, ...] = Field(default=(), min_length=2, max_length=3)
    timezone: Zone | None = None

    @model_validator(mode="after")
    def _known_names(self) -> Self:
        for name in self.columns:
            one_of(name, (*FORECAST_COLUMNS, "since"), "a column of ours (ours go on the left)")
        for name, unit in self.units.items():
            one_of(unit, UNITS[one_of(name, UNITS, "a column with units")], f"a unit of {name}")
        return self

    @property
    def label(self) -> str:
        return self.name or self.path.name

    @property
    def weather_layout(self) -> WeatherLayout:
        return WeatherLayout(self.layout, self.units, self.positions, self.timezone, self.position)

    @property
    def files(self) -> list[Path]:
        """Its tables, less its list of positions, which may lie in the same folder."""
        listed = self.positions.resolve() if self.positions not in (None, self.path) else None
        return [file for file in find_files(self.path) if file.resolve() != listed]

    def read(
        self, region: Region, timezone: str, progress: Progress, *, forecast: bool = False
    ) -> list[pd.DataFrame]:
        """A table for each file, with the entry's name as ``source``. A station keeps its first
        spelling, so that 007 and 7 are one."""
        read = read_forecasts if forecast else read_observations
        tables, spellings = [], dict[str, str]()
        for file in progress(self.files, f"Reading {self.path.name}"):
            table = read(file, timezone, self.weather_layout)
            refuse_misplaced(self.positions or file, table, region)
            for name in table["station"].unique():
                if (first := spellings.setdefault(value_key(name), name)) != name:
                    table["station"] = table["station"].replace(name, first)
            tables.append(table.assign(source=self.label))
        return tables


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
        rows = read_power_json(path)
        return rows.assign(known_at=rows["date"] + _DAY)
    table = Table(path, (*STATION_COLUMNS, *INMET_COLUMNS, *GRIDDED_COLUMNS), layout.own_columns)
    rows = read_inmet(table) if is_inmet(table) else read_gridded(table)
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
    refuse_repeats(table, rows, SITE, fix)
    refuse_running_rain(table, rows)
    if "rain_mm" not in layout.units:
        refuse_unlikely_rain(table, rows)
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
    refuse_repeats(table, rows, [*SITE, "issue_date", "member"], fix)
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
    refuse_wrong_units(table, rows)
    if extremes:
        estimate = humidity_from_extremes(*(rows.pop(name).to_numpy() for name in extremes))
        rows["rh_pct"] = rows["rh_pct"].mask(rows["rh_pct"].isna(), estimate)
    return rows
