"""Reading parts of a GeoTIFF that a web server holds."""

from collections.abc import Iterator
from contextlib import contextmanager
from math import ceil

import rasterio
from rasterio.errors import RasterioError
from rasterio.session import DummySession

from data_sources.services.http import Limits, ServiceError, Unavailable


def remote_access(limits: Limits) -> rasterio.Env:
    """Hold this while a remote raster is opened or read. Nothing is signed, so no library goes
    looking for AWS credentials, and none is sent."""
    return rasterio.Env(
        session=DummySession(),
        AWS_NO_SIGN_REQUEST="YES",
        GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR",
        GDAL_HTTP_TIMEOUT=ceil(limits.timeout_s),
        CPL_VSIL_CURL_NON_CACHED="/vsicurl/",  # or a failure would be remembered
    )


def remote_raster(url: str) -> rasterio.DatasetReader:
    """Under its plain address, rasterio would sign a request to any host of Amazon's."""
    return rasterio.open(f"/vsicurl/{url}", driver="GTiff")


@contextmanager
def open_remote(url: str, limits: Limits) -> Iterator[rasterio.DatasetReader]:
    with remote_access(limits), remote_raster(url) as raster:
        yield raster


def remote_failure(url: str, error: RasterioError) -> ServiceError:
    """What to raise: anything but a missing file may pass."""
    kind = ServiceError if "response code: 404" in str(error) else Unavailable
    return kind(f"{url.rsplit('/', 1)[-1]} cannot be read: {error}")
