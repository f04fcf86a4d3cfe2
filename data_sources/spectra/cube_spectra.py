"""Spectra taken from a cube: its pixels, or the means of regions."""

from pathlib import Path

import numpy as np
import pandas as pd
from rasterio.windows import Window

from data_sources.spectra.collection import Collection
from data_sources.spectra.cubes import Cube
from data_sources.spectra.regions import inside, read_regions, window_of
from forecast.arrays import ratio
from forecast.errors import InputError
from forecast.spectra.features import bare
from forecast.spectra.reflectance import plausible
from forecast.spectra.spectra import Spectra

_MOST_VALUES = 20_000_000


def pixel_spectra(cube: Cube) -> Collection:
    height, width = cube.raster.shape
    if height * width * len(cube.nm) > _MOST_VALUES:
        raise InputError(
            f"{cube.path} has {height * width} pixels, too many for a table. "
            "Take the means of outlines with --regions."
        )
    row, column = np.divmod(np.arange(height * width), width)
    about = pd.DataFrame({"name": cube.path.name, "row": row, "column": column}).astype(str)
    spectra = cube.read(Window(0, 0, width, height))
    return Collection(cube.path, spectra, about, notes=tuple(cube.notes))


def region_means(cube: Cube, path: Path, least_ndvi: float) -> Collection:
    """The mean of each outline's plants, with its attributes and its count of ``pixels``."""
    regions = read_regions(path, cube.raster)
    sums, counts = np.zeros((2, len(regions), len(cube.nm)))
    for region, outline in enumerate(regions.geometry):
        window = window_of(cube.raster, outline)
        for block in cube.blocks(window) if window else ():
            pixels = plausible(cube.read(block).rows(inside(cube.raster, outline, block).ravel()))
            plants = pixels.values[~bare(pixels, least_ndvi)]
            sums[region] += np.nansum(plants, axis=0)
            counts[region] += np.isfinite(plants).sum(axis=0)
    used, notes = counts.max(axis=1).astype(int), list(cube.notes)
    if not used.any():
        raise InputError(
            f"No outline in {path} covers plants in {cube.path}. Check their coordinates, "
            "or lower --min-ndvi."
        )
    if not used.all():
        notes.append(f"Outlines with no plants in {cube.path.name}, left empty: {sum(used == 0)}.")
    about = pd.DataFrame(regions.drop(columns=regions.geometry.name)).assign(pixels=used)
    about = about.convert_dtypes().astype("str").fillna("")
    if cube.raster.crs and regions.crs:
        places = regions.representative_point().to_crs(4326)
        about["lat"], about["lon"] = (
            v.round(6).astype("str").fillna("") for v in (places.y, places.x)
        )
    return Collection(cube.path, Spectra(cube.nm, ratio(sums, counts)), about, notes=tuple(notes))
