"""Providers' own files, read natively or by the entries that the manual prints."""

import tomllib

import pandas as pd
import pytest

from data_sources.weather.files import WeatherFiles, find_files, read_observations
from tests.support.manual import blocks, editions

FIRST_ROWS = {
    "NOAA GSOD": (
        "2018-01-01",
        {"lat": 39.8328, "elevation_m": 1650.2, "tmean_c": -11.333, "tmax_c": -2.222},
    ),
    "DWD daily": (
        "1953-01-01",
        {"lat": 49.3765, "elevation_m": 553, "tmean_c": -2.9, "rh_pct": 95},
    ),
    "DWD hourly": ("2021-09-23 00:00Z", {"lat": 48.3477, "tmean_c": 3.9, "rh_pct": 97}),
    "Campbell logger": ("2019-05-26 12:00Z", {"lon": -25.16, "tmean_c": -2.071, "rh_pct": 51.03}),
    "nasa_power_daily.csv": (
        "1983-01-01",
        {"lat": -89.5, "elevation_m": 2885.03, "tmin_c": -25.37},
    ),
    "nasa_power_daily.json": ("2025-01-01", {"lat": -12.6, "lon": -56.1, "rain_mm": 4.18}),
    "open-meteo-*": (
        "2019-12-31 15:00Z",
        {"lat": 52.548, "tmean_c": 5.7, "rh_pct": 82, "rain_mm": 0},
    ),
}


@pytest.mark.parametrize("name", FIRST_ROWS)
@pytest.mark.parametrize("manual", editions("data"))
def test_a_providers_file_gives_the_values_written_in_it(manual, real_data, name):
    entries = tomllib.loads(blocks(manual, "toml")[0][1])["stations"]
    given = next((entry for entry in entries if entry["name"] == name), {"path": name})
    entry = WeatherFiles.model_validate(given, context={"folder": real_data / "weather-files"})
    (path,), (stamp, expected) = find_files(entry.path), FIRST_ROWS[name]

    table = read_observations(path, "Europe/Berlin", entry.weather_layout)

    first = table.iloc[0]
    assert first["time" if "Z" in stamp else "date"] == pd.Timestamp(stamp)
    assert first[list(expected)].to_dict() == pytest.approx(expected, abs=1e-3)
    assert table[["tmean_c", "tmin_c", "tmax_c", "dew_point_c"]].abs().max(axis=None) < 60
    assert not (table["rain_mm"] > 200).any()
