"""Units that weather tables come in, and checks for those that were not declared."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from forecast.errors import InputError

_TEMPERATURE = {"degC": (0, 1.0), "degF": (-32, 5 / 9), "K": (-273.15, 1.0), "0.1degC": (0, 0.1)}

UNITS: dict[str, Mapping[str, tuple[float, float]]] = {
    "tmean_c": _TEMPERATURE,
    "tmin_c": _TEMPERATURE,
    "tmax_c": _TEMPERATURE,
    "dew_point_c": _TEMPERATURE,
    "rh_pct": {"%": (0, 1.0), "fraction": (0, 100.0)},
    "rain_mm": {"mm": (0, 1.0), "cm": (0, 10.0), "in": (0, 25.4), "0.1mm": (0, 0.1)},
    "elevation_m": {"m": (0, 1.0), "ft": (0, 0.3048)},
}
"""For each column and unit: what to add, then what to multiply by."""

MISSING_CODES = (-9999, -999.9, -999, -99.9, -99, 999.9, 9999, 9999.9)
_HOTTEST_MEDIAN = {"tmean_c": 42, "tmin_c": 36, "tmax_c": 49, "dew_point_c": 31}


def convert(values: pd.Series, name: str, unit: str | None) -> pd.Series:
    """To the vocabulary's unit. The usual codes for a missing value become missing first."""
    offset, factor = UNITS[name][unit] if unit else (0, 1.0)
    return (values.mask(values.isin(MISSING_CODES)) + offset) * factor


def refuse_wrong_units(path: Path, table: pd.DataFrame) -> None:
    """Stop where most of a column is impossible in its unit. Stray values are quality control's."""
    for name, hottest in _HOTTEST_MEDIAN.items():
        if (median := table[name].dropna().median()) > hottest:
            unit = "K" if median > 200 else "degF"
            raise InputError(
                f"{path}: {name} has a median of {median:g}, too hot for °C. Set "
                f'units = {{ {name} = "{unit}" }} or another unit, or list a code under missing.'
            )
    humidity = table["rh_pct"]
    if (humidity > 0).any() and humidity[humidity > 0].median() <= 1:
        raise InputError(
            f'{path}: rh_pct lies between 0 and 1. Set units = {{ rh_pct = "fraction" }}.'
        )
