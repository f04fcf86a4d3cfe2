"""The weather's variables: their units, what is physically possible, and how one gives another.

Humidity follows Allen et al. (1998), FAO Irrigation and Drainage Paper 56, equations 9 to 14.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, reduce

import numpy as np
import pandas as pd

from forecast.arrays import Bools, Floats, Ints, day_numbers


@dataclass(frozen=True)
class Variable:
    """``lapse`` is the usual change per km of height, or None if height is no guide."""

    label: str
    unit: str
    low: float
    high: float
    lapse: float | None


VARIABLES = {
    "tmean_c": Variable("mean temperature", "degC", -70, 55, -6.0),
    "tmin_c": Variable("minimum temperature", "degC", -70, 55, -5.0),
    "tmax_c": Variable("maximum temperature", "degC", -70, 58, -6.5),
    "rh_pct": Variable("humidity", "%", 0, 100, 0.0),
    "dew_point_c": Variable("dew point", "degC", -70, 36, -4.0),
    "rain_mm": Variable("rain", "mm", 0, 900, None),
    "wind_ms": Variable("wind speed", "m s-1", 0, 75, None),
    "wet_minutes": Variable("leaf wetness", "min", 0, 360, None),
}
"""What stations report. Wind is at 10 m, and wetness is the minutes since the last reading."""

OPTIONAL = ("wind_ms", "wet_minutes")
"""Only some sources have these, so a table may lack their columns."""

MAIN = ("tmean_c", "rh_pct", "rain_mm")
"""What every region needs each day. The bulletin shows them, and they are scored."""

MEASURED = tuple(name for name in VARIABLES if name not in OPTIONAL)
DAILY = (*MEASURED, "wind_ms")
"""What a day has, beside the values that hourly rules make. Wetness becomes ``wet_hours``."""

LONGEST_RUN_HOURS = 72

_BY_ENDING = {
    "_hours": Variable("", "h", 0, 25, 0.0),
    "_run_h": Variable("", "h", 0, LONGEST_RUN_HOURS, 0.0),
    "_points": Variable("", "1", 0, 1000, 0.0),
    "_c": Variable("", "degC", -70, 58, -5.0),
    "_pct": VARIABLES["rh_pct"],
    "_ms": VARIABLES["wind_ms"],
}
UNIT_ENDINGS = tuple(_BY_ENDING)

Weather = dict[str, Floats]
"""Each variable as (days, locations)."""

HUMIDITY_EXTREMES = ("rh_min_pct", "rh_max_pct")
"""What some stations report in place of the mean."""

SITE = ["station", "lat", "lon"]
"""The columns that identify a site. A station that moves is two sites."""

WET_DAY_MM = 0.2
"""The least rain that makes a rainy day: one tip of a usual gauge."""

WET_FROM_MM = WET_DAY_MM - 1e-6
"""What to compare rain with, so that one tip still counts after rounding."""

RAIN_CODES = (99.0, 99.9, 99.99, 888.0, 888.8)
"""Amounts that a gauge could measure, but that far more often stand for a missing one."""


def variable(name: str) -> Variable:
    """A measured variable or one that an hourly rule makes, by its column's name."""
    if name in VARIABLES:
        return VARIABLES[name]
    ending = next(ending for ending in UNIT_ENDINGS if name.endswith(ending))
    return replace(_BY_ENDING[ending], label=name.replace("_", " "))


def variables_in(table: pd.DataFrame) -> list[str]:
    """The columns of a table that hold weather."""
    return [name for name in table if name in VARIABLES or name.endswith(UNIT_ENDINGS)]


def reported_in(table: pd.DataFrame) -> list[str]:
    """The measured variables, and those of the optional ones that a table has."""
    return [*MEASURED, *(name for name in OPTIONAL if name in table)]


def sites_of(table: pd.DataFrame, by: Sequence[str] = SITE) -> tuple[pd.DataFrame, Ints]:
    """A ``table``'s distinct sites in order, told apart ``by`` some columns, and each row's number.

    A site's rows mostly stand together, and each such run is looked up once.
    """
    starts = np.arange(len(table)) == 0
    for name in by:
        column = table[name].array
        starts[1:] |= np.asarray(column[1:] != column[:-1])
    first_rows = np.flatnonzero(starts)
    runs = {name: table[name].values.take(first_rows) for name in by}
    site = np.zeros(len(first_rows), dtype=int)
    for column in runs.values():
        codes, distinct = pd.factorize(column, sort=True, use_na_sentinel=False)
        _, first, site = np.unique(
            site * len(distinct) + codes, return_index=True, return_inverse=True
        )
    sites = pd.DataFrame({name: column.take(first) for name, column in runs.items()})
    return sites, np.repeat(site, np.diff(first_rows, append=len(table)))


def wind_at_10_m(speed: Floats, height_m: float) -> Floats:
    """From the ``speed`` at ``height_m`` over grass, by FAO Paper 56, equation 47."""
    return np.asarray(speed * np.log(67.8 * 10 - 5.42) / np.log(67.8 * height_m - 5.42))


_A, _B = 17.27, 237.3


def saturation_vapour_pressure(temperature: Floats) -> Floats:
    """Over water [kPa], at an air temperature [°C]."""
    return 0.6108 * np.exp(_A * temperature / (temperature + _B))


def humidity_from_dew_point(temperature: Floats, dew_point: Floats) -> Floats:
    """Relative humidity [%], at most 100."""
    share = saturation_vapour_pressure(dew_point) / saturation_vapour_pressure(temperature)
    return np.minimum(100 * share, 100)


def dew_point_from_humidity(temperature: Floats, humidity: Floats) -> Floats:
    """Dew point [°C]; missing for air with no moisture at all."""
    exponent = np.log(np.where(humidity > 0, humidity, np.nan) / 100)
    exponent = exponent + _A * temperature / (temperature + _B)
    return np.asarray(_B * exponent / (_A - exponent))


def humidity_from_extremes(lowest: Floats, highest: Floats) -> Floats:
    """A day's mean [%] from its ``lowest`` and ``highest``. A humid day stays longer near its
    highest.

    The weights are our own, fitted to INMET's hours of 2020 in Rio Grande do Sul.
    """
    possible = (lowest >= 0) & (lowest <= highest) & (highest <= 105)
    weight = 0.27 + 0.45 * (lowest + highest) / 200
    return np.where(possible, lowest + weight * (highest - lowest), np.nan)


def fill_derived(table: pd.DataFrame) -> pd.DataFrame:
    """Fill gaps in mean temperature, humidity and dew point. Measured values are never replaced."""
    temperature = table["tmean_c"].fillna((table["tmin_c"] + table["tmax_c"]) / 2)
    humidity, dew_point = table["rh_pct"], table["dew_point_c"]
    return table.assign(
        tmean_c=temperature,
        rh_pct=humidity.where(humidity.notna(), humidity_from_dew_point(temperature, dew_point)),
        dew_point_c=dew_point.where(
            dew_point.notna(), dew_point_from_humidity(temperature, humidity)
        ),
    )


# This limit is our own. It lies at least 7 °C above each of 155,000 days at 16 wheat sites and in
# Rio Grande do Sul.
_BASE_C, _C_PER_MJ = 18.0, 0.75
_LAG_DAYS = 40  # land and sea stay warm after the sun has weakened
_ABOVE_THE_MEAN = {"tmean_c": 0, "tmin_c": -2, "tmax_c": 10, "dew_point_c": -3}


def extraterrestrial_radiation(lat: Floats, day_of_year: Floats) -> Floats:
    """A day's sunshine above the atmosphere [MJ/m²].

    Allen et al. (1998), FAO Irrigation and Drainage Paper 56, equations 21 to 25.
    """
    turn, latitude = 2 * np.pi * day_of_year / 365, np.radians(lat)
    declination = 0.409 * np.sin(turn - 1.39)
    sunset = np.arccos(np.clip(-np.tan(latitude) * np.tan(declination), -1, 1))
    height = sunset * np.sin(latitude) * np.sin(declination)
    height += np.cos(latitude) * np.cos(declination) * np.sin(sunset)
    return np.asarray(24 * 60 / np.pi * 0.082 * (1 + 0.033 * np.cos(turn)) * height)


@cache
def _hottest_means() -> Floats:
    """By whole degree from the south pole, and day of the year."""
    lat, day = np.ogrid[-90.0:91, 1.0:367]
    now, before = (extraterrestrial_radiation(lat, day - lag) for lag in (0, _LAG_DAYS))
    return _BASE_C + _C_PER_MJ * np.maximum(now, before)


def too_hot(table: pd.DataFrame) -> pd.DataFrame:
    """Which temperatures lie beyond any heat wave at their ``lat`` and ``date``.

    In a table with a ``time``, each reading may be the day's highest.
    """
    row, column = table["lat"].to_numpy().round() + 90, day_numbers(table["date"]) % 365.25
    mean = _hottest_means()[row.astype(int), column.astype(int)]
    hourly = "time" in table
    return pd.DataFrame(
        {
            name: table[name] > mean + (max(_ABOVE_THE_MEAN.values()) if hourly else above)
            for name, above in _ABOVE_THE_MEAN.items()
        }
    )


def complete(weather: Weather) -> Bools:
    """The days and places at which every variable of some ``weather`` is known."""
    return reduce(np.logical_and, map(np.isfinite, weather.values()))
