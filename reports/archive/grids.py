"""A revision's grids as cloud-optimised GeoTIFFs, and the districts and cells that they cover."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import rasterio
from numpy.typing import NDArray
from pyogrio.errors import DataSourceError
from pyproj import CRS
from rasterio.windows import Window

from data_sources.storage import digest, publish, scratch
from data_sources.storage.geotiff import geotiff_writer, open_raster
from forecast.errors import InputError
from forecast.grid import Grid, Region
from forecast.region.forecast import DiseaseForecast
from forecast.region.tiles import BANDS
from forecast.risk.classes import RISKS
from forecast.risk.forecaster import Status
from reports.archive.revisions import Revision, grid_files

_FILE = "geography.json"

OUTSIDE = -32768

CELL_BANDS = list(BANDS[1:])

Block = NDArray[np.float32]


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
        path = _folder(home) / self.shapes
        try:
            return gpd.read_file(path)
        except DataSourceError:
            raise InputError(f"{path} is missing or damaged. Restore it from a backup.") from None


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
    described = Geography(
        name, grid.crs.srs, grid.west, grid.north, grid.size, grid.height, grid.width
    )
    (folder / _FILE).write_text(json.dumps(vars(described), indent=1), encoding="utf-8")


def _folder(home: Path) -> Path:
    return home / "archive" / "shapes"


def write_grids(folder: Path, forecast: DiseaseForecast, tags: Mapping[str, str]) -> None:
    """``risk-DISEASE.tif`` holds the probability or index, and ``cells-DISEASE.tif`` the rest."""
    legend = {
        "status": ", ".join(f"{status.value} {status.name.lower()}" for status in Status),
        "risk": ", ".join(f"{level} {name}" for level, name in enumerate(RISKS)),
        "stages": "days after the issue date",
    }
    grid, disease = forecast.cells.grid, forecast.disease
    risk_path, cells_path = grid_files(folder, disease.key)
    place = (grid.height, grid.width), grid.crs, grid.transform
    writer = partial(geotiff_writer, cloud_optimised=True)
    with (
        writer(risk_path, [disease.output], *place, "float32", np.nan) as risk,
        writer(cells_path, CELL_BANDS, *place, "int16", OUTSIDE) as cells,
    ):
        risk.update_tags(**tags)
        cells.update_tags(**tags, **legend)
        for part in forecast.cells.parts():
            bands = forecast.cells.read(part)
            window = Window(part.column, part.row, part.width, part.height)
            risk.write(bands[:1], window=window)
            cells.write(np.fmax(bands[1:], OUTSIDE).astype("int16"), window=window)


def read_window(path: Path, window: Window) -> dict[str, Block]:
    """Each band, NaN where there is no value. Only the tiles under the window are read."""
    with _opened(path) as raster:
        values = raster.read(window=window, out_dtype="float32")
        values[values == raster.nodata] = np.nan
        return dict(zip(raster.descriptions, values, strict=True))


def band_names(path: Path) -> list[str]:
    with _opened(path) as raster:
        return list(raster.descriptions)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    damaged = f"{path} is missing or damaged. Restore it from a backup."
    with (
        rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR"),
        open_raster(path, lambda _: damaged) as raster,
    ):
        yield raster
