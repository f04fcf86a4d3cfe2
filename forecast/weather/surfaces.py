"""Daily weather surfaces: kriging, with what is particular to weather.

Temperatures follow height, rain's occurrence is kriged apart from its amount, values stay within
physical limits, and a place with no reporting station within 100 km has no value.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from pyproj import CRS
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from forecast.arrays import Bools, Floats, Ints, day_numbers, distinct_rows, group_numbers, ratio
from forecast.errors import InputError
from forecast.grid import Locations
from forecast.weather.kriging import KrigingFit, Variogram, fit_kriging, forget_inverses
from forecast.weather.targets import Area, Targets
from forecast.weather.variables import WET_DAY_MM, WET_FROM_MM, sites_of, variable

Method = Literal["drift", "ordinary"]

REACH_M = 100_000
MOST_SITES = 3000
VARIOGRAMS = tuple(
    Variogram(("exponential", range_km * 1000.0), nugget)
    for range_km in (150, 60, 400, 1000)
    for nugget in (0.05, 0.01, 0.15, 0.4)
)
"""The variograms that each day chooses from. The first serves where the data cannot choose."""

DENSE_SITES = 1000
_DENSE_VARIOGRAMS = tuple(each for each in VARIOGRAMS if each.shape[1] in (150_000, 1_000_000))
"""For more sites than that, where each variogram takes much time and memory. Among close sites
a shorter range predicts as a smaller nugget does (Zhang 2004, doi:10.1198/016214504000000241)."""

_SHARED_POSITION_M = 50
_DRIFT_SITES, _DRIFT_SPREAD_KM, _DRIFT_BEYOND_KM = 8, 0.04, 0.2


@dataclass(frozen=True, eq=False)
class Network:
    """The distinct positions of a table of daily weather, and the way they are kriged."""

    places: Locations
    site_of: pd.Series  # position number, by station, lat and lon
    method: Method

    @classmethod
    def of(cls, days: pd.DataFrame, crs: CRS, method: Method = "drift") -> "Network":
        sites, site = sites_of(days)
        heights = days["elevation_m"].groupby(site).last()
        places = Locations.from_degrees(crs, sites["lat"], sites["lon"], heights)
        tree = KDTree(places.xy)
        close = tree.sparse_distance_matrix(tree, _SHARED_POSITION_M)
        position = connected_components(close, directed=False)[1]
        first = np.unique(position, return_index=True)[1]
        return cls(places[first], pd.Series(position, pd.MultiIndex.from_frame(sites)), method)

    def positions(self, days: pd.DataFrame) -> Ints:
        """The position number of each row."""
        sites, site = sites_of(days)
        return np.asarray(self.site_of.reindex(pd.MultiIndex.from_frame(sites)), dtype=int)[site]

    def matrices(self, days: pd.DataFrame, names: Iterable[str], wanted: Ints) -> dict[str, Floats]:
        """Each variable as (wanted days, positions). Stations at one position are averaged."""
        inside = np.isin(day_numbers(days["date"]), wanted)
        return IndexedDays(days[inside], self).matrices(names, wanted)

    @cached_property
    def heights(self) -> Floats:
        return self.heights_at(self.places)

    def heights_at(self, places: Locations) -> Floats:
        """Elevation [km]. An unknown one is interpolated from the stations', or else is 0."""
        heights = places.elevation / 1000
        if not np.isfinite(self.places.elevation).any():
            return np.zeros(len(places))
        if (unknown := np.isnan(heights)).any():
            targets = Targets(self.places.xy, places.xy[unknown])
            heights[unknown] = self._terrain.predict(targets)[0]
        return heights

    @cached_property
    def _terrain(self) -> KrigingFit:
        return fit_kriging(self.places.xy, self.places.elevation[None] / 1000, VARIOGRAMS[:1])

    def finish_fitting(self) -> None:
        """Free the memory that fitting has kept, after fitting the terrain, which needs it too."""
        if len(self.places) > DENSE_SITES:
            self.heights_at(replace(self.places[:1], elevation=np.array([np.nan])))
        forget_inverses()

    def drift(self, heights: Floats) -> Floats:
        """A fitted slope is trusted only a little beyond the stations' own heights."""
        if not len(self.places):
            return heights
        low, high = self.heights.min() - _DRIFT_BEYOND_KM, self.heights.max() + _DRIFT_BEYOND_KM
        return np.clip(heights, low, high)

    def krige(self, name: str, values: Floats, likely: Bools | None = None) -> "Surfaces":
        """Fit one variable's fields, given as (fields, positions).

        Those that are not ``likely`` to be read are fitted only if one of them is.
        """
        if likely is not None and not likely.all():
            some = self.krige(name, values[likely])
            fitted = some.fields, some.lapse, some.wet
            return _PartlyFitted(self, name, np.isfinite(values), *fitted, likely, values[~likely])
        lapse, xy = variable(name).lapse, self.places.xy
        variograms = _DENSE_VARIOGRAMS if len(xy) > DENSE_SITES else VARIOGRAMS
        if self.method == "ordinary" or lapse is None:
            fields, lapse = fit_kriging(xy, values, variograms, self.heights, _none(values)), 0.0
        else:
            levelled = values - lapse * self.heights
            fields = fit_kriging(xy, levelled, variograms, self.heights, self._tells_slope(values))
        wet = None
        if name == "rain_mm" and self.method == "drift":
            occurred = np.where(np.isnan(values), np.nan, values >= WET_FROM_MM)
            wet = fit_kriging(xy, occurred, variograms, self.heights, _none(values))
        return Surfaces(self, name, fields.present, fields, lapse, wet)

    def _tells_slope(self, values: Floats) -> Bools:
        """Whether enough stations, at different enough heights, reported each field."""
        present = np.isfinite(values)
        count = present.sum(axis=1)
        mean = ratio(present @ self.heights, count)
        variance = ratio(present @ self.heights**2, count) - mean**2
        return np.asarray((count >= _DRIFT_SITES) & (variance >= _DRIFT_SPREAD_KM**2))


@dataclass(frozen=True, eq=False)
class IndexedDays:
    """A table of ``days``, with each row's day number and its position in a ``network``."""

    days: pd.DataFrame
    network: Network

    @cached_property
    def rows(self) -> tuple[Ints, Ints]:
        day, position = day_numbers(self.days["date"]), self.network.positions(self.days)
        return day.astype(np.int32), position.astype(np.int32)

    def matrices(self, names: Iterable[str], wanted: Ints) -> dict[str, Floats]:
        """As ``Network.matrices``."""
        (day, position), (distinct, which) = self.rows, np.unique(wanted, return_inverse=True)
        inside = np.flatnonzero(np.isin(day, distinct))
        size = (len(distinct), len(self.network.places))
        cell = np.searchsorted(distinct, day[inside]) * size[1] + position[inside]
        result = {}
        for name in names:
            values = self.days[name].to_numpy(dtype=float)[inside]
            known = np.isfinite(values)
            total = np.bincount(cell[known], values[known], minlength=size[0] * size[1])
            count = np.bincount(cell[known], minlength=size[0] * size[1])
            result[name] = ratio(total, count).reshape(size)[which]
        return result


def _none(values: Floats) -> Bools:
    return np.zeros(len(values), dtype=bool)


class PredictionPoints:
    """Locations at which surfaces are read. Keeps what every surface of a network shares.

    ``repeats`` says that many of them coincide, so that each distinct one is kriged just once.
    """

    def __init__(
        self,
        places: Locations,
        dtype: Any = np.float64,
        reach: float = REACH_M,
        *,
        repeats: bool = False,
    ) -> None:
        self.places, self.dtype, self.reach, self.repeats = places, dtype, reach, repeats
        self._by_network: WeakKeyDictionary[Network, tuple[Targets, Floats]] = WeakKeyDictionary()
        self._areas: WeakKeyDictionary[Network, Area] = WeakKeyDictionary()
        self._whole: Locations | None = None

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, rows: Any) -> "PredictionPoints":
        """In single precision, some of the locations share what is known of the whole's area."""
        some = PredictionPoints(self.places[rows], self.dtype, self.reach, repeats=self.repeats)
        if self.dtype == np.float32:
            some._areas, some._whole = self._areas, self._whole or self._distinct[0]
        return some

    def __reduce__(self) -> tuple[Any, ...]:
        """What it keeps is not sent to other processes."""
        make = partial(PredictionPoints, repeats=self.repeats)
        return make, (self.places, self.dtype, self.reach)

    def towards(self, network: Network) -> tuple[Targets, Floats]:
        """The distinct locations as kriging's targets, and their heights [km]."""
        if network not in self._by_network:
            places, sites = self._distinct[0], network.places.xy
            if network not in self._areas:
                self._areas[network] = Area(sites, (self._whole or places).xy, self.dtype)
            heights, area = network.heights_at(places), self._areas[network]
            targets = Targets(sites, places.xy, network.drift(heights), self.dtype, area)
            self._by_network[network] = targets, heights.astype(self.dtype)
        return self._by_network[network]

    def spread(self, values: Any) -> Any:
        """From a column for each distinct location to one for each location."""
        return values if (which := self._distinct[1]) is None else values.take(which, axis=-1)

    def reached(self, network: Network, present: Bools, reach: float = REACH_M) -> Bools:
        """As (fields, locations): whether a site that is ``present`` lies within reach [m]."""
        reached = self.towards(network)[0].reached(present, reach)
        reached = reached if reached.shape[1] == 1 else self.spread(reached)
        return np.broadcast_to(reached, (len(present), len(self)))

    @cached_property
    def _distinct(self) -> tuple[Locations, Ints | None]:
        if not self.repeats:
            return self.places, None
        which = group_numbers(*self.places.xy.T, self.places.elevation)
        return self.places[np.unique(which, return_index=True)[1]], which


@dataclass(frozen=True)
class Surfaces:
    """One variable's fitted fields, and the sites that are ``present`` in each."""

    network: Network
    name: str
    present: Bools
    fields: KrigingFit
    lapse: float
    wet: KrigingFit | None

    def at(self, points: PredictionPoints, which: Any = slice(None)) -> Floats:
        """Values of shape (fields, locations); NaN beyond the reach of every reporting site."""
        return self._within_reach(self._kriged(points, which), points, which)

    def _kriged(self, points: PredictionPoints, which: Any) -> Floats:
        """At the distinct locations, however far they are from the sites."""
        targets, heights = points.towards(self.network)
        values = self.fields.predict(targets, which)
        if self.lapse:
            values += self.lapse * heights
        if self.wet is not None:
            wet = self.wet.predict(targets, which) >= 0.5
            np.maximum(values, WET_DAY_MM, out=values)
            values *= wet
        return values.clip(*self._limits, out=values)

    def count_known(self, points: PredictionPoints, which: Any) -> Ints:
        """For each location, how many of some fields have a value there. None is kriged."""
        return self._times_reached(points, self.present[which])

    def coverage(self, points: PredictionPoints) -> Ints:
        """For each location, how many of the distinct sets of reporting sites reach it."""
        return self._times_reached(points, self._reporting)

    def _times_reached(self, points: PredictionPoints, present: Bools) -> Ints:
        count = points.towards(self.network)[0].reached(present, points.reach).sum(axis=0)
        return np.broadcast_to(count if len(count) == 1 else points.spread(count), len(points))

    @cached_property
    def _limits(self) -> tuple[float, float]:
        return variable(self.name).low, variable(self.name).high

    @cached_property
    def _reporting(self) -> Bools:
        return distinct_rows(self.present)[0]

    def _within_reach(
        self, values: Floats, points: PredictionPoints, which: Any = slice(None)
    ) -> Floats:
        """From the distinct locations to all, with NaN where no reporting site is near."""
        reached = points.towards(self.network)[0].reached(self.present[which], points.reach)
        if not reached.all():
            np.copyto(values, np.nan, where=~reached)
        return np.asarray(points.spread(values))

    def variance(self, points: PredictionPoints) -> Floats:
        """Kriging variance of shape (fields, locations); for rain, that of the amount."""
        targets = points.towards(self.network)[0]
        each = [self.fields.variance(targets, field) for field in range(len(self.present))]
        return self._within_reach(np.array(each), points)


@dataclass(frozen=True)
class _PartlyFitted(Surfaces):
    """Only the ``likely`` fields are fitted. The values of the rest are ``put_off`` until read."""

    likely: Bools
    put_off: Floats

    def _kriged(self, points: PredictionPoints, which: Any) -> Floats:
        soon, row = self.likely[which], self._row_in_its_part[which]
        if soon.all():
            return super()._kriged(points, row)
        values = np.empty((len(row), len(points.towards(self.network)[0])), points.dtype)
        values[soon] = super()._kriged(points, row[soon])
        values[~soon] = self._rest._kriged(points, row[~soon])
        return values

    @cached_property
    def _row_in_its_part(self) -> Ints:
        return np.where(self.likely, self.likely.cumsum(), (~self.likely).cumsum()) - 1

    @cached_property
    def _rest(self) -> Surfaces:
        return self.network.krige(self.name, self.put_off)


def refuse_too_many(tables: Iterable[pd.DataFrame], whose: str) -> None:
    """Kriging's memory grows as the square of the sites."""
    sites = len({p for table in tables for p in pd.unique(table["lat"] + 1j * table["lon"])})
    if sites > MOST_SITES:
        raise InputError(
            f"{whose} {sites:,} positions near the region; the limit is {MOST_SITES:,}. Thin "
            "them, or split the region."
        )
