"""A forecast's grids, written a tile at a time and finished as cloud-optimised GeoTIFFs."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil
from rasterio.windows import Window

from forecast.arrays import Bools, Ints
from forecast.assess import Status
from forecast.diseases import Disease
from forecast.models.base import RISKS
from forecast.region import TILE, Grid
from forecast.tiles import BANDS, TileForecast
from reports.archive.revisions import grid_files

OUTSIDE = -32768
CELL_BANDS = list(BANDS[1:])
_CACHE_BYTES = 32 * 2**20


@contextmanager
def grid_writer(
    folder: Path, disease: Disease, grid: Grid, tags: Mapping[str, str]
) -> Iterator[Callable[[Grid, Bools, TileForecast], None]]:
    """``risk-DISEASE.tif`` holds the probability or index, and ``cells-DISEASE.tif`` the rest."""
    legend = {
        "status": ", ".join(f"{status.value} {status.name.lower()}" for status in Status),
        "risk": ", ".join(f"{level} {name}" for level, name in enumerate(RISKS)),
        "stages": "days after the issue date",
    }
    risk_path, cells_path = grid_files(folder, disease.key)
    with (
        rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES),
        _raster(risk_path, grid, [disease.output], "float32", np.nan) as risk,
        _raster(cells_path, grid, CELL_BANDS, "int16", OUTSIDE) as cells,
    ):
        risk.update_tags(**tags)
        cells.update_tags(**tags, **legend)

        def write(part: Grid, inside: Bools, tile: TileForecast) -> None:
            window = Window(part.column, part.row, part.width, part.height)
            for raster, names in ((risk, ["value"]), (cells, CELL_BANDS)):
                block = np.full((len(names), *inside.shape), raster.nodata, raster.dtypes[0])
                bands = np.array([tile.bands[name] for name in names])
                block[:, inside] = np.nan_to_num(bands, nan=raster.nodata)
                raster.write(block, window=window)

        yield write


def read_preview(folder: Path, disease: str, side: int = 1000) -> tuple[Ints, Ints]:
    """Status and risk class, thinned to at most ``side`` cells across."""
    with (
        rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES),
        rasterio.open(grid_files(folder, disease)[1]) as raster,
    ):
        shape = np.ceil(np.array(raster.shape) / max(max(raster.shape) / side, 1)).astype(int)
        status, risk = raster.read([1, 2], out_shape=(2, *shape))
    return status, risk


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
