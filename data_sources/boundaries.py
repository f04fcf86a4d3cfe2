"""District boundaries, from any file that geopandas reads."""

import unicodedata
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from data_sources.tables.numbers import ambiguous, marks_shown, parse_number
from forecast.errors import InputError, suggestion
from forecast.region import Region


def read_region(
    path: Path,
    name: str,
    district_column: str | None,
    crop_area_column: str | None,
    resolution: float,
    crs: str | None = None,
) -> Region:
    """Without a district column, a column called "name" is used, or else the whole is one."""
    shapes = _read_shapes(path, crs)
    if district_column is None and "name" not in map(str.lower, shapes.columns):
        names = pd.Series(name, index=shapes.index)
        whole = True
    else:
        names = _names(path, _column(path, shapes, district_column or "name", "district_column"))
        whole = False
        _refuse_namesakes(path, shapes, names)
    crop = pd.Series(np.nan, index=shapes.index)
    if crop_area_column:
        crop = _hectares(path, _column(path, shapes, crop_area_column, "crop_area_column"), names)
    if whole:
        crop[:] = crop.sum(skipna=False)
    districts = gpd.GeoDataFrame({"name": names, "crop_ha": crop}, geometry=shapes.geometry)
    region = Region.from_districts(districts.dissolve("name", sort=False).reset_index(), resolution)
    _refuse_impossible_crop(path, region)
    return region


def _read_shapes(path: Path, crs: str | None) -> gpd.GeoDataFrame:
    try:
        shapes = gpd.read_file(path)
    except (DataSourceError, DataLayerError, UnicodeDecodeError) as error:
        raise InputError(
            f"{path} cannot be read as boundaries ({error}). Give a GeoJSON, GeoPackage or "
            "shapefile of polygons."
        ) from None
    if not isinstance(shapes, gpd.GeoDataFrame) or shapes.empty:
        raise InputError(f"{path} holds no shapes. Give a file of district polygons.")
    if crs:
        shapes = shapes.set_crs(crs, allow_override=True)
    if shapes.crs is None:
        raise InputError(f'{path} states no projection. Set region.crs, such as "EPSG:4326".')
    if not np.isfinite(shapely.get_coordinates(shapes.geometry)).all():
        raise InputError(f"{path} has a coordinate that is not a number. Export it again.")
    if shapes.crs.is_geographic and (np.abs(shapes.total_bounds) > [360, 90, 360, 90]).any():
        raise InputError(
            f"{path} claims degrees, but its coordinates are not longitude and latitude. Set "
            'region.crs to its real projection, such as "EPSG:31982".'
        )
    shapes.geometry = shapes.force_2d().make_valid(method="structure", keep_collapsed=False)
    polygonal = shapes.geom_type.isin(["Polygon", "MultiPolygon"]) & ~shapes.is_empty
    if not polygonal.all():
        raise InputError(
            f"{path}, feature {polygonal.argmin() + 1}: not a polygon. Remove or redraw it."
        )
    return shapes


def _column(path: Path, shapes: gpd.GeoDataFrame, wanted: str, setting: str) -> pd.Series:
    columns = [column for column in shapes.columns if column != shapes.geometry.name]
    for column in sorted(columns, key=lambda column: column != wanted):
        if column.lower() == wanted.lower():
            return shapes[column]
    raise InputError(
        f"{path} has no column {wanted!r}. {suggestion(wanted, columns)} Set region.{setting}."
    )


def _names(path: Path, column: pd.Series) -> pd.Series:
    names = column.map(lambda name: unicodedata.normalize("NFC", str(name).strip()))
    if (blank := column.isna() | (names == "")).any():
        raise InputError(
            f"{path}, feature {blank.argmax() + 1}: {column.name!r} is empty. Name it."
        )
    return names


def _refuse_namesakes(path: Path, shapes: gpd.GeoDataFrame, names: pd.Series) -> None:
    """Features alike in every attribute are parts of one district. Others need their own names."""
    attributes = pd.DataFrame(shapes.drop(columns=shapes.geometry.name)).astype(str)
    distinct = names[~attributes.duplicated()]
    if distinct.duplicated().any():
        raise InputError(
            f"{path} has different features named {distinct[distinct.duplicated()].iloc[0]!r}. "
            "Merge them, or set region.district_column to a column that tells them apart."
        )


def _hectares(path: Path, column: pd.Series, names: pd.Series) -> pd.Series:
    marks = marks_shown(cell for cell in column if isinstance(cell, str))

    def hectares(cell: Any, name: str) -> float:
        if pd.isna(cell) or str(cell).strip().lower() in ("", "-", "...", "na", "n/a"):
            return np.nan
        try:
            if isinstance(cell, str):
                if len(marks) != 1 and ambiguous(cell):
                    raise ValueError
                cell = parse_number(cell, next(iter(marks), "."))
            if float(cell) < 0:
                raise ValueError
        except (ValueError, TypeError):
            raise InputError(
                f"{path}, district {name!r}: {column.name} is {cell!r}. Give hectares as a plain "
                "number, or nothing if they are unknown."
            ) from None
        return float(cell)

    return pd.Series(list(map(hectares, column, names)), index=column.index)


def _refuse_impossible_crop(path: Path, region: Region) -> None:
    districts = region.districts
    known = districts[districts["crop_ha"].notna()]
    if known["crop_ha"].sum() > 1.5 * known.area.sum() / 10_000:
        raise InputError(
            f"{path}: the crop's {known['crop_ha'].sum():,.0f} ha exceed the districts' "
            f"{known.area.sum() / 10_000:,.0f} ha. Give region.crop_area_column in hectares."
        )
