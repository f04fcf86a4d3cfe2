"""Read new grids back: on a full disk, GDAL can cut a file short and not say so."""

from pathlib import Path

import rasterio
from rasterio.errors import RasterioError


def require_whole_grids(folder: Path) -> None:
    for path in folder.glob("*.tif"):
        try:
            with rasterio.Env(GDAL_CACHEMAX=32 * 2**20), rasterio.open(path) as grid:
                for (row, column), window in grid.block_windows(1):
                    grid.block_size(1, row, column)  # a block never written would read as no data
                    grid.read(window=window)
        except RasterioError:
            raise OSError(f"{path.name} was not written whole. Is the disk full?") from None
