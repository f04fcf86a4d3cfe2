"""Small images and polygons for the tests of `phytocast plots`."""

import warnings

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from affine import Affine

CRS, WEST, NORTH = "EPSG:32720", 732_000, 6_164_000
LEAF = np.array([400, 1000, 500, 2500, 5000])


def leaves(size=40, dtype="uint16"):
    return (LEAF[:, None, None] * np.ones((5, size, size))).astype(dtype)


def write_image(path, pixels, pixel=None, tags=None, **profile):
    """With a pixel size in metres, the image lies at the corner of the test field."""
    if pixel:
        profile = {"crs": CRS, "transform": Affine(pixel, 0, WEST, 0, -pixel, NORTH)} | profile
    size = dict(zip(("count", "height", "width"), pixels.shape, strict=True))
    path.parent.mkdir(parents=True, exist_ok=True)
    with (
        warnings.catch_warnings(action="ignore"),
        rasterio.open(path, "w", dtype=pixels.dtype, **size, **profile) as file,
    ):
        for name, value in (tags or {}).items():
            setattr(file, name, value)
        file.write(pixels)
    return path


def box(left, top, right, bottom):
    """In metres from the field's north-west corner."""
    return shapely.box(WEST + left, NORTH - bottom, WEST + right, NORTH - top)


def write_plots(path, shapes, crs=CRS):
    plots = gpd.GeoDataFrame({"id": list(shapes)}, geometry=list(shapes.values()), crs=CRS)
    plots.to_crs(crs).to_file(path)
    return path
