"""An invented region with weather, forecasts and surveys. It shows the plumbing, never skill."""

from dataclasses import dataclass
from datetime import date

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.signal import lfilter
from scipy.special import expit

from forecast.arrays import Floats, Ints

WEST, SOUTH, EAST, NORTH = -20.35, -35.25, -19.65, -34.75  # open sea, so no real place is meant
_NAMES = (
    "Alder Vale", "Birch Hill", "Cedar Plain", "Elm Ford", "Fern Ridge", "Hazel Down",
    "Larch Moor", "Maple Flat", "Oak Rise", "Rowan Lea", "Thorn Heath", "Willow Bend",
)  # fmt: skip
_FORECAST_DAYS, _MEMBERS = 16, 6
_VARIETIES = ("S", "MS", "MR")


def elevation(lat: Floats, lon: Floats) -> Floats:
    """Hills that rise to the east [m]."""
    return np.asarray(
        430 + 420 * np.tanh(2.2 * (lon + 20)) + 60 * np.sin(17 * lat) * np.cos(13 * lon)
    )


def districts() -> gpd.GeoDataFrame:
    random = np.random.default_rng(1)
    turn = np.linspace(0, 2 * np.pi, 240, endpoint=False)
    reach = 0.9 + 0.05 * np.sin(3 * turn + 1) + 0.035 * np.sin(7 * turn) + 0.012 * np.sin(19 * turn)
    coast = shapely.Polygon(
        np.c_[-20 + 0.35 * reach * np.cos(turn), -35 + 0.25 * reach * np.sin(turn)]
    )
    x, y = np.meshgrid(np.linspace(-20.2, -19.8, 4), np.linspace(-34.87, -35.13, 3))
    seats = shapely.multipoints(np.c_[x.ravel(), y.ravel()] + random.normal(0, 0.02, (12, 2)))
    cells = shapely.get_parts(shapely.voronoi_polygons(seats, extend_to=coast, ordered=True))
    table = {"name": _NAMES, "wheat_ha": random.integers(12, 60, len(_NAMES)) * 100}
    return gpd.GeoDataFrame(table, geometry=shapely.intersection(cells, coast), crs=4326)


@dataclass(frozen=True)
class World:
    """Three drivers a day (warmth, wetness, and wetness from west to east) make all the weather."""

    days: pd.DatetimeIndex
    drivers: Floats

    @classmethod
    def make(cls, first_year: int, last_year: int) -> "World":
        days = pd.date_range(date(first_year, 1, 1), date(last_year, 12, 31))
        years = range(first_year, last_year + 1)
        shocks = [
            np.random.default_rng(year).normal(size=(3, (days.year == year).sum()))
            for year in years
        ]
        return cls(days, lfilter([0.6], [1, -0.8], np.concatenate(shocks, axis=1)))

    def _weather(self, rows: Ints, drivers: Floats, lat: float, lon: float) -> pd.DataFrame:
        days, height = self.days[rows], float(elevation(np.array(lat), np.array(lon)))
        wetness = drivers[1] + (1.6 + 1.2 * drivers[2]) * (lon + 20)
        tmean = (
            19.5 + 5.5 * np.cos((days.day_of_year - 15) / 58.1) + 2.5 * drivers[0] - 0.004 * height
        )
        swing = 5 - 2 * np.tanh(wetness)
        weather = {
            "tmean_c": tmean,
            "tmin_c": tmean - swing,
            "tmax_c": tmean + swing,
            "rh_pct": 35 + 65 * expit(0.55 + 0.8 * wetness),
            "rain_mm": 14 * np.maximum(wetness - 0.4, 0),
        }
        place = {
            "date": days,
            "lat": round(lat, 4),
            "lon": round(lon, 4),
            "elevation_m": round(height),
        }
        return pd.DataFrame(place | {name: np.round(np.array(v), 1) for name, v in weather.items()})

    def stations(self, count: int = 14) -> pd.DataFrame:
        random, tables = np.random.default_rng(2), []
        for number in range(count):
            lat, lon = random.uniform(SOUTH - 0.1, NORTH + 0.1), WEST + 0.7 * number / (count - 1)
            local = self.drivers + random.normal(0, 0.12, self.drivers.shape)
            table = self._weather(np.arange(len(self.days)), local, lat, lon)
            table.insert(0, "station", f"SYN{number + 1:02d}")
            tables.append(table[random.random(len(table)) > 0.02])
        return pd.concat(tables, ignore_index=True)

    def forecasts(self, issues: pd.DatetimeIndex) -> pd.DataFrame:
        """Members that stray further from the true weather with each day of lead."""
        random, lead = np.random.default_rng(3), np.arange(_FORECAST_DAYS)
        rows = (self.days.get_indexer(issues)[:, None] + lead).ravel()
        memory = np.tile(0.93**lead, len(issues))
        tables = []
        for member in range(_MEMBERS):
            noise = lfilter([0.6], [1, -0.8], random.normal(size=(3, len(rows))))
            drivers = memory * self.drivers[:, rows] + np.sqrt(1 - memory**2) * noise
            for lat, lon in [(-35.1, WEST), (-34.9, -20.0), (-35.1, EAST)]:
                table = self._weather(rows, drivers, lat, lon)
                tables.append(table.assign(issue_date=issues.repeat(len(lead)), member=member))
        return pd.concat(tables, ignore_index=True)

    def head_blight(
        self, lat: float, lon: float, flowering: pd.Timestamp, variety: str, noise: float = 0
    ) -> float:
        """An unsprayed field's index [%], with any ``noise`` added to its logit.

        It rises with humidity around flowering, a thick crop and a susceptible variety.
        """
        window = self.days.get_loc(flowering) + np.arange(-5, 6)
        humidity = self._weather(window, self.drivers[:, window], lat, lon)["rh_pct"].mean()
        pressure = -2.1 + 0.11 * (humidity - 75) - 0.5 * _VARIETIES.index(variety) + noise
        pressure += 0.9 * float(density(flowering.year, np.array(lat), np.array(lon)))
        return float(round(100 * expit(pressure), 1))

    def surveys(self, years: range, per_year: int = 24) -> pd.DataFrame:
        """The head blight of fields at random places, with random dates and varieties."""
        random, rows = np.random.default_rng(4), []
        for year in np.repeat(years, per_year):
            lat, lon = random.uniform(-35.18, -34.82), random.uniform(-20.28, -19.72)
            flowering = pd.Timestamp(year, 9, 22) + pd.Timedelta(days=int(random.integers(-14, 15)))
            variety = _VARIETIES[random.integers(len(_VARIETIES))]
            index = self.head_blight(lat, lon, flowering, variety, noise=random.normal(0, 0.6))
            rows.append((round(lat, 4), round(lon, 4), flowering, variety, index))
        return pd.DataFrame(rows, columns=["lat", "lon", "flowering", "resistance", "fhb_index"])


SCENE_BANDS = ("blue", "green", "red", "red_edge", "red_edge_2", "red_edge_3", "nir")
_SOIL = np.array([0.06, 0.09, 0.12, 0.14, 0.16, 0.17, 0.18])
_LEAF = np.array([0.025, 0.055, 0.025, 0.09, 0.33, 0.44, 0.47])


def _patches(seed: list[int], lat: Floats, lon: Floats, size: float) -> Floats:
    """A smooth pattern from −1 to 1, with patches of about ``size`` degrees."""
    waves = np.random.default_rng(seed).normal(size=(8, 3))
    total = sum(np.sin((a * lat + b * lon) / size + 9 * c) for a, b, c in waves)
    return np.asarray(np.tanh(total / 2.5))


def density(year: int, lat: Floats, lon: Floats) -> Floats:
    """How thick the crop is, from −1 to 1. A thick one stays wet for longer."""
    return _patches([year, 0], lat, lon, 0.07)


def reflectance(year: int, days_since_sowing: int, lat: Floats, lon: Floats) -> Floats:
    """``SCENE_BANDS`` along the first axis; NaN under cloud."""
    age = days_since_sowing - 8 * _patches([year, 1], lat, lon, 0.15)
    cover = expit((age - 32) / 6) * (0.78 + 0.18 * density(year, lat, lon))
    values = _SOIL[:, None, None] + np.multiply.outer(_LEAF - _SOIL, cover)
    cloud = _patches([year, 2, days_since_sowing], lat, lon, 0.12) > 0.45
    return np.where(cloud, np.nan, values)
