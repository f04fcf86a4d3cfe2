"""Cut a plot out of an image, by window, at a given ground resolution."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from math import ceil, floor, hypot
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import shapely
from affine import Affine
from rasterio.enums import Resampling
from rasterio.features import geometry_mask
from rasterio.warp import reproject
from rasterio.windows import Window

from data_sources.plots.bands import Bands, Encoding
from data_sources.rasters import open_raster
from forecast.arrays import Floats
from forecast.errors import InputError

MOST_PIXELS = 25_000_000
SAME = 0.005  # pixel sizes this close are one size
NEAR = 0.05
_COARSEST_M = 30


@dataclass(frozen=True)
class Cut:
    """``share`` is the part of the plot that has data."""

    chip: Floats
    share: float


@contextmanager
def open_image(path: Path, encoding: Encoding) -> Iterator["Image"]:
    with open_raster(path) as dataset:
        yield Image(dataset, Bands(dataset, encoding))


@dataclass(frozen=True)
class Image:
    dataset: Any
    bands: Bands

    @cached_property
    def footprint(self) -> Any:
        width, height = self.dataset.width, self.dataset.height
        corners = [(0, 0), (width, 0), (width, height), (0, height)]
        return shapely.Polygon([self.dataset.transform @ corner for corner in corners])

    @cached_property
    def _metres_per_unit(self) -> tuple[float, float] | None:
        """On the ground, along each axis: degrees, feet and Mercator's metres all differ."""
        if not self.dataset.crs or self.dataset.transform.is_identity:
            return None
        crs = pyproj.CRS(self.dataset.crs).to_2d()
        if crs.geodetic_crs is None:
            return None
        centre, step = self.footprint.centroid, self.footprint.length / 4
        lon, lat = pyproj.Transformer.from_crs(crs, crs.geodetic_crs, always_xy=True).transform(
            centre.x + np.array([0, step, 0]), centre.y + np.array([0, 0, step])
        )
        x, y = pyproj.Geod(ellps="WGS84").inv(lon[[0, 0]], lat[[0, 0]], lon[1:], lat[1:])[2] / step
        return float(x), float(y)

    @cached_property
    def _pixel_sides(self) -> tuple[float, float] | None:
        if self._metres_per_unit is None:
            return None
        (x, y), t = self._metres_per_unit, self.dataset.transform
        sides = hypot(t.a * x, t.d * y), hypot(t.b * x, t.e * y)
        return sides if 0 < max(sides) <= _COARSEST_M else None

    @property
    def resolution(self) -> float | None:
        """A pixel's longer side in metres, if the image says where it is."""
        return max(self._pixel_sides) if self._pixel_sides else None

    def cache_bytes(self, shapes: Any) -> int:
        """Enough for one row of plots if the file is stored in strips, and otherwise little."""
        image = self.dataset
        width = image.block_shapes[0][1]
        rows = np.median(shapes.bounds["maxy"] - shapes.bounds["miny"]) / image.res[1]
        needed = (
            1.5 * np.nan_to_num(rows, posinf=0) * width * image.count * self.bands.dtype.itemsize
        )
        return int(np.clip(needed, 32e6, 512e6))

    def cut(self, shape: Any, bands: tuple[str, ...], resolution: float | None) -> Cut | None:
        """The pixels whose centres are in the shape, or the whole image; None if they miss."""
        image = self.dataset
        window = Window(0, 0, image.width, image.height)
        if shape is not None:
            if not np.isfinite(shape.bounds).all() or not shape.intersection(self.footprint).area:
                return None
            in_pixels = shapely.affinity.affine_transform(shape, (~image.transform).to_shapely())
            left, top, right, bottom = in_pixels.bounds
            rows, columns = (floor(top), ceil(bottom)), (floor(left), ceil(right))
            window = window.intersection(Window.from_slices(rows, columns, boundless=True))
        if window.width * window.height > MOST_PIXELS:
            raise InputError(
                f"{image.name}: a plot spans {window.width} × {window.height} pixels, and the "
                f"limit is {MOST_PIXELS:,}. Divide the image into smaller plots with --plots."
            )
        chip = self.bands.read(bands, window)
        transform = image.transform @ Affine.translation(window.col_off, window.row_off)
        share = 1.0
        if shape is not None:  # before resampling, so that no neighbour bleeds in
            chip[:, geometry_mask([shape], chip.shape[1:], transform)] = np.nan
            share = np.isfinite(chip[0]).sum() / in_pixels.area
        if resolution and self._pixel_sides:
            within = self.footprint if shape is None else shape.intersection(self.footprint)
            chip = self._resampled(chip, transform, within, resolution)
        return Cut(chip, float(share))

    def _resampled(self, chip: Floats, source: Affine, shape: Any, resolution: float) -> Floats:
        """North up, in square pixels. Averaging at nearly equal sizes would blur, so it picks."""
        assert self._pixel_sides is not None
        assert self._metres_per_unit is not None
        change = max(abs(resolution / side - 1) for side in self._pixel_sides)
        if change <= SAME and source.b == source.d == 0 and source.a > 0 > source.e:
            return chip
        x, y = (resolution / metres for metres in self._metres_per_unit)
        west, south, east, north = shape.bounds
        target = Affine(x, 0, west, 0, -y, north)
        size = ceil((north - south) / y), ceil((east - west) / x)
        result = np.full((len(chip), *size), np.nan, dtype=np.float32)
        reproject(
            chip,
            result,
            src_transform=source,
            src_crs=self.dataset.crs,
            src_nodata=np.nan,
            dst_transform=target,
            dst_crs=self.dataset.crs,
            dst_nodata=np.nan,
            resampling=Resampling.nearest if change <= NEAR else Resampling.average,
        )
        result[:, geometry_mask([shape], size, target)] = np.nan
        return result
