"""What a service of imagery offers, and how its scenes reach the store."""

from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from functools import partial
from math import ceil
from typing import Any, ClassVar, Protocol

import pandas as pd
import shapely
from pydantic import Field

from data_sources.imagery.scenes import (
    Gridder,
    Scene,
    lacks_parcels,
    record_path,
    save_parcels,
    save_scene,
    stored_scenes,
)
from data_sources.land import Land
from data_sources.rasters import degree_parts, outline
from data_sources.services.http import ServiceError, explain
from data_sources.services.service import Download, Service
from forecast.arrays import as_date, day_number
from forecast.crops.crop import Crop, Season
from forecast.grid import Grid, Region

MOST_CLOUD_PCT = 95
MOST_ITEMS = 20_000
"""In one month's listing. Ends a catalogue's pages that never do."""

COPERNICUS = "Contains modified Copernicus Sentinel data."

SENTINEL_LAG = pd.Timedelta(hours=12)
"""From a Sentinel-2 acquisition until it is usually published."""

_PIXEL_M, _PIXEL_UNDER_MASK_M = 80, 40  # Sentinel-2's overviews: a mask's fields need the finer


class Catalogue(Protocol):
    def scenes(self, first: date, last: date) -> Iterable[Scene]:
        """Those that start between two dates and may touch the region, with no pixel read yet."""


class ImageService(Service):
    """A service of satellite scenes. Those that are ``INTERCHANGEABLE`` hold the same scenes, and
    each scene is fetched from only one of them."""

    KIND, AT_ONCE = "imagery", 4
    INTERCHANGEABLE: ClassVar[bool] = False

    years: int = Field(1, ge=0, le=30)
    minutes: float = Field(1, ge=0)

    def catalogue(self, download: Download) -> Catalogue:
        """A client that lists and reads the region's scenes."""
        raise NotImplementedError

    def update(self, download: Download) -> None:
        """Fetch the newest version of each acquisition that no other source gave: the newest
        first, for as long as there is time."""
        catalogue, stored, folder = self.catalogue(download), _Stored(download), download.folder
        fields = download.parcels.edition if download.parcels else None
        months = [
            month
            for month in _months(download.crops, download.today.date(), self.years)
            if not download.settled(str(month), month.end_time.tz_localize("UTC"))
            or (fields and folder.receipt(str(month)).get("fields") != fields)
        ]
        wanted, days_listed = 0, 0
        for number, month in enumerate(months):
            if number and download.out_of_time:
                days_left = sum(each.days_in_month for each in months[number:])
                download.left += max(round(wanted * days_left / days_listed), 1)
                break
            first, last = month.start_time.date(), month.end_time.date()
            scenes = newest_versions(catalogue.scenes(first, last))
            scenes.sort(key=lambda scene: scene.date, reverse=True)
            items = {each.id: partial(stored.take, each) for each in scenes if stored.wants(each)}
            lacking = download.take(items, at_once=self.AT_ONCE, can_wait=True, what=str(month))
            if scenes and not lacking:  # an empty month may be a catalogue's outage
                folder.mark_fetched(str(month), download.now, fields=fields)
            wanted += len(scenes)
            days_listed += (min(last, download.today.date()) - first).days + 1
        if download.left:
            download.remarks.append(_estimate(download))

    def sample(self, download: Download) -> str:
        today, region = download.today.date(), download.land.region
        catalogue = self.catalogue(download)
        for days in (10, 90):
            if scenes := list(catalogue.scenes(today - timedelta(days), today)):
                break
        else:
            raise ServiceError("it lists no scene of the region in the last 90 days")
        newest = max(scenes, key=lambda scene: scene.date)
        self.read_a_cell(newest, region)
        return f"scenes in the last {days} days: {len(scenes)}, the newest of {newest.date}"

    def read_a_cell(self, scene: Scene, region: Region) -> None:
        """Raise if its pixels cannot be read."""
        seen = scene.footprint.intersection(shapely.box(*region.grid.bounds))
        point = (scene.footprint if seen.is_empty else seen).representative_point()
        scene.read(Grid(region.crs, point.x, point.y, scene.pixel_m, 3, 3))


class _Stored:
    """The scenes that a source has in the store, and how another joins them."""

    def __init__(self, download: Download) -> None:
        self.download, self.folder, self.gridder = download, download.folder, Gridder(download.land)
        self.versions = stored_scenes(self.folder, "UTC").groupby("group")["version"].max()

    def wants(self, scene: Scene) -> bool:
        if record_path(self.folder, scene.id).exists():
            return lacks_parcels(self.folder, scene, self.download.parcels)
        # Stores of the first release name an acquisition without its datastrip.
        if any(
            name in self.download.elsewhere for name in (scene.group, scene.group.split("/")[0])
        ):
            return False
        return scene.group not in self.versions or bool(scene.version > self.versions[scene.group])

    def take(self, scene: Scene) -> int:
        if not record_path(self.folder, scene.id).exists():
            now = self.download.now
            known_at = now if scene.group in self.versions else min(scene.published, now)
            save_scene(self.folder, scene, self.gridder(scene), known_at)
        save_parcels(self.folder, scene, self.download.parcels)
        return 1


def _estimate(download: Download) -> str:
    left = f"scenes left for a later fetch: about {download.left:,}"
    if not download.added:
        return left
    minutes = ceil(download.left * download.minutes_used / download.added)
    return f"{left}, which `phytocast fetch --only imagery --minutes {minutes}` should take"


def sentinel_pixel_m(land: Land) -> float:
    """The coarsest pixel that serves the grid."""
    usual = _PIXEL_UNDER_MASK_M if land.crop_mask and not land.any_crop else _PIXEL_M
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


def degree_boxes(grid: Grid) -> list[list[float]]:
    """West, south, east and north: of one box, or of one on each side of the antimeridian."""
    parts = degree_parts(shapely.box(*grid.bounds), grid.crs)
    return [[round(edge, 5) for edge in part.bounds] for part in parts]


def footprint_of(geometry: dict[str, Any] | None, grid: Grid) -> shapely.Geometry:
    """A listed item's GeoJSON in the grid's projection. Without any, it may cover all the grid."""
    if not geometry:
        return shapely.box(*grid.bounds)
    return outline(shapely.geometry.shape(geometry), 4326, grid.crs)
