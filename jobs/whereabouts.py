"""Where a region lies. Services have weather for anywhere, so they would never show a mistake."""

from datetime import datetime
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

from tzfpy import get_tz

from forecast.errors import InputError
from forecast.locations import from_degrees
from forecast.region import Region

_AT_SEA = "Etc/"


class Place(NamedTuple):
    lat: float
    lon: float

    @property
    def timezone(self) -> str:
        return get_tz(self.lon, self.lat)

    def __str__(self) -> str:
        north, east = "NS"[self.lat < 0], "EW"[self.lon < 0]
        return f"{abs(self.lat):.1f}°{north} {abs(self.lon):.1f}°{east}"


def locate(path: Path, region: Region, timezone: str | None) -> Place:
    """A point in the region. Boundaries are refused that only with their axes swapped lie in the
    ``timezone`` or, given none, on land."""
    point = region.districts.union_all().representative_point()
    lon, lat = from_degrees(region.crs.srs).transform(point.x, point.y, direction="INVERSE")
    here, swapped = Place(lat, lon), Place(lon, lat)
    if abs(lon) > 90 or swapped.timezone.startswith(_AT_SEA):
        return here
    if timezone is None:
        misplaced = here.timezone.startswith(_AT_SEA)
    else:
        offsets = {ZoneInfo(zone).utcoffset(datetime.now()) for zone in (timezone, here.timezone)}
        misplaced = swapped.timezone == timezone and len(offsets) > 1
    if misplaced:
        raise InputError(
            f"{path} lies at {here}, but in {swapped.timezone} if latitude and longitude are "
            "swapped. Export it with longitude first or, if it is right, give its own time zone."
        )
    return here
