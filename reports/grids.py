"""A forecast's grids, written a tile at a time and finished as cloud-optimised GeoTIFFs."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil
from rasterio.windows import Window

from forecast.arrays import Bools, Floats, Ints
from forecast.assess import Status
from forecast.region import TILE, Grid
from forecast.tiles import TileForecast

OUTSIDE = -32768
_CACHE_MB = 64


@contextmanager
def grid_writer(
    folder: Path, disease: str, grid: Grid, issue: int, tags: Mapping[str, str]
) -> Iterator[Callable[[Grid, Bools, TileForecast], None]]:
    """``risk-DISEASE.tif`` holds the probability. ``cells-DISEASE.tif`` holds the status code, and
    heading and flowering in days after the issue date."""
    statuses = ", ".join(f"{status.value} {status.name.lower()}" for status in Status)
    risk_path, cells_path = _paths(folder, disease)
    with (
        rasterio.Env(GDAL_CACHEMAX=_CACHE_MB),
        _raster(risk_path, grid, ["probability"], "float32", np.nan) as risk,
        _raster(cells_path, grid, ["status", "heading", "flowering"], "int16", OUTSIDE) as cells,
    ):
        risk.update_tags(**tags)
        cells.update_tags(**tags, status=statuses, stages="days after the issue date")

        def write(part: Grid, inside: Bools, tile: TileForecast) -> None:
            window = Window(part.column, part.row, part.width, part.height)
            stages = [tile.status, tile.heading - issue, tile.flowering - issue]
            for raster, bands in ((risk, [tile.probability]), (cells, stages)):
                block = np.full((len(bands), *inside.shape), raster.nodata, raster.dtypes[0])
                block[:, inside] = np.nan_to_num(np.array(bands), nan=raster.nodata)
                raster.write(block, window=window)

        yield write


def read_preview(folder: Path, disease: str, side: int = 900) -> tuple[Floats, Ints]:
    """Probability and status, thinned to at most ``side`` cells across."""
    bands = []
    for path in _paths(folder, disease):
        with rasterio.open(path, overview_level="NONE") as raster:
            shape = np.ceil(np.array(raster.shape) / max(max(raster.shape) / side, 1)).astype(int)
            bands.append(raster.read(1, out_shape=tuple(shape)))
    return bands[0], bands[1]


def _paths(folder: Path, disease: str) -> tuple[Path, Path]:
    return folder / f"risk-{disease}.tif", folder / f"cells-{disease}.tif"


@contextmanager
def _raster(path: Path, grid: Grid, bands: list[str], dtype: str, nodata: float) -> Iterator[Any]:
    draft = path.with_suffix(".draft")
    profile = {
        "driver": "GTiff",
        "width": grid.width,
        "height": grid.height,
        "crs": grid.crs,
        "transform": grid.transform,
        "tiled": True,
        "blockxsize": TILE,
        "blockysize": TILE,
        "sparse_ok": True,
        "bigtiff": "if_safer",
    }
    with rasterio.open(
        draft, "w", count=len(bands), dtype=dtype, nodata=nodata, **profile
    ) as raster:
        raster.descriptions = bands
        yield raster
    rasterio.shutil.copy(draft, path, driver="COG", compress="deflate", resampling="nearest")
    draft.unlink()
