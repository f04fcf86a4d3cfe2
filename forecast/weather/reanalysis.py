"""Reanalysis as extra sites: for the seasons, places and variables that stations do not cover."""

import numpy as np
import pandas as pd
from pyproj import CRS
from scipy.spatial.distance import cdist

from forecast.arrays import Bools, as_dates, day_numbers
from forecast.weather.bias import seasonal_bias, without_drizzle
from forecast.weather.surfaces import Method, Network, Probe
from forecast.weather.variables import SITE, VARIABLES

STAND_IN = "reanalysis at "
"""What the name of such a site starts with."""

_STATION_WITHIN_M = 75_000  # short of a station's reach, so that no cell falls between the two
_COMPARED_DAYS = 731
_SEASON_DAYS, _FEWEST_REPORTS = 180, 14


def with_reanalysis(
    stations: pd.DataFrame, reanalysis: pd.DataFrame, crs: CRS, method: Method, today: int
) -> pd.DataFrame:
    """The stations' days, and reanalysis where no station is near, corrected towards them.

    It never hides an outage: where stations have been reporting a variable in the last 180 days,
    their gaps stay gaps.
    """
    if reanalysis.empty:
        return stations
    ours, model = Network.of(stations, crs, method), Network.of(reanalysis, crs, method)
    days = np.arange(int(day_numbers(reanalysis["date"]).min()), today)
    near = cdist(ours.places.xy, model.places.xy) <= _STATION_WITHIN_M
    observed, probe = ours.matrices(stations, VARIABLES, days), Probe(model.places)
    columns = {}
    for name, values in model.matrices(reanalysis, VARIABLES, days).items():
        covered = np.isfinite(observed[name]) @ near
        truth = np.full(values.shape, np.nan)
        if len(compared := np.flatnonzero(covered.any(axis=1))[-_COMPARED_DAYS:]):
            truth[compared] = ours.krige(name, observed[name][compared]).at(probe)
            truth[~covered] = np.nan
        if name == "rain_mm":
            values = without_drizzle(values, truth)
        else:
            values = values - seasonal_bias(values - truth, days)
        values = np.clip(values, VARIABLES[name].low, VARIABLES[name].high)
        columns[name] = np.where(covered | _outage(covered), np.nan, values).ravel()
    sites = reanalysis.groupby(SITE, as_index=False)["elevation_m"].last()
    sites = sites.iloc[np.unique(model.positions(sites), return_index=True)[1]]
    sites["station"] = STAND_IN + sites["station"]
    rows = sites.iloc[np.tile(np.arange(len(sites)), len(days))]
    rows = rows.assign(date=as_dates(np.repeat(days, len(sites))), **columns)
    return pd.concat([stations, rows.dropna(subset=list(VARIABLES), how="all")], ignore_index=True)


def _outage(covered: Bools) -> Bools:
    """This season's days since the first report, at the sites whose stations report most days."""
    recent = covered & (np.arange(len(covered)) >= len(covered) - _SEASON_DAYS)[:, None]
    begun = recent.cumsum(axis=0) > 0
    span = (begun & (recent[::-1].cumsum(axis=0)[::-1] > 0)).sum(axis=0)
    return np.asarray(begun & (recent.sum(axis=0) >= np.maximum(span / 2, _FEWEST_REPORTS)))
