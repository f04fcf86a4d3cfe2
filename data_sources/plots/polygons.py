"""Plot outlines, by name."""

from pathlib import Path

import geopandas as gpd
import pandas as pd

from data_sources.plots.names import key, some
from data_sources.shapes import polygons_on_earth, read_shapes
from data_sources.tables.words import column_key
from forecast.errors import InputError, suggestion


def read_polygons(
    path: Path, id_column: str, crs: str | None = None, inset: float = 0
) -> gpd.GeoSeries:
    """Outlines in the local UTM zone, indexed by plot, each drawn in by ``inset`` metres."""
    plots = read_shapes(path, crs)
    shapes = plots.geometry.set_axis(_ids(path, plots, id_column))
    shapes = polygons_on_earth(path, shapes, "--crs", "plot")
    try:
        shapes = shapes.to_crs(shapes.estimate_utm_crs())
    except RuntimeError:
        raise InputError(f"{path} lies at a pole. Give its real projection in --crs.") from None
    if inset:
        shapes = shapes.buffer(-inset, join_style="mitre")
        if len(gone := shapes.index[shapes.is_empty]):
            raise InputError(
                f"An --inset of {inset:g} m leaves nothing of plot {some(list(gone))}."
            )
    return shapes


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
