"""The one way to open a raster, and the one way to write a GeoTIFF."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio.shutil
from affine import Affine
from numpy.typing import DTypeLike, NDArray
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetWriter

from data_sources.storage import atomic
from forecast.errors import InputError

CACHE_BYTES = 32 * 2**20
"""Enough for GDAL when a file is worked through block by block."""

_BLOCK = 128
_FITS_A_SCREEN = 1024  # cells across: such a grid needs no coarser copies of itself
_COG = {
    "driver": "COG",
    "blocksize": 256,
    "compress": "deflate",
    "level": 3,
    "resampling": "nearest",
}


@contextmanager
def open_raster(
    path: Path, problem: Callable[[object], str] | None = None, driver: str | None = None
) -> Iterator[rasterio.DatasetReader]:
    """It may lack a projection. ``problem`` words a failure to open or read it, given the cause."""
    try:
        with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
            raster = _open(path, driver)
        with raster:
            yield raster
    except RasterioError as error:
        cause = error.__cause__ or error
        usual = f"{path} cannot be read as an image ({cause}). Export it again as a GeoTIFF."
        raise InputError(problem(cause) if problem else usual) from None


def _open(path: Path, driver: str | None) -> rasterio.DatasetReader:
    try:
        return rasterio.open(path, driver=driver)
    except UnicodeDecodeError:
        raise InputError(
            f"{path} describes its projection or bands in text that is not UTF-8. Save its header "
            "as UTF-8, or export it again."
        ) from None


@contextmanager
def geotiff_writer(
    path: Path,
    bands: Sequence[str],
    shape: tuple[int, int],
    crs: Any,
    transform: Affine,
    dtype: DTypeLike,
    nodata: float | None = None,
    *,
    cloud_optimised: bool = False,
) -> Iterator[DatasetWriter]:
    """A compressed GeoTIFF to fill, window by window. It appears at ``path`` whole or not at all.

    ``bands`` are their names, and ``shape`` is (rows, columns). ``crs`` may be None.
    """
    profile = {"crs": crs, "transform": transform, "dtype": dtype, "nodata": nodata}
    profile |= {"tiled": True, "blockxsize": _BLOCK, "blockysize": _BLOCK, "bigtiff": "if_safer"}
    is_float = np.dtype(dtype).kind == "f"
    if cloud_optimised:  # which can be made only as a copy
        profile["sparse_ok"] = True
    else:
        profile |= {"compress": "deflate", "predictor": 3 if is_float else 1}
    with (
        atomic(path) as finished,
        rasterio.Env(GDAL_CACHEMAX=CACHE_BYTES, COG_TMP_COMPRESSION="NONE"),
        warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning),
    ):
        draft = finished.with_suffix(".draft") if cloud_optimised else finished
        with rasterio.open(draft, "w", "GTiff", *shape[::-1], len(bands), **profile) as raster:
            raster.descriptions = tuple(bands)
            yield raster
        if cloud_optimised:
            options = {
                "predictor": "yes" if is_float else "no",
                "overviews": "auto" if max(shape) > _FITS_A_SCREEN else "none",
            }
            rasterio.shutil.copy(draft, finished, **_COG, **options)
        _require_whole(finished)


def write_geotiff(
    path: Path,
    bands: Mapping[str, NDArray[Any]],
    crs: Any,
    transform: Affine,
    nodata: float | None = None,
) -> None:
    """Write named bands of (rows, columns) that are all in memory."""
    values = np.array(list(bands.values()))
    shape = values.shape[1], values.shape[2]
    with geotiff_writer(path, list(bands), shape, crs, transform, values.dtype, nodata) as raster:
        raster.write(values)


def _require_whole(path: Path) -> None:
    """On a full disk, GDAL can cut a file short and not say so."""
    try:
        with rasterio.open(path) as raster:
            for (row, column), window in raster.block_windows(1):
                raster.block_size(1, row, column)  # a block never written would read as no data
                raster.read(window=window)
    except RasterioError:
        raise OSError(f"{path.name} was not written whole. Is the disk full?") from None
