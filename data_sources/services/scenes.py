"""What a service of imagery offers, and how its scenes reach the store."""

from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from functools import partial
from typing import ClassVar, Protocol

import pandas as pd
import shapely
from pydantic import Field

from data_sources.imagery.scenes import Gridder, Scene, save_scene, stored_scenes
from data_sources.land import Land
from data_sources.rasters import outline
from data_sources.services.http import ServiceError, explain
from data_sources.services.service import Download, Service
from forecast.arrays import as_date, day_number
from forecast.crops.crop import Crop, Season
from forecast.grid import Grid

MOST_CLOUD_PCT = 95
MOST_ITEMS = 20_000
"""In one month's listing. Ends a catalogue's pages that never do."""

COPERNICUS = "Contains modified Copernicus Sentinel data."

_PIXEL_M, _PIXEL_UNDER_MASK_M = 80, 40  # Sentinel-2's overviews: a mask's fields need the finer


class Catalogue(Protocol):
    def scenes(self, first: date, last: date) -> Iterable[Scene]:
        """Those that start between two dates and may touch the region, with no pixel read yet."""


class ImageService(Service):
    """A service of satellite scenes. Those that are ``INTERCHANGEABLE`` hold the same scenes, and
    each scene is fetched from only one of them."""

    KIND = "imagery"
    INTERCHANGEABLE: ClassVar[bool] = False

    years: int = Field(1, ge=0, le=30)

    def catalogue(self, download: Download) -> Catalogue:
        """A client that lists and reads the region's scenes."""
        raise NotImplementedError

    def update(self, download: Download) -> None:
        """Fetch the newest version of each acquisition that no other source gave."""
        catalogue, gridder = self.catalogue(download), Gridder(download.land)
        held = stored_scenes(download.folder, "UTC").groupby("group")["version"].max().to_dict()

        def take(scene: Scene) -> int:
            known_at = download.now if scene.group in held else min(scene.published, download.now)
            save_scene(download.folder, scene, gridder(scene), known_at)
            return 1

        listed = {
            month: newest_versions(catalogue.scenes(month.start_time.date(), month.end_time.date()))
            for month in _months(download.crops, download.today.date(), self.years)
            if not download.settled(str(month), month.end_time.tz_localize("UTC"))
        }
        failed = download.take(
            {
                scene.id: partial(take, scene)
                for scenes in listed.values()
                for scene in scenes
                if scene.group not in download.elsewhere
                and (scene.group not in held or scene.version > held[scene.group])
            }
        )
        for month, scenes in listed.items():  # an empty month may be a catalogue's outage
            if scenes and failed.isdisjoint(scene.id for scene in scenes):
                download.folder.mark_fetched(str(month), download.now)


def sentinel_pixel_m(land: Land) -> float:
    """The coarsest pixel that serves the grid."""
    usual = _PIXEL_UNDER_MASK_M if land.crop_mask else _PIXEL_M
    return max(min(usual, land.region.grid.size / 3), 10)


def _months(crops: Sequence[Crop], today: date, years: int) -> list[pd.Period]:
    """The last two, and those with a crop this season or ``years`` before. Newest first."""
    spans = [(today - timedelta(31 if crops else 365 * (years + 1)), today)]
    for crop in crops:
        latest = crop.season_on(day_number(today)).year
        for season in (Season(crop, latest - back) for back in range(years + 1)):
            spans.append((as_date(season.first), min(as_date(season.last), today)))
    months = {month for span in spans for month in pd.period_range(*span, freq="M")}
    return sorted(months, reverse=True)


def newest_versions(scenes: Iterable[Scene]) -> list[Scene]:
    ordered = sorted(scenes, key=lambda scene: scene.version)
    return list({scene.group: scene for scene in ordered}.values())


def unreadable(name: str, day: date, grid: Grid, error: Exception) -> Scene:
    """Stands for a listed item that makes no sense, so that it is named and skipped in its turn."""

    def read(part: Grid) -> None:
        raise ServiceError(f"its description cannot be read ({explain(error)})")

    whole = shapely.box(*grid.bounds)
    return Scene(
        name, name, "", "sentinel-2", day, day, pd.Timestamp(day, tz="UTC"), whole, grid.size, read
    )


def degree_box(grid: Grid) -> list[float]:
    """West, south, east and north."""
    return [round(edge, 5) for edge in outline(shapely.box(*grid.bounds), grid.crs, 4326).bounds]
