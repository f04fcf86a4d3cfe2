"""Write a synthetic trial as the files that a user would bring."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from affine import Affine

from data_sources.storage.geotiff import write_geotiff
from forecast.errors import InputError
from forecast.plots.features import BANDS
from forecast.plots.synthetic import CLASSES, SyntheticTrial

POLYGONS, TABLE = "plots.geojson", "synthetic-trial.csv"

_FLIGHTS = {"2021-08-30": (0.25, 0.04), "2021-10-07": (0.6, 0.05), "2021-11-17": (1.0, 0.04)}
"""How far the season has gone, and the pixel size in metres."""
_CRS, _WEST, _NORTH = "EPSG:32720", 732_000, 6_164_000
_WIDTH, _LENGTH, _PATH = 1.2, 3.0, 0.4


def write_trial(folder: Path, rows: int = 8, columns: int = 20) -> list[Path]:
    """Return the mosaics. The last plot lies outside them, and every twelfth has no grade."""
    if folder.exists() and any(folder.iterdir()) and not (folder / TABLE).exists():
        raise InputError(f"{folder} holds other files. Give a new or empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    trial = SyntheticTrial.grow(rows, columns)
    down, across = np.divmod(np.arange(rows * columns), columns)
    left, top = _PATH + across * (_WIDTH + _PATH), _PATH + down * (_LENGTH + _PATH)
    width, length = left.max() + _WIDTH + _PATH, top.max() + _LENGTH + _PATH
    left[-1] = width + _PATH

    ids = [f"P{number + 1:03}" for number in range(len(left))]
    grades = [None if n % 12 == 11 else CLASSES[c] for n, c in enumerate(trial.classes)]
    table = pd.DataFrame({"id": ids, "rust": grades, "yield": trial.yields})
    table.to_csv(folder / TABLE, index=False)
    boxes = shapely.box(_WEST + left, _NORTH - top - _LENGTH, _WEST + left + _WIDTH, _NORTH - top)
    gpd.GeoDataFrame({"id": ids}, geometry=boxes, crs=_CRS).to_crs(4326).to_file(folder / POLYGONS)

    paths = [folder / f"{day}.tif" for day in _FLIGHTS]
    for path, (season, pixel) in zip(paths, _FLIGHTS.values(), strict=True):
        mosaic = np.zeros((len(BANDS), round(length / pixel), round(width / pixel)), np.uint16)
        shape = round(_LENGTH / pixel), round(_WIDTH / pixel)
        for plot in range(len(ids) - 1):
            row, column = round(top[plot] / pixel), round(left[plot] / pixel)
            chip = 10_000 * trial.chip(plot, season, shape)
            mosaic[:, row : row + shape[0], column : column + shape[1]] = chip
        transform = Affine(pixel, 0, _WEST, 0, -pixel, _NORTH)
        write_geotiff(path, dict(zip(BANDS, mosaic, strict=True)), _CRS, transform, nodata=0)
    return paths
