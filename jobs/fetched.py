"""A project's view of the store: each source's shelf, and the tables on it."""

from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from data_sources.imagery.folder import folder_scenes
from data_sources.imagery.gridding import Gridder
from data_sources.points import distance_from
from data_sources.services.modelled import model_points
from data_sources.storage import digest, file_digest
from data_sources.store.scenes import stored_scenes
from data_sources.store.shelf import Shelf
from data_sources.store.tables import read_tables
from forecast.arrays import day_number
from forecast.crop.season import Crop
from forecast.weather.daily import local_day
from forecast.weather.history import FILL_DAYS
from forecast.weather.variables import MEASURED
from jobs.settings.services import Service, StationService
from jobs.settings.sources import ImageFiles

if TYPE_CHECKING:
    from jobs.project import Project

_REPLAYED_WITHIN_DAYS = 45  # of flowering: the forecasts that training scores the model on


@dataclass
class Stored:
    """Each table has its entry's name as ``source``. ``unreadable`` names, by entry, the user's
    scenes that were skipped at the last reading."""

    project: "Project"
    unreadable: dict[str, list[str]] = field(default_factory=dict)

    @property
    def timezone(self) -> str:
        return self.project.settings.region.timezone

    @cached_property
    def gridder(self) -> Gridder:
        return Gridder(self.project.land)

    @cached_property
    def points(self) -> pd.DataFrame:
        return model_points(self.project.region)

    def shelf(self, entry: Service | ImageFiles) -> Shelf:
        if isinstance(entry, ImageFiles):
            return Shelf(self.project.home, "imagery", "files", self._grid_edition)
        edition = ""
        if entry.KIND == "imagery":
            edition = self._grid_edition
        elif entry.KIND == "reanalysis":
            edition = digest(list(self.points["station"]), self.timezone)
        return Shelf(self.project.home, entry.KIND, entry.folder, edition)

    def stations(self) -> tuple[pd.DataFrame, ...]:
        return self._tables("stations")

    def reanalysis(self) -> tuple[pd.DataFrame, ...]:
        return self._tables("reanalysis")

    def forecasts(self, today: date) -> tuple[pd.DataFrame, ...]:
        """The issues that a run on that day can use, the newest before it, and those that training
        replays. Whole years of ensembles would not fit in memory."""
        tables = []
        for entry in self._services("forecasts"):
            paths = [path for path in self._paths(entry, "days") if path.stem <= str(today)]
            useful = [path for path in paths[:-2] if self._useful(path, today)] + paths[-2:]
            if (table := read_tables(useful, self.timezone)) is not None:
                tables.append(table.assign(source=entry.label))
        return tuple(tables)

    def scenes(self) -> tuple[pd.DataFrame, ...]:
        return tuple(self.scenes_of(entry) for entry in self.project.settings.imagery)

    def scenes_of(self, entry: Service | ImageFiles) -> pd.DataFrame:
        shelf = self.shelf(entry)
        if isinstance(entry, ImageFiles):
            table, self.unreadable[entry.label] = folder_scenes(
                entry.path, entry.bands, shelf, self.gridder, self.timezone, self.project.progress
            )
        else:
            table = stored_scenes(shelf, self.timezone)
        return table.assign(source=entry.label)

    def newest(self, entry: Service) -> date | None:
        """The last day with a value or a clear cell; for forecasts, the last issue."""
        if entry.KIND == "forecasts":
            paths = self._paths(entry, "days")
            return date.fromisoformat(paths[-1].stem) if paths else None
        table = self.scenes_of(entry) if entry.KIND == "imagery" else self._table(entry)
        return None if table is None else last_day(table)

    def _services(self, kind: str) -> list[Service]:
        return [entry for entry in self.project.settings.services if kind == entry.KIND]

    def _paths(self, entry: Service, folder: str) -> list[Path]:
        return sorted((self.shelf(entry).folder / folder).glob("*.parquet"))

    def _tables(self, kind: str) -> tuple[pd.DataFrame, ...]:
        return tuple(t for t in map(self._table, self._services(kind)) if t is not None)

    def _table(self, entry: Service) -> pd.DataFrame | None:
        hourly = isinstance(entry, StationService)
        table = read_tables(self._paths(entry, "hours" if hourly else "days"), self.timezone)
        if table is not None and isinstance(entry, StationService):
            away = distance_from(self.project.region, table["lat"], table["lon"])
            table = table[away <= entry.within_km * 1000]
            table = table.assign(date=local_day(table["time"], self.timezone))
        return None if table is None else table.assign(source=entry.label)

    def _useful(self, path: Path, today: date) -> bool:
        issue = day_number(date.fromisoformat(path.stem))
        return issue >= day_number(today) - FILL_DAYS or any(
            abs(crop.season_flowering_near(issue).expected_flowering - issue)
            <= _REPLAYED_WITHIN_DAYS + crop.spread
            for crop in self._surveyed_crops
        )

    @cached_property
    def _surveyed_crops(self) -> list[Crop]:
        settings = self.project.settings
        return [
            self.project.crop(key)
            for key, own in settings.disease.items()
            if own.surveys and (own.crop or settings.crop)
        ]

    @cached_property
    def _grid_edition(self) -> str:
        """Scenes are stored as cell means of crop pixels, so they hold for one grid and mask."""
        grid, own = self.project.region.grid, self.project.settings.region
        mask = file_digest(own.crop_mask) if own.crop_mask and own.crop_mask.is_file() else None
        return digest(grid.crs.srs, grid.bounds, grid.size, mask, own.crop_mask_values)


def last_day(table: pd.DataFrame) -> date | None:
    """Of a table of weather or of scenes, the last day that shows anything."""
    shown = table["height"] > 0 if "height" in table else table[list(MEASURED)].notna().any(axis=1)
    return table["date"][shown].max().date() if shown.any() else None
