"""Outlines on a cube: regions of interest and the white panel."""

import re
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
from rasterio.errors import WindowError
from rasterio.features import geometry_mask, geometry_window
from rasterio.windows import Window

from data_sources.shapes import read_shapes
from forecast.arrays import Bools
from forecast.errors import InputError


def read_regions(path: Path, raster: Any) -> gpd.GeoDataFrame:
    """Outlines in the cube's coordinates. For a cube with none, x is the column and y the row."""
    regions = read_shapes(path).reset_index(drop=True)
    return regions.to_crs(raster.crs) if raster.crs and regions.crs else regions


def window_of(raster: Any, outline: Any) -> Window | None:
    """The pixels around an outline; None if it misses the cube."""
    if outline is None or outline.is_empty or not np.isfinite(outline.bounds).all():
        return None
    try:
        return geometry_window(raster, [outline.buffer(min(raster.res) / 1000)])
    except WindowError:
        return None


def inside(raster: Any, outline: Any, window: Window) -> Bools:
    """The window's pixels whose centres lie in the outline."""
    shape, transform = (window.height, window.width), raster.window_transform(window)
    return np.asarray(geometry_mask([outline], shape, transform, invert=True))


def panel_pixels(raster: Any, panel: str) -> tuple[Window, Bools]:
    """From "column,row,width,height" in pixels, or a file of outlines."""
    if re.fullmatch(r"\d+(\s*,\s*\d+){3}", panel):
        column, row, width, height = map(int, panel.split(","))
        if width and height and column + width <= raster.width and row + height <= raster.height:
            return Window(column, row, width, height), np.ones((height, width), dtype=bool)
    elif Path(panel).exists():
        outline = read_regions(Path(panel), raster).union_all()
        if (window := window_of(raster, outline)) and (
            mask := inside(raster, outline, window)
        ).any():
            return window, mask
    raise InputError(
        f"--panel {panel} marks no pixels inside the cube ({raster.width} × {raster.height}). "
        "Give column,row,width,height, or a file with the panel's outline."
    )
