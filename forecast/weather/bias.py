"""Reanalysis corrected towards the stations, to stand in where none is near."""

import numpy as np
import pandas as pd
from pyproj import CRS
from scipy.spatial.distance import cdist

from forecast.arrays import Bools, Floats, Ints, as_dates, day_numbers, mean_of_known, ratio
from forecast.weather.surfaces import Method, Network, PredictionPoints
from forecast.weather.variables import SITE, WET_DAY_MM, variable, variables_in

_FEWEST_DAYS = 3
_SEASON_DAYS, _FEWEST_IN_SEASON = 45, 14
_FEWEST_RAIN_DAYS, _FEWEST_WET_DAYS = 90, 10


def local_bias(errors: Floats) -> Floats:
    """The lasting part of a model's errors, given as (days, locations); 0 under three days.

    The mean error m is damped by m² / (m² + its squared standard error): a steady error is removed
    whole, and one that chance explains is mostly left.
    """
    count, mean = np.isfinite(errors).sum(axis=0), mean_of_known(errors)
    noise = ratio(mean_of_known((errors - mean) ** 2), np.maximum(count - 1, 0))
    return np.where(count >= _FEWEST_DAYS, np.nan_to_num(ratio(mean**3, mean**2 + noise)), 0.0)


def seasonal_bias(errors: Floats, days: Ints) -> Floats:
    """For each of ``days``, the bias over every year's days within 45 of that date. Where those
    are too few, the bias over all days serves."""
    date = (days % 365.25).astype(int)
    table = np.empty((366, errors.shape[1]))
    compared = np.isfinite(errors).any(axis=1)
    errors, apart = errors[compared], np.abs(date[compared, None] - np.arange(366))
    overall = local_bias(errors)
    for each, near in enumerate((np.minimum(apart, 365 - apart) <= _SEASON_DAYS).T):
        enough = np.isfinite(errors[near]).sum(axis=0) >= _FEWEST_IN_SEASON
        table[each] = np.where(enough, local_bias(errors[near]), overall)
    return np.asarray(table[date])


def without_drizzle(modelled: Floats, observed: Floats) -> Floats:
    """Rain, as (days, locations), that falls as often and as much as the stations' does.

    Models rain lightly on too many days. The lightest are dropped and the rest scaled, by at most
    twofold (local intensity scaling: Schmidli et al. 2006, doi:10.1002/joc.1287).
    """
    result = modelled.copy()
    for site, (model, truth) in enumerate(zip(modelled.T, observed.T, strict=True)):
        both = np.isfinite(model) & np.isfinite(truth)
        wet = int((truth[both] >= WET_DAY_MM).sum())
        if both.sum() >= _FEWEST_RAIN_DAYS and wet >= _FEWEST_WET_DAYS:
            kept = np.where(model < max(np.sort(model[both])[-wet], WET_DAY_MM), 0, model)
            scale = truth[both].sum() / max(kept[both].sum(), WET_DAY_MM)
            result[:, site] = kept * np.clip(scale, 0.5, 2)
    return result


STAND_IN = "reanalysis at "
"""What the name of such a site starts with."""

_STATION_WITHIN_M = 75_000  # short of a station's reach, so that no cell falls between the two
_COMPARED_DAYS = 731
_OUTAGE_DAYS, _FEWEST_REPORTS = 180, 14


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
    names, points = variables_in(stations), PredictionPoints(model.places)
    observed = ours.matrices(stations, names, days)
    columns = {}
    for name, values in model.matrices(reanalysis, names, days).items():
        covered = np.isfinite(observed[name]) @ near
        truth = np.full(values.shape, np.nan)
        if len(compared := np.flatnonzero(covered.any(axis=1))[-_COMPARED_DAYS:]):
            truth[compared] = ours.krige(name, observed[name][compared]).at(points)
            truth[~covered] = np.nan
        if name == "rain_mm":
            values = without_drizzle(values, truth)
        else:
            values = values - seasonal_bias(values - truth, days)
        values = np.clip(values, variable(name).low, variable(name).high)
        columns[name] = np.where(covered | _outage(covered), np.nan, values).ravel()
    sites = reanalysis.groupby(SITE, as_index=False)["elevation_m"].last()
    sites = sites.iloc[np.unique(model.positions(sites), return_index=True)[1]]
    sites["station"] = STAND_IN + sites["station"]
    rows = sites.iloc[np.tile(np.arange(len(sites)), len(days))]
    rows = rows.assign(date=as_dates(np.repeat(days, len(sites))), **columns)
    return pd.concat([stations, rows.dropna(subset=names, how="all")], ignore_index=True)


def _outage(covered: Bools) -> Bools:
    """This season's days since the first report, at the sites whose stations report most days."""
    recent = covered & (np.arange(len(covered)) >= len(covered) - _OUTAGE_DAYS)[:, None]
    begun = recent.cumsum(axis=0) > 0
    span = (begun & (recent[::-1].cumsum(axis=0)[::-1] > 0)).sum(axis=0)
    return np.asarray(begun & (recent.sum(axis=0) >= np.maximum(span / 2, _FEWEST_REPORTS)))
