"""Humidity and dew point from each other, and daily means from the extremes.

Allen et al. (1998), FAO Irrigation and Drainage Paper 56, equations 9 to 11 and 14.
"""

import numpy as np
import pandas as pd

from forecast.arrays import Floats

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
    """A day's mean [%]. The more humid the day, the longer it stays near its highest.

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
