"""A settings file and a home folder, and the inputs that they name."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from zoneinfo import ZoneInfo

import pandas as pd

from data_sources.boundaries import read_region
from data_sources.imagery.reader import Imagery
from data_sources.land import Land
from data_sources.surveys import read_surveys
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
from jobs.outputs import require_writable
from jobs.settings.crop import CropSettings
from jobs.settings.file import Settings, load_settings
from jobs.settings.sources import WeatherFiles
from jobs.weather_tables import entry_files, near_region, read_entry, refuse_too_many
from reports.exports import write_table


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
        return read_region(own.boundaries, own.name, *columns, own.resolution_m, own.crs, own.layer)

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

    def growing(self, disease: str) -> "Project":
        """The project as a disease's crop sees it. The crop areas and mask of [region], and so the
        scenes, are the main crop's: they would be wrong for rice beside wheat."""
        settings, column = self.settings, self.settings.disease[disease].crop_area_column
        main = settings.crop or self.crop_settings(next(iter(settings.disease)))
        land = {"crop_area_column": column}
        if self.crop_settings(disease).grown != main.grown:
            settings, land = settings.model_copy(update={"imagery": ()}), land | {"crop_mask": None}
        elif column is None:
            return self
        region = settings.region.model_copy(update=land)
        return replace(self, settings=settings.model_copy(update={"region": region}))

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
        timezone = self.settings.region.timezone
        return read_entry(entry, self.region, timezone, self.progress, forecast=forecast)

    def surveys(self, disease: str) -> pd.DataFrame:
        own = self.settings.disease[disease]
        assert own.surveys is not None
        return read_surveys(own.surveys, own.survey_layout, self.region)

    def known(self, moment: datetime) -> Inputs:
        """Everything from the configured sources that was known at that moment."""
        return Inputs(
            self.stations,
            self.forecasts + self.store.forecasts(moment.date()),
            fetched=self.store.stations(),
            reanalysis=self.store.reanalysis(),
            scenes=self.store.scenes(),
        ).known(moment)

    def history(self, known: Inputs) -> tuple[History, pd.DataFrame]:
        """The checked weather, and the values that quality control dropped."""
        crs, method = self.region.crs, self.settings.weather.kriging
        fetched = merge_services(known.stations, known.fetched, crs)
        tables = [*known.stations, *([] if fetched is None else [fetched])]
        refuse_too_many(tables, f"{self.path}: together, the stations have")
        checked = check_stations(tables, crs)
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

    def files(self) -> list[Path]:
        """The user's files that a run reads, scenes apart."""
        own, settings = self.settings.region, self.settings
        files = [own.boundaries, own.elevation, own.crop_mask]
        for entry in _files([*settings.stations, *settings.forecasts]):
            files += [entry.positions, *entry_files(entry)]
        crops = (disease.crop or settings.crop for disease in settings.disease.values())
        return list(filter(None, files + [crop.scouts for crop in crops if crop]))

    def require_writable(self, out: Path, *inputs: Path) -> None:
        """An output must not replace these inputs, nor any file that the settings name."""
        named = [self.path, self.settings.mail.recipients if self.settings.mail else None]
        for own in self.settings.disease.values():
            named += [own.surveys, own.survey_weather.path if own.survey_weather else None]
        require_writable([out], [*inputs, *named, *self.files()], self.home)

    def _near(self, entry: WeatherFiles, *, forecast: bool = False) -> list[pd.DataFrame]:
        return near_region(entry, self.read_weather(entry, forecast=forecast), self.region)


def _files(entries: Iterable[object]) -> list[WeatherFiles]:
    return [entry for entry in entries if isinstance(entry, WeatherFiles)]
