"""Reading windows of the archived grids, by band name."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from numpy.typing import NDArray
from rasterio.errors import RasterioError
from rasterio.windows import Window

from forecast.errors import InputError
from reports.archive.revisions import Revision, grid_files

Block = NDArray[np.float32]

_PREFIXES = ("risk", "cells")


def diseases_in(revision: Revision) -> list[str]:
    """By either grid, so that a lost one is an error to read and not a silent gap."""
    names = (path.stem.partition("-") for path in revision.folder.glob("*.tif"))
    return sorted({disease for prefix, _, disease in names if prefix in _PREFIXES})


def has_disease(revision: Revision, disease: str) -> bool:
    return any(path.exists() for path in grid_files(revision.folder, disease))


def read_window(path: Path, window: Window, band: str | None = None) -> dict[str, Block]:
    """One band or all, NaN where there is no value. Only the tiles under the window are read."""
    with _opened(path) as raster:
        names = [name for name in raster.descriptions if band in (None, name)]
        if not names:
            return {}
        numbers = [raster.descriptions.index(name) + 1 for name in names]
        values = raster.read(numbers, window=window, out_dtype="float32")
        values[values == raster.nodata] = np.nan
    return dict(zip(names, values, strict=True))


def band_names(path: Path) -> list[str]:
    with _opened(path) as raster:
        return list(raster.descriptions)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR"), rasterio.open(path) as raster:
            yield raster
    except RasterioError:
        raise InputError(f"{path} is missing or damaged. Restore it from a backup.") from None
