"""The units that a table may state, and its quantities in ours."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from data_sources.tables.table import Table
from forecast.weather.variables import HUMIDITY_EXTREMES


class Unit(NamedTuple):
    """What to add, what then to multiply by, and how tables spell it."""

    offset: float
    factor: float
    spelt: str


_DEGREES, _TENTHS = r"(?:[°º]|deg(?:rees?)?)?[ _]?", r"(?:0[.,]1|1/10|tenths of)[ _]?"
_TEMPERATURE = {
    "0.1degC": Unit(0, 0.1, f"{_TENTHS}{_DEGREES}c"),
    "degC": Unit(0, 1, f"{_DEGREES}c(?:elsius)?|℃"),
    "degF": Unit(-32, 5 / 9, f"{_DEGREES}f(?:ahrenheit)?|℉"),
    "K": Unit(-273.15, 1, "k(?:elvin)?"),
}
_HUMIDITY = {"%": Unit(0, 1, "%"), "fraction": Unit(0, 100, "fraction")}
UNITS: dict[str, Mapping[str, Unit]] = {
    **dict.fromkeys(["tmean_c", "tmin_c", "tmax_c", "dew_point_c"], _TEMPERATURE),
    **dict.fromkeys(["rh_pct", *HUMIDITY_EXTREMES], _HUMIDITY),
    "rain_mm": {
        "0.1mm": Unit(0, 0.1, f"{_TENTHS}mm"),
        "mm": Unit(0, 1, "mm"),
        "cm": Unit(0, 10, "cm"),
        "in": Unit(0, 25.4, 'in(?:ch|ches)?|"'),
    },
    "elevation_m": {"m": Unit(0, 1, "m"), "ft": Unit(0, 0.3048, "ft|feet")},
}
"""A spelling that ends in another comes first."""

MISSING_CODES = (-9999, -999.9, -999, -99.9, -99, 999.9, 9999, 9999.9)


def without_codes(values: pd.Series) -> pd.Series:
    return values.mask(values.isin(MISSING_CODES))


def read_quantity(table: Table, name: str, declared: str | None) -> pd.Series:
    """A column in the vocabulary's unit."""
    unit = UNITS[name].get(declared or stated_unit(table, name) or "", Unit(0, 1, "°"))
    values = table.numbers(name, re.compile(rf"(?<=\d)\s*(?:{unit.spelt}|°)$", re.IGNORECASE))
    return (without_codes(values) + unit.offset) * unit.factor


def stated_unit(table: Table, name: str) -> str | None:
    """From the first number, else a row of units, else the header: 68 °F, (in) or rain_in."""
    numbers = (text for text in table.distinct(name) if re.match(r"[-−+]?\d", text))
    for text in (next(numbers, ""), *reversed(table.heading(name))):
        for key, unit in UNITS[name].items():
            if re.search(rf"(?:^|[\d\s_(\[,])(?:{unit.spelt})[)\]]?$", text, re.IGNORECASE):
                return key
    return None
