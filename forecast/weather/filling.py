"""Days that no station reported, filled from the best other source, and how wrong they may be.

Each source fills only what the stations and the sources before it have left. Its values join the
stations' as sites of their own, whose names start with ``STAND_IN``.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pyproj import CRS
from scipy.spatial.distance import cdist

from forecast.arrays import Bools, Floats, Ints, as_dates, day_numbers
from forecast.weather.bias import STAND_IN, seasonal_bias, without_drizzle
from forecast.weather.calibration import USUAL_SKILL, shared_errors
from forecast.weather.surfaces import REACH_M, Method, Network, PredictionPoints
from forecast.weather.variables import SITE, Weather, variable, variables_in

NEAR_M = 75_000
"""A station this close speaks for a place. It is short of a station's reach, so that no cell falls
between the two."""

MEMBERS = 20
_COMPARED_DAYS, _PRIOR_DAYS = 731, 14
_USUAL_ERROR_SHARE = 0.5  # of the weather's own spread, where no station tells the error
_RAIN_ERROR = 0.7  # the standard deviation of the logarithm of a wet day's amount
_YEARS_DAYS = 366


def with_reanalysis(
    stations: pd.DataFrame,
    sources: Sequence[pd.DataFrame],
    crs: CRS,
    method: Method,
    today: int,
    region: Floats | None = None,
) -> tuple[pd.DataFrame, dict[str, float]]:
    """The stations' days, and reanalysis wherever none reported, corrected towards them.

    Parameters
    ----------
    sources
        A table of days for each reanalysis, the preferred first.
    region
        Projected positions spread over the region, none of which may be left without weather.

    Returns
    -------
    The days and, by variable, the root mean square error of the corrected values at the stations.
    """
    ours, names, days = Network.of(stations, crs, method), variables_in(stations), stations
    errors: dict[str, float] = {}
    for table in filter(len, sources):
        model, so_far = Network.of(table, crs, method), Network.of(days, crs, method)
        numbers = np.arange(int(day_numbers(table["date"]).min()), today)
        near = cdist(ours.places.xy, model.places.xy) <= NEAR_M
        points, filled = PredictionPoints(model.places), {}
        for name, values in model.matrices(table, names, numbers).items():
            if not np.isfinite(values).any():
                continue
            observed = ours.matrices(stations, [name], numbers)[name]
            covered, truth = _any_of(np.isfinite(observed), near), np.full(values.shape, np.nan)
            if len(compared := np.flatnonzero(covered.any(axis=1))[-_COMPARED_DAYS:]):
                truth[compared] = ours.krige(name, observed[compared]).at(points)
                truth[~covered] = np.nan
            values = _corrected(name, values, truth, numbers)
            errors[name] = max(errors.get(name, 0.0), _error(name, values - truth))
            given = observed if days is stations else so_far.matrices(days, [name], numbers)[name]
            needed = lacking(np.isfinite(given), so_far.places.xy, model.places.xy, region)
            filled[name] = np.where(needed, values, np.nan)
        days = with_stand_ins(days, table, model, numbers, filled)
    return days, errors


def lacking(
    reported: Bools, sites: Floats, points: Floats, region: Floats | None, within: float = NEAR_M
) -> Bools:
    """Where a model's ``points`` are needed, as (days, points), given which ``sites`` reported.

    A point is needed if no report is near it, or near some part of the region that it is nearest.
    """
    places = points if region is None else np.vstack([points, region])
    patterns, pattern = np.unique(reported, axis=0, return_inverse=True)
    served = _any_of(patterns, cdist(sites, places) <= within)
    nearest = cdist(places, points).argmin(axis=1)
    return np.asarray(_any_of(~served, nearest[:, None] == np.arange(len(points)))[pattern])


def with_stand_ins(
    days: pd.DataFrame, table: pd.DataFrame, model: Network, numbers: Ints, values: Weather
) -> pd.DataFrame:
    """Add ``values``, each as (days ``numbers``, positions), from the sites of a model's table."""
    if not values:
        return days
    sites = table.groupby(SITE, as_index=False)["elevation_m"].last()
    sites = sites.iloc[np.unique(model.positions(sites), return_index=True)[1]]
    sites["station"] = STAND_IN + sites["station"]
    day, site = np.nonzero(np.isfinite(list(values.values())).any(axis=0))
    columns = {name: own[day, site] for name, own in values.items()}
    rows = sites.iloc[site].assign(date=as_dates(numbers[day]), **columns)
    return pd.concat([days, rows], ignore_index=True)


def _any_of(chosen: Bools, links: Bools) -> Bools:
    """A product of boolean matrices, which numpy does far faster on floats."""
    return np.asarray(chosen.astype(np.float32) @ links.astype(np.float32) > 0)


def _corrected(name: str, values: Floats, truth: Floats, days: Ints) -> Floats:
    if name == "rain_mm":
        values = without_drizzle(values, truth)
    else:
        values = values - seasonal_bias(values - truth, days)
    return np.asarray(np.clip(values, variable(name).low, variable(name).high))


def _error(name: str, misses: Floats) -> float:
    """Their root mean square, which starts from the usual error while the days are few."""
    if not (days := int(np.isfinite(misses).any(axis=1).sum())):
        return _usual_error(name)
    squares = days * np.nanmean(misses**2) + _PRIOR_DAYS * _usual_error(name) ** 2
    return float(np.sqrt(squares / (days + _PRIOR_DAYS)))


def _usual_error(name: str) -> float:
    return _USUAL_ERROR_SHARE * USUAL_SKILL[name].spread if name in USUAL_SKILL else 0.0


@dataclass(frozen=True)
class Filled:
    """Which of some days, from day ``first``, were modelled rather than measured.

    ``measured`` and ``modelled`` hold, for each variable, the sites that gave it as (days, sites of
    the ``network``). ``errors`` are the model's, by variable.
    """

    first: int
    network: Network
    measured: Mapping[str, Bools]
    modelled: Mapping[str, Bools]
    errors: Mapping[str, float]

    def at(self, points: PredictionPoints, days: Ints) -> dict[str, Bools]:
        """By variable, as (days, locations): where a model is in reach and no station is near.
        A variable that was measured throughout is left out."""
        found: dict[str, Bools] = {}
        for name, modelled in self.modelled.items():
            held = np.flatnonzero((days >= self.first) & (days < self.first + len(modelled)))
            held = held[modelled[days[held] - self.first].any(axis=1)]
            if len(held):
                rows, distance = days[held] - self.first, points.towards(self.network)[0].distance
                where = np.zeros((len(days), len(points)), dtype=bool)
                where[held] = _any_of(modelled[rows], distance <= REACH_M)
                where[held] &= ~_any_of(self.measured[name][rows], distance <= NEAR_M)
                found |= {name: where} if where.any() else {}
        return found

    def members(
        self, weather: Weather, where: Mapping[str, Bools], days: Ints
    ) -> Iterator[Weather]:
        """What the weather may truly have been: it, with errors on the days that were filled.

        The errors come in opposite pairs, persist for a day or two and hold across the region. Rain
        varies in amount only, and a count of hours not at all.
        """
        draws = {
            name: shared_errors(name, MEMBERS // 2, _YEARS_DAYS, seed=1)[:, days % _YEARS_DAYS]
            for name in where.keys() & weather.keys() & USUAL_SKILL.keys()
        }
        for member in range(MEMBERS):
            own = dict(weather)
            for name, errors in draws.items():
                error = (-1) ** member * errors[member // 2, :, None]
                if name == "rain_mm":
                    moved = weather[name] * np.exp(_RAIN_ERROR * error - _RAIN_ERROR**2 / 2)
                else:
                    moved = weather[name] + self.errors.get(name, _usual_error(name)) * error
                moved = np.clip(moved, variable(name).low, variable(name).high)
                own[name] = np.where(where[name], moved, weather[name]).astype(weather[name].dtype)
            yield own
