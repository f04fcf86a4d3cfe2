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
            raster = _open(path, driver)
        with raster:
            yield raster
    except RasterioError as error:
        cause = error.__cause__ or error
        usual = f"{path} cannot be read as an image ({cause}). Export it again as a GeoTIFF."
        raise InputError(problem(cause) if problem else usual) from None


def _open(path: Path, driver: str | None) -> rasterio.DatasetReader:
    try:
        return rasterio.open(path, driver=driver)
    except UnicodeDecodeError:
        raise InputError(
            f"{path} describes its projection or bands in text that is not UTF-8. Save its header "
            "as UTF-8, or export it again."
        ) from None
