"""Opening a user's raster."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from forecast.errors import InputError


@contextmanager
def open_raster(
    path: Path, problem: Callable[[object], str] | None = None, driver: str | None = None
) -> Iterator[rasterio.DatasetReader]:
    """It may lack a projection. ``problem`` words a failure to open or read it, given the cause."""
    try:
        with warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
            raster = rasterio.open(path, driver=driver)
        with raster:
            yield raster
    except RasterioError as error:
        cause = error.__cause__ or error
        usual = f"{path} cannot be read as an image ({cause}). Export it again as a GeoTIFF."
        raise InputError(problem(cause) if problem else usual) from None
