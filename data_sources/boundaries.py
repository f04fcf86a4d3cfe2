"""District boundaries, with their names and crop areas."""

import re
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from data_sources.shapes import polygons_on_earth, read_shapes
from data_sources.tables.numbers import ambiguous, marks_shown, parse_number
from data_sources.tables.words import BLANKS, column_key, tidy
from forecast.errors import InputError, suggestion
from forecast.region import Region


def read_region(
    path: Path,
    name: str,
    district_column: str | None,
    crop_area_column: str | None,
    resolution: float,
    crs: str | None = None,
    layer: str | None = None,
) -> Region:
    """Without a district column, a column called "name" is used, or else the whole is one."""
    shapes = read_shapes(path, crs, layer, "region.layer").reset_index(drop=True)
    shapes.geometry = polygons_on_earth(path, shapes.geometry, "region.crs")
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


def likely_name_column(shapes: gpd.GeoDataFrame) -> str | None:
    """The column of text that tells the features apart, by preference one called a name."""
    attributes = shapes.drop(columns=shapes.geometry.name)
    distinct = [
        name
        for name, cells in attributes.items()
        if cells.notna().all()
        and cells.is_unique
        and cells.astype(str).str.contains(r"[^\W\d]").all()
    ]
    called = [name for name in attributes if name.lower() == "name"]
    called += [name for name in distinct if re.search("name|nom|^nm|名", column_key(name))]
    return next(iter(called or distinct), None)


def _column(path: Path, shapes: gpd.GeoDataFrame, wanted: str, setting: str) -> pd.Series:
    columns = [column for column in shapes.columns if column != shapes.geometry.name]
    for column in sorted(columns, key=lambda column: column != wanted):
        if column.lower() == wanted.lower():
            return shapes[column]
    raise InputError(
        f"{path} has no column {wanted!r}. {suggestion(wanted, columns)} Set region.{setting}."
    )


def _names(path: Path, column: pd.Series) -> pd.Series:
    names = column.map(lambda name: tidy(str(name)))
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
        if pd.isna(cell) or str(cell).strip().lower() in BLANKS:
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
