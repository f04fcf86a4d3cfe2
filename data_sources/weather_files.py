"""Users' tables of weather: station records, weather at surveys, and forecasts."""

import datetime
import glob
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from data_sources import gridded_files, inmet
from data_sources.points import POSITION, positions
from data_sources.tables.dates import parse_time
from data_sources.tables.table import Layout, Table
from data_sources.units import convert, refuse_wrong_units
from forecast.errors import InputError
from forecast.weather.daily import LONGEST_STEP_HOURS, local_day
from forecast.weather.variables import MEASURED

STATION_COLUMNS = ("station", "date", "time", "known_at", *POSITION, *MEASURED)
FORECAST_COLUMNS = (*STATION_COLUMNS, "issue_date", "member")
_TABLES = {".csv", ".tsv", ".txt", ".dat", ".xlsx", ".xlsm", ".gz", ".xz", ".bz2", ".zip"}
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
        found = [file for file in path.rglob("*") if file.suffix.lower() in _TABLES]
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
    if rows is None:
        rows = _readings(table, timezone, layout)
    elif "time" in rows:
        rows["date"] = local_day(rows["time"], timezone)
    return rows.assign(known_at=_known_at(table, timezone, rows["date"] + _DAY))


def read_forecasts(path: Path, timezone: str, layout: WeatherLayout) -> pd.DataFrame:
    """Forecast days or hours. Each issue is known on its date, or later if ``known_at`` says so."""
    table = Table(path, FORECAST_COLUMNS, layout.own_columns)
    table.require("issue_date")
    rows = _readings(table, timezone, layout).assign(issue_date=table.dates("issue_date"))
    table.refuse(rows["issue_date"].isna(), "issue_date", "needs the date of the forecast.")
    return rows.assign(
        member=table.text("member").fillna("0"),
        known_at=_known_at(table, timezone, rows["issue_date"]),
    )


def _known_at(table: Table, timezone: str, earliest: pd.Series) -> pd.Series:
    if "known_at" not in table:
        return earliest
    stated = table.times("known_at", timezone).dt.tz_convert(timezone).dt.tz_localize(None)
    return stated.where(stated > earliest, earliest)


def _readings(table: Table, timezone: str, layout: WeatherLayout) -> pd.DataFrame:
    table.require("time" if "time" in table else "date")
    table.skip_units("date" if "date" in table else "time")
    if not any(name in table for name in MEASURED):
        raise InputError(
            f"{table.path} has none of the columns {', '.join(MEASURED)}. Rename its columns, or "
            'map them, as in columns = { tmax_c = "TX" }.'
        )
    rows = _stamps(table, timezone, layout.clock or timezone)
    rows["station"] = table.text("station")
    for name in MEASURED:
        rows[name] = convert(table.numbers(name), name, layout.units.get(name))
    refuse_wrong_units(table.path, rows)
    if layout.position:
        rows = rows.assign(**dict(zip(POSITION, (*layout.position, np.nan), strict=False)))
    elif layout.positions is None:
        rows = rows.join(positions(table, layout.units.get("elevation_m")))
    else:
        rows = rows.join(_kept_apart(table, rows, layout.positions, layout))
    if rows["station"].isna().any():
        place = rows["lat"].round(4).astype(str) + " " + rows["lon"].round(4).astype(str)
        rows["station"] = rows["station"].fillna(place)
    return rows


def _stamps(table: Table, timezone: str, clock: str) -> pd.DataFrame:
    """``date`` and, if the table has several readings a day, ``time``."""
    name, time_of_day = "time" if "time" in table else "date", None
    if "date" in table and table.text("time").str.fullmatch(r"\d\d?(:\d\d){1,2}").any():
        name, time_of_day = "date", table.parsed("time", _time_of_day, "timedelta64[s]")
    time = table.times(name, clock, time_of_day)
    table.refuse(time.isna(), name, "needs a date, or a date and time.")
    days = table.dates(name)
    most = time.groupby([table.text("station").fillna(""), days]).nunique().max()
    dated = time_of_day is None and (name == "date" or table.parsed(name, _at_midnight).all())
    if not most > 1 and dated:
        return pd.DataFrame({"date": days})
    if most < 24 / LONGEST_STEP_HOURS and days.nunique() > 2:
        raise InputError(
            f"{table.path} has at most {most} readings a day, too few to make a day's weather. If "
            'each row is a whole day, call its column date: columns = { date = "its name" }.'
        )
    return pd.DataFrame({"date": local_day(time, timezone), "time": time})


def _at_midnight(text: str) -> bool:
    return parse_time(text, "dmy").time() == datetime.time()


def _time_of_day(text: str) -> pd.Timedelta:
    try:
        return pd.Timedelta(text if text.count(":") == 2 else f"{text}:00")
    except ValueError:
        raise ValueError("is not a time of day such as 13:00.") from None


def _kept_apart(
    table: Table, rows: pd.DataFrame, path: Path, layout: WeatherLayout
) -> pd.DataFrame:
    """Each reading's position from a list of stations.

    A station that moved is listed once per place, with the ``year`` or date (``since``) that it
    holds from.
    """
    table.require("station")
    given = layout.table.columns
    names = ("station", "year", "since", *POSITION)
    renamed = {name: given[name] for name in ("station", "since", *POSITION) if name in given}
    listed = Table(path, names, Layout(renamed, date_order=layout.table.date_order))
    if "station" not in listed:  # the list may use our name where the readings do not
        renamed.pop("station", None)
        listed = Table(path, names, Layout(renamed, date_order=layout.table.date_order))
    listed.require("station")
    places = positions(listed, layout.units.get("elevation_m"))
    year = listed.parsed("year", _new_year, "datetime64[s]")
    places["date"] = listed.dates("since").fillna(year).fillna(pd.Timestamp(1800, 1, 1))
    places = places.assign(station=_unpadded(listed.text("station"))).drop_duplicates()
    listed.refuse(
        places.duplicated(["station", "date"]),
        "station",
        "is listed at two positions. Add a year or since column saying when each holds from.",
    )
    places.loc[places.groupby("station")["date"].idxmin(), "date"] = pd.Timestamp(1800, 1, 1)
    wanted = rows[["date"]].assign(station=_unpadded(rows["station"])).sort_values("date")
    found = pd.merge_asof(wanted, places.sort_values("date"), on="date", by="station")
    found = found.set_axis(wanted.index).sort_index()
    table.refuse(found["lat"].isna(), "station", f"is not listed in {path}. Add it there.")
    return found[list(POSITION)]


def _new_year(text: str) -> pd.Timestamp:
    if not (text.isdecimal() and len(text) == 4):
        raise ValueError("is not a year such as 2024.")
    return pd.Timestamp(int(text), 1, 1)


def _unpadded(stations: pd.Series) -> pd.Series:
    """Spreadsheets drop leading zeros, so they cannot tell two stations apart."""
    return stations.str.replace(r"^0+(?=\d+$)", "", regex=True)
