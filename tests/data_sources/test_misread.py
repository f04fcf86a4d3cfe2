"""Tables that read without an error, and mean something else."""

import numpy as np
import pandas as pd
import pytest

from data_sources.weather.files import WeatherLayout, read_forecasts, read_observations
from forecast.errors import InputError
from forecast.weather.quality import daily_series
from forecast.weather.variables import too_hot
from tests.support.region import forecasts, stations

RANDOM = np.random.default_rng(0)
RAIN_MM = RANDOM.exponential(8, 90) * (RANDOM.random(90) < 0.35)


@pytest.fixture
def read(tmp_path):
    def written(table, reader=read_observations, **layout):
        table.to_csv(tmp_path / "w.csv", index=False)
        return reader(tmp_path / "w.csv", "UTC", WeatherLayout(**layout))

    return written


def kansas(**weather):
    """January to March."""
    days = pd.date_range("2024-01-01", periods=90)
    return pd.DataFrame({"date": days, "lat": 39, "lon": -98} | weather)


@pytest.mark.parametrize(
    ("weather", "message"),
    [
        ({"tmean_c": np.linspace(25, 48, 90)}, 'tmean_c = "degF"'),  # its median could be in °C
        ({"tmin_c": np.linspace(262, 275, 90)}, 'tmin_c = "K"'),
        ({"tmax_c": np.linspace(30, 160, 90).round()}, 'tmax_c = "0.1degC"'),
        ({"rh_pct": np.linspace(0.4, 1, 90)}, 'rh_pct = "fraction"'),
        ({"rain_mm": (RAIN_MM / 25.4).round(2)}, 'rain_mm = "in"'),
        ({"rain_mm": (RAIN_MM * 10).round()}, 'rain_mm = "0.1mm"'),
        ({"rain_mm": RAIN_MM.cumsum().round(1)}, "running total"),
        ({"rh_min_pct": 0.4, "rh_max_pct": 0.9}, 'rh_min_pct = "fraction"'),
        ({"rh_max_pct": 90}, "no column 'rh_min_pct'"),
        ({"Gust (m/s)": 3}, r"none of the columns .* It has 'Gust \(m/s\)'"),
    ],
)
def test_an_undeclared_unit_is_refused_with_the_entry_that_it_needs(read, weather, message):
    with pytest.raises(InputError, match=message):
        read(kansas(**weather))


@pytest.mark.parametrize("step", [0.01, 0.1, 0.254, 1])
def test_millimetres_pass_at_any_gauges_resolution(read, step):
    rain = ((RAIN_MM / step).round() * step).round(2)

    assert read(kansas(rain_mm=rain))["rain_mm"].tolist() == rain.tolist()


def test_declared_millimetres_are_believed(read):
    drizzle = (RAIN_MM / 25.4).round(2)

    assert read(kansas(rain_mm=drizzle), units={"rain_mm": "mm"})["rain_mm"].sum() == drizzle.sum()


def test_real_weather_is_never_too_hot_in_celsius_and_always_in_fahrenheit(real_data):
    given = pd.read_csv(real_data / "phenology/daily-weather.csv.gz")
    low, high = given["TemperatureMin [C]"], given["TemperatureMax [C]"]
    celsius = pd.DataFrame({"tmin_c": low, "tmax_c": high, "tmean_c": (low + high) / 2})
    place = {"lat": given["lat"], "date": pd.to_datetime(given[["Year", "Month", "Day"]])}

    def hot(values):
        return too_hot(values.assign(dew_point_c=np.nan, **place))[list(celsius)]

    assert not hot(celsius + 10).any(axis=None)
    assert hot(celsius * 1.8 + 32).groupby(given["location"]).mean().min(axis=None) > 0.4


def test_one_station_in_fahrenheit_and_a_rain_code_are_dropped_without_any_neighbour(read):
    table = stations().query("'2024-06-01' <= date <= '2024-08-31'").reset_index(drop=True)
    odd = table["station"] == "SYN01"
    table.loc[odd, ["tmean_c", "tmin_c", "tmax_c"]] = 45.0, 41.0, 54.0
    table.loc[0, "rain_mm"] = 99.9

    days = daily_series([read(table)]).query("station == 'SYN01'")

    assert days[["tmean_c", "tmin_c", "tmax_c"]].isna().all(axis=None)
    assert days["rain_mm"].isna().tolist() == [True] + [False] * (odd.sum() - 1)


def test_hours_under_an_unknown_name_never_pass_for_days(read):
    time = pd.date_range("2024-09-01", periods=48, freq="h")
    hours = {"date": time.date, "Hora": time.hour, "lat": -28, "lon": -52, "rh_pct": 50 + time.hour}

    with pytest.raises(InputError, match=r"about 24 different readings.*time = "):
        read(pd.DataFrame(hours))


def test_members_under_an_unknown_name_never_pass_for_one(read):
    with pytest.raises(InputError, match=r"about 6 different readings.*member = "):
        read(forecasts("2024-09-20").rename(columns={"member": "ens"}), read_forecasts)


def test_a_download_that_repeats_the_last_is_no_mistake(read):
    table = kansas(tmean_c=np.linspace(-5, 9, 90))

    assert len(daily_series([read(pd.concat([table] * 3))])) == 90
