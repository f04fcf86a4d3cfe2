"""Reading a raster onto the region's grid: only the pixels under a part, at the detail needed."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from affine import Affine
from pyproj import Transformer
from rasterio import DatasetReader
from rasterio.warp import Resampling, reproject, transform_bounds
from rasterio.windows import Window

from data_sources.storage.geotiff import open_raster
from forecast.arrays import Floats
from forecast.errors import InputError
from forecast.grid import Grid

_MARGIN = 2  # pixels, for resampling


@dataclass(frozen=True)
class RasterPatch:
    """Pixels in their own projection, NaN where there is no data."""

    values: Floats
    transform: Affine
    crs: Any

    def on(
        self, part: Grid, how: Resampling = Resampling.nearest, dtype: Any = np.float32
    ) -> Floats:
        """At the cells of a part. By default the nearest pixel, so that flags are never blended."""
        result = np.full((part.height, part.width), np.nan, dtype=dtype)
        reproject(
            self.values.astype(dtype),
            result,
            src_transform=self.transform,
            src_crs=self.crs,
            src_nodata=np.nan,
            dst_transform=part.transform,
            dst_crs=part.crs,
            dst_nodata=np.nan,
            resampling=how,
        )
        return result


@contextmanager
def open_map(path: Path, name: str | None = None) -> Iterator[DatasetReader]:
    """A raster that must say where it is. Errors call it by ``name``, or else by its path."""
    name = name or str(path)
    with open_raster(path, lambda cause: f"{name} cannot be read as a raster ({cause}).") as raster:
        if not raster.crs:
            raise InputError(f"{name} states no projection. Save it as a GeoTIFF with one.")
        yield raster


def window_under(
    raster: DatasetReader, part: Grid, most_pixels: int | None = None
) -> tuple[Window, int] | None:
    """The pixels under a part, and the step at which to read them; None if the raster misses it.

    The step is a power of two, which a file's overviews serve. It leaves ``most_pixels`` a side or
    fewer or, by default, at least one for each cell.
    """
    west, south, east, north = transform_bounds(part.crs, raster.crs, *part.bounds)
    corners = np.array([[west, west, east, east], [south, north, south, north]])
    columns, rows = ~raster.transform @ tuple(corners)
    if not np.isfinite([columns, rows]).all():
        return None
    if most_pixels:
        halvings = np.ceil(np.log2(max(np.ptp(columns), np.ptp(rows)) / most_pixels))
    else:
        halvings = np.floor(np.log2(min(np.ptp(columns) / part.width, np.ptp(rows) / part.height)))
    step = 2 ** int(max(halvings, 0))
    left, top = (max(int(each.min()) // step - _MARGIN, 0) * step for each in (columns, rows))
    right = min((int(columns.max()) // step + 1 + _MARGIN) * step, raster.width)
    bottom = min((int(rows.max()) // step + 1 + _MARGIN) * step, raster.height)
    if right <= left or bottom <= top:
        return None
    return Window(left, top, right - left, bottom - top), step


def read_patch(
    raster: DatasetReader, window: Window, step: int = 1, band: int = 1, *, keep_zero: bool = False
) -> RasterPatch:
    """A band's stored values. With ``keep_zero``, 0 is a value even where it marks no data."""
    shape = ceil(window.height / step), ceil(window.width / step)
    masked = not (keep_zero and raster.nodata == 0)
    stored = raster.read(band, window=window, out_shape=shape, masked=masked, out_dtype="float32")
    scale = Affine.scale(window.width / shape[1], window.height / shape[0])
    return RasterPatch(
        np.ma.filled(stored, np.nan), raster.window_transform(window) @ scale, raster.crs
    )


def sample(raster: DatasetReader, band: int, part: Grid) -> Floats:
    """A satellite band's stored values at the centres of a part's cells; NaN where it has none."""
    if (under := window_under(raster, part)) is None:
        return np.full((part.height, part.width), np.nan, dtype=np.float32)
    # 0 is a good pixel's flag. Where it is a fill, the products' own rules mask it.
    return read_patch(raster, *under, band, keep_zero=True).on(part)


@lru_cache(maxsize=32)
def _transformer(source: Any, target: Any) -> Transformer:
    return Transformer.from_crs(source, target, always_xy=True)


def outline(shape: shapely.Geometry, source: Any, target: Any) -> shapely.Geometry:
    """A shape in another projection, with enough corners to follow its bent edges."""
    dense = shapely.segmentize(shape, max(shape.length / 100, 1e-9))
    moved = shapely.transform(dense, _transformer(source, target).transform, interleaved=False)
    finite = np.isfinite(shapely.get_coordinates(moved)).all()
    return shapely.make_valid(moved) if finite else shapely.Polygon()
