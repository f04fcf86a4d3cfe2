"""One station often reaches us through several services, each with its own name and position."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from pyproj import CRS

from forecast.grid import Locations
from forecast.weather.daily import HOURS_NEEDED
from forecast.weather.variables import MEASURED, SITE

SAME_STATION_M = 3000
"""Directories round positions to a minute of arc or two, and an airport is about this wide."""

_SAME_HEIGHT_M = 100
_PLACE = [*SITE, "elevation_m"]
_SENSORS = (["tmean_c", "tmin_c", "tmax_c", "rh_pct", "dew_point_c"], ["rain_mm"])


def merge_services(
    own: Sequence[pd.DataFrame], fetched: Sequence[pd.DataFrame], crs: CRS
) -> pd.DataFrame | None:
    """The services' hours, a table each, as one table in which no station counts twice.

    Corrections replace what they correct. A day that the user's ``own`` tables have is theirs.
    Otherwise a station's air readings, and apart from them its rain, come each day from the service
    with the most hours, or the first listed: services stamp hours differently, so mixing them
    within a day could count one shower twice.
    """
    if not (fetched := [table for table in fetched if len(table)]):
        return None
    own = [table.dropna(subset=list(MEASURED), how="all") for table in own]
    sites = pd.concat([table[_PLACE].drop_duplicates(SITE) for table in [*own, fetched[0][:0]]])
    tables = []
    for order, table in enumerate(fetched):
        table = table.drop_duplicates(["station", "time"], keep="last").reset_index(drop=True)
        theirs = table[_PLACE].drop_duplicates(SITE)
        ours = _known_as(theirs, sites, crs)
        sites = pd.concat([sites, ours]).drop_duplicates(SITE)
        site = table.groupby(SITE, sort=False).ngroup()
        table[_PLACE] = ours.iloc[site].set_axis(table.index)
        tables.append(table.assign(order=order + site / len(theirs)))
    hours = pd.concat(tables, ignore_index=True)
    day = hours.groupby([*SITE, "date"]).ngroup()
    for names in _SENSORS:
        readings = hours[names[0]].notna().astype(int)
        if "rh_pct" in names:
            readings += hours[["rh_pct", "dew_point_c"]].notna().any(axis=1)
        score = readings.groupby([day, hours["order"]]).transform("sum") - hours["order"] / len(
            fetched
        )
        hours.loc[score < score.groupby(day).transform("max"), names] = np.nan
    hours = hours.groupby([*SITE, "time"], as_index=False).first().drop(columns="order")
    for table in own:
        taken = pd.MultiIndex.from_frame(table[[*SITE, "date"]].drop_duplicates())
        hours = hours[~pd.MultiIndex.from_frame(hours[[*SITE, "date"]]).isin(taken)]
    return _without_patchy_rain(hours)


def _known_as(new: pd.DataFrame, known: pd.DataFrame, crs: CRS) -> pd.DataFrame:
    """Each new site, or the nearest earlier one that it is. A service may list one twice."""
    sites = pd.concat([known, new], ignore_index=True)
    places = Locations.from_degrees(crs, sites["lat"], sites["lon"], sites["elevation_m"])
    same = np.arange(len(sites))
    for each in range(max(len(known), 1), len(sites)):
        distance = np.linalg.norm(places.xy[:each] - places.xy[each], axis=1)
        distance[np.abs(places.elevation[:each] - places.elevation[each]) > _SAME_HEIGHT_M] = np.inf
        distance[same[:each] != np.arange(each)] = np.inf  # or a chain of sites would be one
        if distance.min() <= SAME_STATION_M:
            same[each] = distance.argmin()
    return sites.iloc[same[len(known) :]]


def _without_patchy_rain(hours: pd.DataFrame) -> pd.DataFrame:
    """A service's rain is always one hour's, so amounts every third hour are not a day's rain."""
    count = hours.groupby([*SITE, "date"])["rain_mm"].transform("count")
    return hours.assign(rain_mm=hours["rain_mm"].where(count >= HOURS_NEEDED))
