"""A settings file and a home folder, and the inputs that they name."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from zoneinfo import ZoneInfo

import pandas as pd

from data_sources.boundaries import read_region
from data_sources.imagery.reader import Imagery
from data_sources.land import Land
from data_sources.points import distance_from, refuse_misplaced
from data_sources.weather_files import find_files, read_forecasts, read_observations
from forecast.arrays import Floats, day_number
from forecast.crop.season import Crop
from forecast.errors import InputError
from forecast.knowledge import Inputs
from forecast.progress import Progress, silently
from forecast.region import Region
from forecast.weather.history import History
from forecast.weather.merging import merge_services
from forecast.weather.reanalysis import with_reanalysis
from forecast.weather.records import check_stations, daily_series
from forecast.weather.surfaces import Probe
from jobs.fetched import Stored
from jobs.fetched_notes import source_notes
from jobs.settings.crop import CropSettings
from jobs.settings.file import Settings, load_settings
from jobs.settings.sources import WeatherFiles
from reports.bulletin.source_text import SourceNotes
from reports.exports import write_table

STATIONS_WITHIN_M = 1_000_000
MOST_SITES = 3000


@dataclass(frozen=True)
class Project:
    """Each of the user's files is read once, when first needed; the store at every ``known``."""

    path: Path
    home: Path
    settings: Settings
    progress: Progress = silently

    @classmethod
    def open(cls, path: Path, home: Path | None = None, progress: Progress = silently) -> "Project":
        return cls(path, home or path.parent, load_settings(path), progress)

    def now(self) -> datetime:
        """The time on the region's clocks."""
        return datetime.now(ZoneInfo(self.settings.region.timezone)).replace(tzinfo=None)

    @cached_property
    def region(self) -> Region:
        own = self.settings.region
        columns = own.district_column, own.crop_area_column
        return read_region(own.boundaries, own.name, *columns, own.resolution_m, own.crs)

    @cached_property
    def land(self) -> Land:
        own = self.settings.region
        land = Land(self.region, own.elevation, own.crop_mask, own.crop_mask_values)
        land.check()
        return land

    @cached_property
    def overview(self) -> tuple[Probe, Floats]:
        """Points that stand for the whole region, and their weights."""
        xy, weight = self.region.overview()
        return Probe(self.land.at(xy)), weight

    def crop_settings(self, disease: str) -> CropSettings:
        if (crop := self.settings.disease[disease].crop or self.settings.crop) is None:
            raise InputError(f"{self.path}: [crop] is missing. Add it, with kind and sowing.")
        return crop

    def crop(self, disease: str) -> Crop:
        return self.crop_settings(disease).calendar

    @cached_property
    def stations(self) -> tuple[pd.DataFrame, ...]:
        """One table per file of the user's, with its entry's name as ``source``."""
        return tuple(t for entry in _files(self.settings.stations) for t in self._near(entry))

    @cached_property
    def forecasts(self) -> tuple[pd.DataFrame, ...]:
        entries = _files(self.settings.forecasts)
        return tuple(table for entry in entries for table in self._near(entry, forecast=True))

    @cached_property
    def store(self) -> Stored:
        return Stored(self)

    def require_stations(self) -> None:
        if not (self.settings.stations or self.settings.reanalysis):
            raise InputError(
                f"{self.path} names no stations. Add [[stations]] with a path or a service."
            )

    def read_weather(self, entry: WeatherFiles, *, forecast: bool = False) -> list[pd.DataFrame]:
        read, tables = read_forecasts if forecast else read_observations, []
        lists = (
            [entry.positions.resolve()] if entry.positions and entry.positions != entry.path else []
        )
        files = [file for file in find_files(entry.path) if file.resolve() not in lists]
        for file in self.progress(files, f"Reading {entry.path.name}"):
            table = read(file, self.settings.region.timezone, entry.weather_layout)
            refuse_misplaced(entry.positions or file, table, self.region)
            tables.append(table.assign(source=entry.label))
        return tables

    def known(self, moment: datetime) -> Inputs:
        """Everything from the configured sources that was known at that moment."""
        return Inputs(
            self.stations,
            self.forecasts + self.store.forecasts(moment.date()),
            fetched=self.store.stations(),
            reanalysis=self.store.reanalysis(),
            scenes=self.store.scenes(),
        ).known(moment)

    def source_notes(self, known: Inputs) -> SourceNotes:
        return source_notes(self, known)

    def history(self, known: Inputs) -> tuple[History, pd.DataFrame]:
        """The checked weather, and the values that quality control dropped."""
        crs, method = self.region.crs, self.settings.weather.kriging
        fetched = merge_services(known.stations, known.fetched, crs)
        checked = check_stations([*known.stations, *([] if fetched is None else [fetched])], crs)
        days = checked.days
        if known.reanalysis and known.moment:
            today = day_number(known.moment.date())
            days = with_reanalysis(days, daily_series(known.reanalysis), crs, method, today)
        return History(days, known.forecasts, crs, method), checked.dropped

    def imagery(self, known: Inputs) -> Imagery:
        """The known scenes, to be read with ``at(places, first_day, last_day)``."""
        return Imagery(known.scenes, self.region.grid)

    def log_dropped(self, dropped: pd.DataFrame) -> Path:
        write_table(dropped, target := self.home / "logs" / "dropped-values.csv")
        return target

    def fingerprints(self) -> dict[str, str]:
        """The SHA-256 of each of the user's files that a run reads, scenes apart."""
        own, entries = (
            self.settings.region,
            _files([*self.settings.stations, *self.settings.forecasts]),
        )
        files = [own.boundaries, own.elevation, own.crop_mask]
        files += [file for entry in entries for file in [entry.positions, *find_files(entry.path)]]
        files += [self.crop_settings(disease).scouts for disease in self.settings.disease]
        digests = {}
        for path in filter(Path.is_file, filter(None, files)):
            with path.open("rb") as file:
                digests[str(path)] = hashlib.file_digest(file, "sha256").hexdigest()
        return digests

    def _near(self, entry: WeatherFiles, *, forecast: bool = False) -> list[pd.DataFrame]:
        """An entry's tables, less the sites too far away to tell anything about the region."""
        tables = self.read_weather(entry, forecast=forecast)
        near = [
            t[distance_from(self.region, t["lat"], t["lon"]) <= STATIONS_WITHIN_M] for t in tables
        ]
        if any(map(len, tables)) and not any(map(len, near)):
            raise InputError(
                f"{entry.path}: no position lies within 1,000 km of the region. Check lat and lon: "
                "south and west are negative."
            )
        sites = len({p for table in near for p in pd.unique(table["lat"] + 1j * table["lon"])})
        if sites > MOST_SITES:
            raise InputError(
                f"{entry.path} has {sites:,} positions near the region; the limit is "
                f"{MOST_SITES:,}. Thin them, or split the region."
            )
        return near


def _files(entries: Iterable[object]) -> list[WeatherFiles]:
    return [entry for entry in entries if isinstance(entry, WeatherFiles)]
