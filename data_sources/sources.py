"""Every source that the settings name, read as one: the user's files, and the services' store."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from pathlib import Path

import pandas as pd

from data_sources.imagery.files import ImageFiles, folder_scenes
from data_sources.imagery.scenes import Gridder, stored_scenes
from data_sources.land import Land
from data_sources.points import FAR_M, distance_from
from data_sources.services.modelled import model_points
from data_sources.services.service import Service
from data_sources.services.stations import StationService
from data_sources.storage import digest, file_digest
from data_sources.store import SourceFolder, read_tables, to_utc
from data_sources.weather.columns import refuse_feet
from data_sources.weather.files import Understood, WeatherFiles
from forecast.arrays import day_number
from forecast.conditions import SourceNote
from forecast.crops.crop import Crop
from forecast.errors import InputError
from forecast.grid import Region
from forecast.knowledge import Inputs
from forecast.progress import Progress, silently
from forecast.weather.calibration import RECORD_DAYS
from forecast.weather.daily import local_day
from forecast.weather.surfaces import refuse_too_many
from forecast.weather.variables import MEASURED

SourceEntry = Service | WeatherFiles | ImageFiles
KINDS = ("stations", "forecasts", "reanalysis", "imagery")

_REPLAYED_WITHIN_DAYS = 45  # of flowering: the forecasts that training scores the model on


@dataclass
class Sources:
    """The user's tables are read once, and the store whenever it is asked for.

    Each table has its entry's name as ``source``.

    Attributes
    ----------
    entries
        The settings' entries, by each of ``KINDS``.
    surveyed_crops
        Those whose past weather forecasts are kept at hand, for training.
    unreadable
        By entry, the user's scenes that were skipped at the last reading.
    understood
        If it is set before the user's tables are read, it is told how each was understood.
    """

    home: Path
    timezone: str
    land: Land
    entries: Mapping[str, Sequence[SourceEntry]]
    surveyed_crops: Sequence[Crop] = ()
    progress: Progress = silently
    unreadable: dict[str, list[str]] = field(default_factory=dict)
    understood: Understood | None = None

    def known(self, moment: datetime) -> Inputs:
        """Everything that was known at a moment on the region's clocks."""
        return Inputs(
            stations=self._own_stations,
            forecasts=self.forecasts(moment.date()),
            fetched=self._stored("stations"),
            reanalysis=self._stored("reanalysis"),
            scenes=self.scenes(),
        ).known(moment)

    def forecasts(self, day: date) -> tuple[pd.DataFrame, ...]:
        """The user's own weather forecasts, and those in the store that matter on a day."""
        return self._own_forecasts + self._stored_forecasts(day)

    def stored_issues(self) -> list[int]:
        """The day number of every weather forecast in the store."""
        paths = [path for each in self._services("forecasts") for path in self._paths(each, "days")]
        return [day_number(date.fromisoformat(path.stem)) for path in paths]

    def scenes(self) -> tuple[pd.DataFrame, ...]:
        """A table for each source of imagery, with a row per scene."""
        return tuple(self.scenes_of(entry) for entry in self.entries["imagery"])

    def scenes_of(self, entry: SourceEntry) -> pd.DataFrame:
        """One source's scenes. The user's own are put on the grid when first seen."""
        folder = self.folder(entry)
        if isinstance(entry, ImageFiles):
            table, self.unreadable[entry.label] = folder_scenes(
                entry.path, entry.bands, folder, Gridder(self.land), self.timezone, self.progress
            )
        else:
            table = stored_scenes(folder, self.timezone)
        return table.assign(source=entry.label)

    def folder(self, entry: SourceEntry) -> SourceFolder:
        """Where a service, or the user's own scenes, are kept in the store."""
        if not isinstance(entry, Service):
            return SourceFolder(self.home, "imagery", "files", self._grid_edition)
        edition = ""
        if entry.KIND == "imagery":
            edition = self._grid_edition
        elif entry.KIND == "reanalysis":
            edition = self._points_edition
        return SourceFolder(self.home, entry.KIND, entry.folder, edition)

    def newest(self, entry: Service) -> date | None:
        """The last day with a value or a clear cell; for forecasts, the last issue."""
        if entry.KIND == "forecasts":
            paths = self._paths(entry, "days")
            return date.fromisoformat(paths[-1].stem) if paths else None
        table = self.scenes_of(entry) if entry.KIND == "imagery" else self._table(entry)
        return None if table is None else last_day(table)

    def notes(self, known: Inputs) -> tuple[SourceNote, ...]:
        """How every source stood when ``known`` was cut."""
        assert known.moment is not None
        last, modis = self._last_days(known), set()
        for table in filter(len, known.scenes):
            if (table["sensor"] == "modis").all():
                modis.add(table["source"].iloc[0])
        notes, moment = {}, to_utc(known.moment, self.timezone)
        for kind in KINDS:
            for entry in self.entries[kind]:
                name, failed = entry.label, None
                skipped = len(self.unreadable.get(name, ())) if kind == "imagery" else 0
                attempts = self.folder(entry).attempts() if isinstance(entry, Service) else []
                if earlier := [attempt for attempt in attempts if attempt.at <= moment]:
                    skipped = len(earlier[-1].skipped)
                    if earlier[-1].error:
                        failed = earlier[-1].at.tz_convert(self.timezone).date()
                shown_as = "modis" if name in modis else kind
                notes[kind, name] = SourceNote(name, shown_as, last.get(name), failed, skipped)
        return tuple(notes.values())

    def credits(self, known: Inputs) -> list[str]:
        """Those of the services that gave anything."""
        gave = {table["source"].iloc[0] for table in _growing(known)}
        return [
            each.CREDIT for kind in KINDS for each in self._services(kind) if each.label in gave
        ]

    def _last_days(self, known: Inputs) -> dict[str, date]:
        last: dict[str, date] = {}
        for table in (*known.stations, *known.fetched, *known.reanalysis, *known.scenes):
            if day := last_day(table):
                name = table["source"].iloc[0]
                last[name] = max(day, last.get(name, day))
        alike = [e.label for e in self.entries["imagery"] if getattr(e, "INTERCHANGEABLE", False)]
        if days := [last[name] for name in alike if name in last]:
            last |= dict.fromkeys(alike, max(days))
        return last

    @cached_property
    def _own_stations(self) -> tuple[pd.DataFrame, ...]:
        return self._own("stations")

    @cached_property
    def _own_forecasts(self) -> tuple[pd.DataFrame, ...]:
        return self._own("forecasts")

    def _own(self, kind: str) -> tuple[pd.DataFrame, ...]:
        region, tables = self.land.region, []
        for entry in self.entries[kind]:
            if isinstance(entry, WeatherFiles):
                read = entry.read(
                    region,
                    self.timezone,
                    self.progress,
                    forecast=kind == "forecasts",
                    understood=self.understood,
                )
                near = _near_region(entry, read, region)
                if not entry.position:
                    refuse_feet(entry.positions or entry.path, near, self.land, entry.units)
                tables += near
        return tuple(tables)

    def _stored(self, kind: str) -> tuple[pd.DataFrame, ...]:
        return tuple(table for table in map(self._table, self._services(kind)) if table is not None)

    def _stored_forecasts(self, today: date) -> tuple[pd.DataFrame, ...]:
        """The issues that a run on that day can use, the newest before it, and those that training
        replays. Whole years of ensembles would not fit in memory."""
        tables = []
        for entry in self._services("forecasts"):
            paths = [path for path in self._paths(entry, "days") if path.stem <= str(today)]
            useful = [path for path in paths[:-2] if self._useful(path, today)] + paths[-2:]
            if (table := read_tables(useful, self.timezone)) is not None:
                tables.append(table.assign(source=entry.label))
        return tuple(tables)

    def _services(self, kind: str) -> list[Service]:
        return [entry for entry in self.entries[kind] if isinstance(entry, Service)]

    def _paths(self, entry: Service, part: str) -> list[Path]:
        return sorted((self.folder(entry).path / part).glob("*.parquet"))

    def _table(self, entry: Service) -> pd.DataFrame | None:
        hourly = isinstance(entry, StationService)
        table = read_tables(self._paths(entry, "hours" if hourly else "days"), self.timezone)
        if table is not None and isinstance(entry, StationService):
            away = distance_from(self.land.region, table["lat"], table["lon"])
            table = table[away <= entry.within_km * 1000]
            table = table.assign(date=local_day(table["time"], self.timezone))
        return None if table is None else table.assign(source=entry.label)

    def _useful(self, path: Path, today: date) -> bool:
        issue = day_number(date.fromisoformat(path.stem))
        return issue >= day_number(today) - RECORD_DAYS or any(
            abs(crop.season_flowering_near(issue).expected_flowering - issue)
            <= _REPLAYED_WITHIN_DAYS + crop.spread
            for crop in self.surveyed_crops
        )

    @cached_property
    def _points_edition(self) -> str:
        return digest(list(model_points(self.land.region)["station"]), self.timezone)

    @cached_property
    def _grid_edition(self) -> str:
        """Scenes are stored as cell means of crop pixels, so they hold for one grid and mask."""
        grid, mask = self.land.region.grid, self.land.crop_mask
        content = file_digest(mask) if mask and mask.is_file() else None
        return digest(grid.crs.srs, grid.bounds, grid.size, content, self.land.crop_codes)


def row_digests(known: Inputs) -> dict[str, str]:
    """The store keeps growing, so a source in it is pinned by the rows known at that moment."""
    digests: dict[str, hashlib._Hash] = defaultdict(hashlib.sha256)
    for table in _growing(known):
        name = f"{table['source'].iloc[0]}, as known at {known.moment:%Y-%m-%d %H:%M:%S}"
        digests[name].update(pd.util.hash_pandas_object(table, index=False).to_numpy().tobytes())
    return {name: each.hexdigest() for name, each in digests.items()}


def _growing(known: Inputs) -> Iterator[pd.DataFrame]:
    """The tables that may have come from the store, and that hold anything."""
    return filter(len, (*known.fetched, *known.forecasts, *known.reanalysis, *known.scenes))


def last_day(table: pd.DataFrame) -> date | None:
    """Of a table of weather or of scenes, the last day that shows anything."""
    shown = table["height"] > 0 if "height" in table else table[list(MEASURED)].notna().any(axis=1)
    return table["date"][shown].max().date() if shown.any() else None


def _near_region(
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
