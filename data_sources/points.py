"""Positions in tables."""

from pathlib import Path

import pandas as pd

from data_sources.tables.table import Table
from data_sources.units import convert
from forecast.errors import InputError
from forecast.locations import Locations
from forecast.region import Region

POSITION = ("lat", "lon", "elevation_m")
_NEAR_M = 300_000


def positions(table: Table, height_unit: str | None = None) -> pd.DataFrame:
    """``lat`` and ``lon`` in degrees, and ``elevation_m``, which may be missing."""
    table.require("lat", "lon")
    lat, lon, elevation = (table.numbers(name) for name in POSITION)
    table.refuse(~lat.between(-90, 90), "lat", "is not a latitude. Give degrees from −90 to 90.")
    table.refuse(~lon.between(-180, 360), "lon", "is not a longitude. Give degrees, west negative.")
    elevation = convert(elevation, "elevation_m", height_unit)
    elevation = elevation.where(elevation.between(-450, 8900))
    return pd.DataFrame(
        {"lat": lat, "lon": lon.where(lon <= 180, lon - 360), "elevation_m": elevation}
    )


def distance_from(region: Region, lat: pd.Series, lon: pd.Series) -> pd.Series:
    """Metres from the region, for columns in which few positions repeat many times."""
    codes, distinct = pd.factorize(lat.to_numpy() + 1j * lon.to_numpy())
    xy = Locations.from_degrees(region.crs, distinct.real, distinct.imag).xy
    return pd.Series(region.distance_to(xy)[codes], index=lat.index)


def refuse_misplaced(path: Path, table: pd.DataFrame, region: Region) -> None:
    """Stop at a far position that lies near the region once latitude and longitude are swapped."""
    far = table[distance_from(region, table["lat"], table["lon"]) > 1_000_000]
    far = far[far["lon"].abs() <= 90]
    if (swapped := distance_from(region, far["lon"], far["lat"]) < _NEAR_M).any():
        line = swapped.idxmax()
        raise InputError(
            f"{path}, line {line}: latitude {far['lat'][line]:g} and longitude "
            f"{far['lon'][line]:g} lie far from the region, but near it if swapped. Swap them."
        )


def read_points(path: Path, region: Region) -> pd.DataFrame:
    """Named points: ``name, lat, lon`` and optionally ``elevation_m``."""
    table = Table(path, ["name", *POSITION])
    table.require("name")
    points = positions(table).assign(name=table.text("name"))
    table.refuse(points["name"].isna(), "name", "needs a name for the point.")
    if points.empty:
        raise InputError(f"{path} has a header but no points. Add a row for each.")
    refuse_misplaced(path, points, region)
    return points
