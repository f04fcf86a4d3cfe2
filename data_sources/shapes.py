"""Districts, plots and other outlines, from any file that GDAL reads."""

import json
import warnings
from contextlib import suppress
from pathlib import Path

import geopandas as gpd
import numpy as np
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from pyproj.exceptions import CRSError

from data_sources.text import MOST_BYTES, too_large
from forecast.errors import InputError, suggestion

_POLYGONS = ("Polygon", "MultiPolygon")


def read_shapes(
    path: Path, crs: str | None = None, layer: str | None = None, layer_setting: str | None = None
) -> gpd.GeoDataFrame:
    """Indexed by the file's own feature numbers. ``crs`` overrides the file's projection, and the
    result's is None if there is none that says where on Earth the shapes are."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    if path.stat().st_size > MOST_BYTES:
        raise too_large(path)
    try:
        with warnings.catch_warnings(action="ignore"):  # of shapes that are refused below
            layer = _layer(path, layer, layer_setting)
            shapes = gpd.read_file(path, layer=layer, fid_as_index=True, on_invalid="ignore")
    except (DataSourceError, DataLayerError, UnicodeDecodeError) as error:
        raise InputError(
            f"{path} cannot be read ({error}). Give a GeoJSON, a GeoPackage, or a shapefile with "
            "its .shx, .dbf and .prj beside it."
        ) from None
    if path.suffix.lower() in (".geojson", ".json"):
        _refuse_lost_features(path, len(shapes))
    if shapes.empty:
        raise InputError(f"{path} holds no shapes. Give a file of polygons.")
    if not np.isfinite(shapely.get_coordinates(shapes.geometry)).all():
        raise InputError(f"{path} has a coordinate that is not a number. Export it again.")
    try:
        shapes = shapes.set_crs(crs or shapes.crs, allow_override=True)
    except CRSError:
        raise InputError(f"{crs!r} is not a projection. Write it like EPSG:32615.") from None
    placed = shapes.crs and shapes.crs.geodetic_crs and "Undefined" not in shapes.crs.name
    return shapes if placed else shapes.set_crs(None, allow_override=True)


def polygons_on_earth(
    path: Path, shapes: gpd.GeoSeries, crs_setting: str, noun: str | None = None
) -> gpd.GeoSeries:
    """Flat and valid. Anything but polygons in a projection that fits them is refused.

    Given a ``noun``, the index holds their names.
    """
    if shapes.crs is None:
        raise InputError(f"{path} states no projection. Give it in {crs_setting}, as EPSG:4326.")
    shapes = shapes.force_2d().make_valid(method="structure", keep_collapsed=False)
    if (bad := ~shapes.geom_type.isin(_POLYGONS) | shapes.is_empty).any():
        which = f"{noun} {bad.idxmax()}" if noun else f"feature {bad.argmax() + 1}"
        raise InputError(f"{path}, {which}: not a polygon. Remove or redraw it.")
    degrees = shapely.get_coordinates(shapes.to_crs(4326))
    if not (np.abs(degrees) <= [360, 90]).all():
        claim = "degrees" if shapes.crs.is_geographic else shapes.crs.name
        raise InputError(
            f"{path} claims {claim}, but its coordinates do not fit that. Give its real "
            f"projection in {crs_setting}, as EPSG:31982. Longitude comes before latitude."
        )
    return shapes


def _layer(path: Path, wanted: str | None, setting: str | None) -> str:
    kinds = {name: kind for name, kind in pyogrio.list_layers(path) if kind is not None}
    if not kinds:
        raise InputError(f"{path} holds no shapes. Give a file of polygons.")
    if wanted is not None and wanted not in kinds:
        raise InputError(f"{path} has no layer {wanted!r}. {suggestion(wanted, kinds)}")
    areas = [name for name, kind in kinds.items() if not ("Point" in kind or "Line" in kind)]
    if wanted is None and len(areas) > 1:
        fix = f"Name one in {setting}." if setting else "Save the one that is meant on its own."
        raise InputError(f"{path} holds {len(areas)} layers: {', '.join(areas)}. {fix}")
    return str(wanted or (areas or list(kinds))[0])


def _refuse_lost_features(path: Path, read: int) -> None:
    """GDAL passes over a feature whose type is misspelt, and says nothing."""
    written = []
    with suppress(ValueError, LookupError, TypeError):
        written = [
            feature.get("type") for feature in map(dict, json.loads(path.read_bytes())["features"])
        ]
    if len(written) > read:
        first = next((n for n, kind in enumerate(written, 1) if kind != "Feature"), 1)
        raise InputError(f'{path}, feature {first}: its "type" is not "Feature". Correct it.')
