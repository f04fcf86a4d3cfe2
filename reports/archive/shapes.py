"""The districts' shapes and the grid that each revision was made on."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import geopandas as gpd
from pyproj import CRS

from data_sources.storage import digest, publish, scratch
from forecast.errors import InputError
from forecast.region import Grid, Region
from reports.archive.revisions import Revision

_FILE = "geography.json"


@dataclass(frozen=True)
class Geography:
    """``shapes`` names a file in ``archive/shapes``. The rest is the grid, in metres."""

    shapes: str
    crs: str
    west: float
    north: float
    size: float
    height: int
    width: int

    @classmethod
    def of(cls, revision: Revision) -> "Geography":
        path = revision.folder / _FILE
        try:
            return cls(**json.loads(path.read_bytes()))
        except (FileNotFoundError, ValueError, TypeError):
            raise InputError(f"{path} is missing or damaged. Restore it from a backup.") from None

    @property
    def layout(self) -> tuple[Any, ...]:
        """Equal for two revisions whose cells coincide."""
        return self.crs, self.west, self.north, self.size, self.height, self.width

    @property
    def grid(self) -> Grid:
        return Grid(CRS(self.crs), *self.layout[1:])

    def districts(self, home: Path) -> gpd.GeoDataFrame:
        """Each ``district`` and its shape, in the grid's projection."""
        if not (path := _folder(home) / self.shapes).is_file():
            raise InputError(f"{path} is missing. Restore it from a backup.")
        return gpd.read_file(path)


def store_shapes(home: Path, region: Region, folder: Path) -> None:
    """Keep the districts' shapes, once per distinct set, and name them in a revision's folder."""
    shapes = region.districts[["name", "geometry"]].rename(columns={"name": "district"})
    grid = region.grid
    outlines = list(shapes.geometry.to_wkb(hex=True))
    name = f"{digest(grid.crs.srs, list(shapes['district']), outlines)}.gpkg"
    if not (path := _folder(home) / name).exists():
        with scratch(home) as parent:  # where the next run clears up after one that died
            shapes.to_file(parent / name, layer="districts", promote_to_multi=True)
            publish(parent / name, path)
    own = Geography(name, grid.crs.srs, grid.west, grid.north, grid.size, grid.height, grid.width)
    (folder / _FILE).write_text(json.dumps(vars(own), indent=1), encoding="utf-8")


def _folder(home: Path) -> Path:
    return home / "archive" / "shapes"
