"""Positions in tables."""

from pathlib import Path

import pandas as pd

from data_sources.tables.numbers import parse_degrees
from data_sources.tables.table import Table
from data_sources.units import read_quantity
from forecast.errors import InputError
from forecast.locations import Locations, on_land
from forecast.region import Region
from forecast.weather.surfaces import REACH_M

POSITION = ("lat", "lon", "elevation_m")
FAR_M = 1_000_000
_NEAR_M = 300_000


def positions(
    table: Table, height_unit: str | None = None, stations: pd.Series | None = None
) -> pd.DataFrame:
    """``lat`` and ``lon`` in degrees, and ``elevation_m``, which may be missing.

    One of the ``stations`` need give its position only once, if it has no other.
    """
    table.require("lat", "lon")
    found = pd.DataFrame(
        {
            "lat": table.parsed("lat", lambda text: parse_degrees(text, "NS")),
            "lon": table.parsed("lon", lambda text: parse_degrees(text, "EWOL")),
            "elevation_m": read_quantity(table, "elevation_m", height_unit),
        }
    )
    if stations is not None and (blank := found[["lat", "lon"]].isna().any(axis=1)).any():
        own = found.groupby(stations)
        only = own.transform("first").where(own.transform("nunique") == 1)
        found = found.fillna(only[blank & ((stations != "") | ("station" not in table))])
    lat, lon, elevation = (found[name] for name in POSITION)
    table.refuse(~lat.between(-90, 90), "lat", "is not a latitude. Give degrees from −90 to 90.")
    table.refuse(~lon.between(-180, 360), "lon", "is not a longitude. Give degrees, west negative.")
    return found.assign(
        lon=lon.where(lon <= 180, lon - 360), elevation_m=elevation.where(on_land(elevation))
    )


def distance_from(region: Region, lat: pd.Series, lon: pd.Series) -> pd.Series:
    """Metres from the region, for columns in which few positions repeat many times."""
    codes, distinct = pd.factorize(lat.to_numpy() + 1j * lon.to_numpy())
    xy = Locations.from_degrees(region.crs, distinct.real, distinct.imag).xy
    return pd.Series(region.distance_to(xy)[codes], index=lat.index)


def refuse_misplaced(path: Path, table: pd.DataFrame, region: Region) -> None:
    """Stop at a far position that lies near the region once latitude and longitude are swapped,
    and at a table that only then has any position close to it."""
    distance = distance_from(region, table["lat"], table["lon"])
    none_close = not (distance <= REACH_M).any()
    suspect = table[((distance > FAR_M) | none_close) & (table["lon"].abs() <= 90)]
    if_swapped = distance_from(region, suspect["lon"], suspect["lat"])
    far = distance[suspect.index] > FAR_M
    if (swapped := (far & (if_swapped < _NEAR_M)) | (if_swapped == 0)).any():
        line = swapped.idxmax()
        raise InputError(
            f"{path}, line {line}: latitude {table['lat'][line]:g} and longitude "
            f"{table['lon'][line]:g} lie far from the region, but near it if swapped. Swap them."
        )


def read_points(path: Path, region: Region) -> pd.DataFrame:
    """Named points: ``name, lat, lon`` and optionally ``elevation_m``."""
    table = Table(path, ["name", *POSITION])
    if "name" not in table:
        raise InputError(f"{path} has no column 'name'. Add it, to tell the points apart.")
    points = positions(table).assign(name=table.text("name"))
    table.refuse(points["name"].isna(), "name", "needs a name for the point.")
    if points.empty:
        raise InputError(f"{path} has a header but no points. Add a row for each.")
    refuse_misplaced(path, points, region)
    return points
