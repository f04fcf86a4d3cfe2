"""How hot it can be at a latitude and date. Fahrenheit in a cool season is hotter than that."""

from functools import cache

import numpy as np
import pandas as pd

from forecast.arrays import Floats, day_numbers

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
