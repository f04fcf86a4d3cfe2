"""Synthetic tiles of elevation and land cover, named and laid out as the real ones are."""

import re
from functools import cache

import numpy as np
from affine import Affine

from tests.services.imagery import geotiff

CROPLAND, FOREST = 40, 10


def height_at(lon):
    """The land rises by 1,000 m across each degree."""
    return 100 + 1000 * (lon % 1)


def is_cropland(lat):
    """The northern half of each tenth of a degree."""
    return lat * 10 % 1 >= 0.5


def corner_of(path):
    north, lat, east, lon = re.search(r"([NS])(\d\d)(?:_00_)?([EW])(\d{3})", path).groups()
    return int(lat) * (1 if north == "N" else -1), int(lon) * (1 if east == "E" else -1)


@cache
def _tile(south, west, degrees, side):
    size = degrees / side
    lon = west + size * (np.arange(side) + 0.5)
    lat = south + degrees - size * (np.arange(side) + 0.5)
    if degrees == 1:
        values, nodata = np.tile(height_at(lon), (side, 1)).astype("float32"), None
    else:
        column = np.where(is_cropland(lat), CROPLAND, FOREST).astype("uint8")
        values, nodata = np.tile(column[:, None], (1, side)), 0
    transform = Affine(size, 0, west, 0, -size, south + degrees)
    return geotiff(values, transform, 4326, "COG", nodata=nodata, overview_resampling="nearest")


class Maps:
    """The tiles at the corners in ``sea`` do not exist."""

    def __init__(self):
        self.sea = set()

    def copernicus_dem(self, path, request):
        name = r"(Copernicus_DSM_COG_30_[NS]\d\d_00_[EW]\d{3}_00_DEM)/\1\.tif"
        if not re.fullmatch(name, path) or corner_of(path) in self.sea:
            return 404
        return self.tile(*corner_of(path), 1)

    def worldcover(self, path, request):
        name = r"v200/2021/map/ESA_WorldCover_10m_2021_v200_[NS]\d\d[EW]\d{3}_Map\.tif"
        if not re.fullmatch(name, path) or any(each % 3 for each in corner_of(path)):
            return 404
        return self.tile(*corner_of(path), 3)

    def tile(self, south, west, degrees):
        return _tile(south, west, degrees, 400 * degrees)
