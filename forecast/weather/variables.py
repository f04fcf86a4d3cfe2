"""The weather vocabulary, and what is physically possible for each variable."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Variable:
    """``lapse`` is the usual change per km of height, or None if height is no guide."""

    label: str
    unit: str
    low: float
    high: float
    lapse: float | None


VARIABLES = {
    "tmean_c": Variable("mean temperature", "°C", -70, 55, -6.0),
    "tmin_c": Variable("minimum temperature", "°C", -70, 55, -5.0),
    "tmax_c": Variable("maximum temperature", "°C", -70, 58, -6.5),
    "rh_pct": Variable("humidity", "%", 0, 100, 0.0),
    "dew_point_c": Variable("dew point", "°C", -70, 36, -4.0),
    "rain_mm": Variable("rain", "mm", 0, 900, None),
    "humid_hours": Variable("hours at 90% humidity or more", "h", 0, 25, 0.0),
    "rust_hours": Variable("hours that favour yellow rust", "h", 0, 25, 0.0),
}

MEASURED = ("tmean_c", "tmin_c", "tmax_c", "rh_pct", "dew_point_c", "rain_mm")
"""What stations report. The other variables are daily counts made from hours."""

HUMIDITY_EXTREMES = ("rh_min_pct", "rh_max_pct")
"""What some stations report in place of the mean."""

SITE = ["station", "lat", "lon"]
"""The columns that identify a site. A station that moves is two sites."""

WET_DAY_MM = 0.2
"""The least rain that makes a rainy day: one tip of a usual gauge."""

RAIN_CODES = (99.0, 99.9, 99.99, 888.0, 888.8)
"""Amounts that a gauge could measure, but that far more often stand for a missing one."""
