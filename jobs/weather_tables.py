"""The tables that an entry of the settings names, and the limit on stations."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from data_sources.points import FAR_M, distance_from, refuse_misplaced
from data_sources.tables.words import value_key
from data_sources.weather_files import find_files, read_forecasts, read_observations
from forecast.errors import InputError
from forecast.progress import Progress
from forecast.region import Region
from jobs.settings.sources import WeatherFiles

MOST_SITES = 3000


def entry_files(entry: WeatherFiles) -> list[Path]:
    """Less its list of positions, which may lie in the same folder."""
    listed = entry.positions.resolve() if entry.positions not in (None, entry.path) else None
    return [file for file in find_files(entry.path) if file.resolve() != listed]


def read_entry(
    entry: WeatherFiles,
    region: Region,
    timezone: str,
    progress: Progress,
    *,
    forecast: bool = False,
) -> list[pd.DataFrame]:
    """A table for each file, with the entry's name as ``source``. A station keeps its first
    spelling, so that 007 and 7 are one."""
    read, tables, spellings = (
        read_forecasts if forecast else read_observations,
        [],
        dict[str, str](),
    )
    for file in progress(entry_files(entry), f"Reading {entry.path.name}"):
        table = read(file, timezone, entry.weather_layout)
        refuse_misplaced(entry.positions or file, table, region)
        own = {
            name: spellings.setdefault(value_key(name), name) for name in table["station"].unique()
        }
        if changed := {name: first for name, first in own.items() if name != first}:
            table["station"] = table["station"].replace(changed)
        tables.append(table.assign(source=entry.label))
    return tables


def near_region(
    entry: WeatherFiles, tables: list[pd.DataFrame], region: Region
) -> list[pd.DataFrame]:
    """Less the sites too far away to tell anything about the region."""
    near = [t[distance_from(region, t["lat"], t["lon"]) <= FAR_M] for t in tables]
    if any(map(len, tables)) and not any(map(len, near)):
        raise InputError(
            f"{entry.path}: no position lies within 1,000 km of the region. Check lat and lon: "
            "south and west are negative."
        )
    refuse_too_many(near, f"{entry.path} has")
    return near


def refuse_too_many(tables: Iterable[pd.DataFrame], whose: str) -> None:
    """Kriging's memory grows as the square of the sites."""
    sites = len({p for table in tables for p in pd.unique(table["lat"] + 1j * table["lon"])})
    if sites > MOST_SITES:
        raise InputError(
            f"{whose} {sites:,} positions near the region; the limit is {MOST_SITES:,}. Thin "
            "them, or split the region."
        )
