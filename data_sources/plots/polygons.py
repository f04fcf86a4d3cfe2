"""Plot outlines, from any file that geopandas reads."""

from pathlib import Path

import geopandas as gpd
import pandas as pd
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError
from pyproj.exceptions import CRSError

from data_sources.plots.names import key, some
from data_sources.tables.files import column_key
from forecast.errors import InputError, suggestion


def read_polygons(
    path: Path, id_column: str, crs: str | None = None, inset: float = 0
) -> gpd.GeoSeries:
    """Outlines in the local UTM zone, indexed by plot, each drawn in by ``inset`` metres."""
    try:
        layers = [name for name, kind in pyogrio.list_layers(path) if kind is not None]
        if len(layers) != 1:
            raise InputError(
                f"{path} holds {len(layers)} layers of shapes. Give a file with the plots alone."
            )
        plots = gpd.read_file(path, layer=layers[0], fid_as_index=True, on_invalid="ignore")
        if crs:
            plots = plots.set_crs(crs, allow_override=True)
    except (DataSourceError, DataLayerError, UnicodeDecodeError) as error:
        raise InputError(
            f"{path} cannot be read as plots: {error} Give a GeoJSON, GeoPackage or shapefile."
        ) from None
    except CRSError:
        raise InputError(f"--crs {crs} is no projection. Write it like EPSG:32615.") from None
    if plots.empty:
        raise InputError(f"{path} holds no plots. Give a file of polygons.")
    shapes = plots.geometry.set_axis(_ids(path, plots, id_column))
    shapes = shapes.force_2d().make_valid(method="structure", keep_collapsed=False)
    if len(
        bad := shapes.index[~shapes.geom_type.isin(["Polygon", "MultiPolygon"]) | shapes.is_empty]
    ):
        raise InputError(
            f"{path}: plot {some(list(bad))} is not a closed polygon. Remove or redraw it."
        )
    shapes = _in_utm(path, shapes)
    if inset:
        shapes = shapes.buffer(-inset, join_style="mitre")
        if len(gone := shapes.index[shapes.is_empty]):
            raise InputError(
                f"An --inset of {inset:g} m leaves nothing of plot {some(list(gone))}."
            )
    return shapes


def _in_utm(path: Path, shapes: gpd.GeoSeries) -> gpd.GeoSeries:
    if shapes.crs is not None:
        try:
            if not shapes.crs.is_geographic or abs(shapes.total_bounds[1::2]).max() <= 90:
                return shapes.to_crs(shapes.estimate_utm_crs())
        except (RuntimeError, ValueError):
            pass
    raise InputError(
        f"{path} states no projection, or one that its coordinates do not fit. Give the right "
        "one, such as --crs EPSG:32615."
    )


def _ids(path: Path, plots: gpd.GeoDataFrame, wanted: str) -> pd.Index:
    columns = [column for column in plots.columns if column != plots.geometry.name]
    alike = [column for column in columns if column_key(column) == column_key(wanted)]
    if alike:
        values = plots[wanted if wanted in alike else alike[0]]
    elif column_key(wanted) == "fid":  # a GeoPackage's key, or a GeoJSON feature's own number
        values = plots.index.to_series()
    else:
        raise InputError(
            f"{path} has no column {wanted!r}. {suggestion(wanted, [*columns, 'fid'])} "
            "Name the column of plot names with --plot-id."
        )
    names = [
        "" if pd.isna(v) else str(v).removesuffix(".0") if isinstance(v, float) else str(v).strip()
        for v in values
    ]
    if "" in names:
        raise InputError(f"{path}, feature {names.index('') + 1}: {wanted!r} is empty. Name it.")
    ids = pd.Index(names)
    if len(twice := ids[ids.map(key).duplicated()]):
        raise InputError(
            f"{path} has two plots named {twice[0]!r}. Rename one, or give --plot-id a column "
            "that tells them apart."
        )
    return ids
