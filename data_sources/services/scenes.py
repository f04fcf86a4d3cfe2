"""What a service of imagery offers, and how its scenes reach the store."""

from collections.abc import Collection, Iterable, Sequence
from datetime import date
from functools import partial
from typing import Protocol

import pandas as pd
import shapely

from data_sources.imagery.gridding import Gridder
from data_sources.imagery.sampling import outline
from data_sources.imagery.scene import Scene
from data_sources.services.harvest import Harvest
from data_sources.services.http import ServiceError, explain
from data_sources.store.scenes import save_scene, stored_scenes
from forecast.region import Grid

MOST_CLOUD_PCT = 95
MOST_ITEMS = 20_000
"""In one month's listing. Ends a catalogue's pages that never do."""


class ImageService(Protocol):
    def scenes(self, first: date, last: date) -> Iterable[Scene]:
        """Those that start between two dates and may touch the region, with no pixel read yet."""


def update_scenes(
    harvest: Harvest,
    service: ImageService,
    gridder: Gridder,
    months: Sequence[pd.Period],
    elsewhere: Collection[str] = (),
) -> None:
    """Fetch the newest version of each acquisition that no other source (``elsewhere``) gave."""
    stored = stored_scenes(harvest.shelf, "UTC")
    held = stored.groupby("group")["version"].max().to_dict()

    def take(scene: Scene) -> int:
        known_at = harvest.now if scene.group in held else min(scene.published, harvest.now)
        save_scene(harvest.shelf, scene, gridder(scene), known_at)
        return 1

    listed = {
        month: newest_versions(service.scenes(month.start_time.date(), month.end_time.date()))
        for month in sorted(months, reverse=True)
        if not harvest.settled(str(month), month.end_time.tz_localize("UTC"))
    }
    failed = harvest.take(
        {
            scene.id: partial(take, scene)
            for scenes in listed.values()
            for scene in scenes
            if scene.group not in elsewhere
            and (scene.group not in held or scene.version > held[scene.group])
        }
    )
    for month, scenes in listed.items():  # an empty month may be a catalogue's outage
        if scenes and failed.isdisjoint(scene.id for scene in scenes):
            harvest.shelf.sign(str(month), harvest.now)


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
