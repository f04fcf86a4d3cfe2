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
from reports.archive.revisions import Revision

Block = NDArray[np.float32]


def diseases_in(revision: Revision) -> list[str]:
    return sorted(path.stem.removeprefix("risk-") for path in revision.folder.glob("risk-*.tif"))


def grid_files(revision: Revision, disease: str) -> list[Path]:
    return [revision.folder / f"{prefix}-{disease}.tif" for prefix in ("risk", "cells")]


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
