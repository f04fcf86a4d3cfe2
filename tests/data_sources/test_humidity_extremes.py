"""Stations that give each day's lowest and highest humidity, and no mean."""

import tomllib

import numpy as np
import pandas as pd
import pytest

from data_sources.weather.files import WeatherFiles, WeatherLayout, read_observations
from forecast.weather.variables import humidity_from_extremes
from tests.support.manual import blocks, page


def test_extremes_fill_only_a_missing_mean_and_only_if_possible(tmp_path):
    (tmp_path / "w.csv").write_text(
        "date,lat,lon,rh_pct,rh_min_pct,rh_max_pct\n"
        "2024-05-01,39,-98,71,60,100\n"
        "2024-05-02,39,-98,,60,100\n"
        "2024-05-03,39,-98,,100,60\n"
        "2024-05-04,39,-98,,60,255\n"
        "2024-05-05,39,-98,,-999,100\n"
    )

    found = read_observations(tmp_path / "w.csv", "UTC", WeatherLayout())["rh_pct"]

    estimate = 60 + 40 * (0.27 + 0.45 * 0.8)
    assert found.tolist() == pytest.approx([71, estimate, *[np.nan] * 3], nan_ok=True)


def brazil(real_data):
    files = (real_data / f"rio-grande-do-sul/hourly-{year}.csv.xz" for year in (2022, 2024))
    hours = pd.concat(map(pd.read_csv, files))
    return hours.assign(date=(pd.to_datetime(hours["time_utc"]) - pd.Timedelta("4h")).dt.floor("D"))


def munich(real_data):
    entries = tomllib.loads(blocks(page("data"), "toml")[0][1])["stations"]
    given = next(entry for entry in entries if entry["name"] == "DWD hourly")
    entry = WeatherFiles.model_validate(given, context={"folder": real_data / "weather-files"})
    return read_observations(entry.path, "Europe/Berlin", entry.weather_layout)


@pytest.mark.parametrize("hours", [brazil, munich])
def test_humid_days_are_not_understated_where_the_weights_were_not_fitted(real_data, hours):
    days = hours(real_data).groupby(["station", "date"])["rh_pct"]
    days = days.agg(["min", "max", "mean", "count"]).query("count >= 24")

    error = humidity_from_extremes(days["min"], days["max"]) - days["mean"]

    humid, midpoint = days["mean"] > 80, (days["min"] + days["max"]) / 2
    assert np.sqrt((error**2).mean()) < 3.5
    assert abs(error[humid].mean()) < 1
    assert (midpoint - days["mean"])[humid].mean() < -2
