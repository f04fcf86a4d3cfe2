"""Reading only the pixels under a part of the grid, and no finer than it needs."""

from functools import lru_cache
from math import ceil
from typing import Any

import numpy as np
import rasterio
import shapely
from affine import Affine
from pyproj import Transformer
from rasterio.warp import Resampling, reproject, transform_bounds
from rasterio.windows import Window

from forecast.arrays import Floats
from forecast.region import Grid


def sample(raster: rasterio.DatasetReader, band: int, part: Grid) -> Floats:
    """A band's stored values at the centres of the part's cells; NaN where it has none.

    A coarse grid is served from the file's overviews.
    """
    west, south, east, north = transform_bounds(part.crs, raster.crs, *part.bounds)
    columns, rows = ~raster.transform @ (
        np.array([west, west, east, east]),
        np.array([south, north, south, north]),
    )
    step = max(int(min(np.ptp(columns) / part.width, np.ptp(rows) / part.height)), 1)
    step = 2 ** int(np.log2(step))
    left, top = (max(int(each.min()) // step - 1, 0) * step for each in (columns, rows))
    right = min((int(columns.max()) // step + 2) * step, raster.width)
    bottom = min((int(rows.max()) // step + 2) * step, raster.height)
    if right <= left or bottom <= top:
        return np.full((part.height, part.width), np.nan, dtype=np.float32)
    window = Window(left, top, right - left, bottom - top)
    shape = ceil(window.height / step), ceil(window.width / step)
    values = raster.read(band, window=window, out_shape=shape, out_dtype="float32")
    if raster.nodata:  # not 0, which is a good pixel's flag; the products' own rules mask it
        values[values == np.float32(raster.nodata)] = np.nan
    scale = Affine.scale(window.width / shape[1], window.height / shape[0])
    return warp(values, raster.window_transform(window) @ scale, raster.crs, part)


def warp(values: Floats, transform: Affine, crs: Any, part: Grid) -> Floats:
    """The nearest pixel for each cell, so that flags and fills are never blended."""
    result = np.full((part.height, part.width), np.nan, dtype=np.float32)
    reproject(
        values.astype(np.float32),
        result,
        src_transform=transform,
        src_crs=crs,
        dst_transform=part.transform,
        dst_crs=part.crs,
        dst_nodata=np.nan,
        resampling=Resampling.nearest,
    )
    return result


@lru_cache(maxsize=32)
def _transformer(source: Any, target: Any) -> Transformer:
    return Transformer.from_crs(source, target, always_xy=True)


def outline(shape: shapely.Geometry, source: Any, target: Any) -> shapely.Geometry:
    """A shape in another projection, with enough corners to follow its bent edges."""
    dense = shapely.segmentize(shape, max(shape.length / 100, 1e-9))
    moved = shapely.transform(dense, _transformer(source, target).transform, interleaved=False)
    finite = np.isfinite(shapely.get_coordinates(moved)).all()
    return shapely.make_valid(moved) if finite else shapely.Polygon()
