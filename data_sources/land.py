"""Elevation and crop cover of a region's cells, read from rasters a tile at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from rasterio.warp import Resampling, reproject, transform, transform_bounds
from rasterio.windows import Window

from data_sources.rasters import open_raster
from forecast.arrays import Bools, Floats, Ints, ratio
from forecast.errors import InputError
from forecast.locations import Locations, on_land
from forecast.region import Cells, Grid, Region

_MOST_PIXELS_A_SIDE = 4000  # a tile of 250 m cells holds 3,200 pixels of 10 m


@dataclass(frozen=True)
class Land:
    """A crop mask holds each pixel's share of crop, or class codes of which some are the crop."""

    region: Region
    elevation: Path | None = None
    crop_mask: Path | None = None
    crop_codes: Sequence[int] = ()

    def cells(self, part: Grid) -> tuple[Cells, Bools]:
        """The cells of a part of the grid that lie in a district, and their places in it."""
        districts = self.region.district_map(part)
        inside = districts >= 0
        xy = part.centres(*np.nonzero(inside))
        heights = self._heights(part)[inside]
        crop = self.crop_share(part)[inside]
        crop[self.region.districts["crop_ha"].to_numpy()[districts[inside]] == 0] = 0
        return Cells(self.region.locations(xy, heights), districts[inside], crop), inside

    def stand_ins(self, districts: Ints) -> Cells:
        """One point for each of some districts that have no cropped cell of their own."""
        xy = self.region.inner_points()[districts]
        crop = np.array([self.crop_share(self.region.grid.cell_at(*point))[0, 0] for point in xy])
        stated = self.region.districts["crop_ha"].to_numpy()[districts]
        return Cells(self.at(xy), districts, np.where(np.isnan(stated), crop, np.sign(stated)))

    def at(self, xy: Floats) -> Locations:
        return self.with_heights(self.region.locations(xy, np.full(len(xy), np.nan)))

    def with_heights(self, places: Locations) -> Locations:
        """Fill unknown elevations from the raster, between its four nearest pixels."""
        heights = places.elevation.copy()
        unknown = np.flatnonzero(np.isnan(heights) & np.isfinite(places.xy).all(axis=1))
        if self.elevation is not None and len(unknown):
            with _opened(self.elevation) as raster:
                there = transform(self.region.crs, raster.crs, *places.xy[unknown].T)
                pixels = np.transpose(~raster.transform @ tuple(np.array(there)))
                heights[unknown] = [_height_at(raster, *pixel) for pixel in pixels]
        return Locations(places.xy, places.lat, heights)

    def check(self) -> None:
        """Stop at a raster that misses the whole region."""
        for path in filter(None, [self.elevation, self.crop_mask]):
            with _opened(path) as raster:
                if _window(raster, self.region.grid) is None:
                    raise InputError(f"{path} does not cover the region. Give a raster that does.")

    def _heights(self, part: Grid) -> Floats:
        if self.elevation is None:
            return np.full((part.height, part.width), np.nan)
        with _opened(self.elevation) as raster:
            return _heights(raster, part)

    def crop_share(self, part: Grid) -> Floats:
        share = np.full((part.height, part.width), np.nan)
        if self.crop_mask is None:
            return share
        with _opened(self.crop_mask) as raster:
            if (window := _window(raster, part)) is None:
                return share
            # Masks often declare 0 as nodata only so that it draws transparent.
            values = _read(raster, window, masked=raster.nodata != 0)
            if self.crop_codes:
                values = np.where(np.isnan(values), np.nan, np.isin(values, self.crop_codes))
            elif ((values < 0) | (values > 1)).any():
                raise InputError(
                    f"{self.crop_mask} has values outside 0 to 1, such as "
                    f"{values[(values < 0) | (values > 1)][0]:g}. Give shares from 0 to 1, or list "
                    "the crop's class codes in region.crop_mask_values."
                )
            return _warp(values, raster, window, part, Resampling.average)


@contextmanager
def _opened(path: Path) -> Iterator[rasterio.DatasetReader]:
    with open_raster(path) as raster:
        if raster.crs is None:
            raise InputError(f"{path} states no projection. Save it as a GeoTIFF with one.")
        yield raster


def _window(raster: rasterio.DatasetReader, part: Grid) -> Window | None:
    """The raster's pixels under a part of the grid, with a margin; None if it has none."""
    bounds = transform_bounds(part.crs, raster.crs, *part.bounds)
    columns, rows = ~raster.transform @ (
        np.array(bounds)[[0, 0, 2, 2]],
        np.array(bounds)[[1, 3, 1, 3]],
    )
    if not np.isfinite([columns, rows]).all():
        return None
    top, left = max(int(rows.min()) - 2, 0), max(int(columns.min()) - 2, 0)
    bottom, right = (
        min(int(rows.max()) + 3, raster.height),
        min(int(columns.max()) + 3, raster.width),
    )
    return Window(left, top, right - left, bottom - top) if bottom > top and right > left else None


def _read(raster: rasterio.DatasetReader, window: Window, *, masked: bool = True) -> Floats:
    """A raster far finer than the grid is sampled, so that a tile's memory stays bounded."""
    shape = min(window.height, _MOST_PIXELS_A_SIDE), min(window.width, _MOST_PIXELS_A_SIDE)
    stored = raster.read(1, window=window, out_shape=shape, masked=masked, out_dtype="float32")
    values = np.ma.filled(stored, np.nan)
    return np.asarray(values * raster.scales[0] + raster.offsets[0])


def _height_at(raster: rasterio.DatasetReader, column: float, row: float) -> float:
    if not (0 <= column < raster.width and 0 <= row < raster.height):
        return np.nan
    left, top = max(int(column - 0.5), 0), max(int(row - 0.5), 0)
    values = _without_voids(_read(raster, Window(left, top, 2, 2)))
    down, across = np.indices(values.shape) + 0.5
    weight = (1 - np.abs(top + down - row)).clip(0) * (1 - np.abs(left + across - column)).clip(0)
    return float(ratio(np.nansum(values * weight), weight[np.isfinite(values)].sum()))


def _without_voids(heights: Floats) -> Floats:
    return np.where(on_land(heights), heights, np.nan)


def _heights(raster: rasterio.DatasetReader, part: Grid) -> Floats:
    if (window := _window(raster, part)) is None:
        return np.full((part.height, part.width), np.nan)
    return _warp(_without_voids(_read(raster, window)), raster, window, part, Resampling.bilinear)


def _warp(
    values: Floats, raster: rasterio.DatasetReader, window: Window, part: Grid, how: Resampling
) -> Floats:
    result = np.full((part.height, part.width), np.nan)
    sampling = Affine.scale(window.width / values.shape[1], window.height / values.shape[0])
    reproject(
        values,
        result,
        src_transform=raster.window_transform(window) @ sampling,
        src_crs=raster.crs,
        src_nodata=np.nan,
        dst_transform=part.transform,
        dst_crs=part.crs,
        dst_nodata=np.nan,
        resampling=how,
    )
    return result
