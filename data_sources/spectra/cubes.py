"""Hyperspectral cubes, ENVI or GeoTIFF, read as reflectance one block at a time."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.errors import RasterioIOError
from rasterio.windows import Window, subdivide

from data_sources.rasters import open_raster
from data_sources.spectra.collection import Reading, scale_of, wavelengths_of, without_fill
from data_sources.spectra.envi import Envi, header_of, open_envi
from data_sources.spectra.regions import panel_pixels
from forecast.arrays import Floats, mean_of_known
from forecast.errors import InputError
from forecast.spectra.reflectance import calibrated, panel_fault
from forecast.spectra.spectra import Spectra

_BLOCK_VALUES = 2_000_000
_MOST_BANDS = 100_000
_CACHE_BYTES = 64 * 2**20


class Cube:
    """``raster`` gives its size and place. Bad bands are left out of ``nm``."""

    def __init__(self, raster: Any, envi: Envi | None, reading: Reading) -> None:
        self.raster, self.path = raster, Path(raster.name)
        nm = self._wavelengths(envi, reading.wavelengths)
        good = np.flatnonzero(np.broadcast_to(envi.good if envi else True, nm.shape))
        self._bands = good[np.argsort(nm[good])]
        self.nm, self.notes = nm[self._bands], []
        if bad := len(nm) - len(good):
            self.notes.append(f"{self.path.name} lists {bad} bad bands, which were left out.")
        self._panel, self._scale = None, 1.0
        if reading.panel:
            dark = self._dark(reading.dark)
            self._panel = (self._white(reading.panel), reading.panel_reflectance, dark)
        elif reading.dark:
            raise InputError("--dark is used with a white panel. Set --panel too.")
        elif envi:
            envi.require_reflectance()
        declared = 1 if reading.panel else reading.scale or (envi.scale if envi else None)
        self._scale, notes = scale_of(self.path, self._sample(), declared)
        self.notes += notes

    def blocks(self, within: Window | None = None, multiple: int = 1) -> list[Window]:
        """Windows of bounded size, whose corners lie ``multiple`` pixels apart."""
        whole = within or Window(0, 0, self.raster.width, self.raster.height)
        pixels = _BLOCK_VALUES // self.raster.count
        height = max(pixels // whole.width, min(self.raster.block_shapes[0][0], 512))
        height = math.ceil(height / multiple) * multiple
        width = math.ceil(max(pixels // height, 1) / multiple) * multiple
        return list(subdivide(whole, height, width))

    def read(self, window: Window) -> Spectra:
        """The window's pixels, row by row."""
        values = _stored(self.raster, window, self._bands)
        if self._panel:
            values = calibrated(values, *self._panel)
        return Spectra(self.nm, values / self._scale)

    def _wavelengths(self, envi: Envi | None, given: str | None) -> Floats:
        try:
            if given and ":" in given:
                first, last, step = map(float, given.split(":"))
                count = math.ceil((last - first) / step + 0.5)
                found: Any = first + step * np.arange(min(count, _MOST_BANDS))
            elif given:
                found = [float(text) for text in given.split(",")]
            else:
                found = envi.wavelengths if envi else _tagged_wavelengths(self.raster)
        except (ValueError, ArithmeticError):
            raise InputError("Write --wavelengths as 450:946:4 or as 480,550,650.") from None
        if found is None or len(found) != self.raster.count:
            raise InputError(
                f"{self.path} has {self.raster.count} bands and "
                f"{'no' if found is None else len(found)} wavelengths. Give one for each band, as "
                "--wavelengths FIRST:LAST:STEP or a list with commas."
            )
        return wavelengths_of(self.path, found)

    def _sample(self) -> Spectra:
        """Pixels from rows spread over the cube."""
        rows = np.unique(np.linspace(0, self.raster.height - 1, 40).astype(int))
        every = self.raster.width // 100 + 1
        lines = (self.read(Window(0, row, self.raster.width, 1)).values for row in rows)
        return Spectra(self.nm, np.vstack([line[::every].copy() for line in lines]))

    def _white(self, panel: str) -> Floats:
        window, inside = panel_pixels(self.raster, panel)
        if window.width * window.height * self.raster.count > 10 * _BLOCK_VALUES:
            raise InputError("--panel covers too many pixels. Give the middle of the panel.")
        pixels = Spectra(self.nm, _stored(self.raster, window, self._bands)[inside.ravel()])
        if fault := panel_fault(pixels):
            raise InputError(f"{self.path}: --panel {panel} cannot calibrate the cube: {fault}.")
        return mean_of_known(pixels.values)

    def _dark(self, path: Path | None) -> Floats:
        if path is None:
            return np.zeros(len(self.nm))
        with _opened(path) as (frame, _):
            if frame.count != self.raster.count:
                raise InputError(f"{path} has {frame.count} bands; expected {self.raster.count}.")
            window = Window(0, 0, frame.width, min(frame.height, 10))
            return mean_of_known(_stored(frame, window, self._bands))


def _stored(raster: Any, window: Window, bands: Any) -> Floats:
    """As (pixels, bands), NaN where the file has no data."""
    try:
        block = raster.read(window=window).reshape(raster.count, -1)[bands].T
    except RasterioIOError:
        raise InputError(f"{raster.name} is damaged or cut short. Copy it again.") from None
    values = without_fill(block, raster.nodata)
    return np.asarray(values * np.array(raster.scales)[bands] + np.array(raster.offsets)[bands])


def _tagged_wavelengths(raster: Any) -> list[float] | None:
    """GDAL keeps them as each band's tag, or in its description."""
    texts = [
        raster.tags(band).get("wavelength") or raster.descriptions[band - 1] or ""
        for band in raster.indexes
    ]
    found = [re.match(r"\d+(\.\d+)?", text) for text in texts]
    return [float(match[0]) for match in found if match] or None


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Envi | None]]:
    envi = open_envi(path, header) if (header := header_of(path)) else None
    data, driver = (envi.data, "ENVI") if envi else (path, "GTiff")
    with (
        rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES),
        open_raster(
            data, lambda _: f"{path} is not a readable ENVI or GeoTIFF cube.", driver
        ) as raster,
    ):
        yield raster, envi


@contextmanager
def open_cube(path: Path, reading: Reading) -> Iterator[Cube]:
    with _opened(path) as (raster, envi):
        yield Cube(raster, envi, reading)
