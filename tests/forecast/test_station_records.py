from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from pyproj import CRS

from forecast.diseases import HOURLY_RULES
from forecast.weather.daily import local_day
from forecast.weather.quality import check_stations
from forecast.weather.variables import (
    MEASURED,
    dew_point_from_humidity,
    humidity_from_dew_point,
    saturation_vapour_pressure,
)

MAP = CRS("+proj=laea +lat_0=-29 +lon_0=-53")


def checked(tables):
    days, dropped = check_stations(tables, MAP, HOURLY_RULES)
    return SimpleNamespace(days=days, dropped=dropped)


def table(**columns):
    fixed = {"station": "a", "lat": -29.0, "lon": -53.0, "known_at": pd.Timestamp("2030-01-01")}
    return pd.DataFrame(dict.fromkeys([*MEASURED, "elevation_m"], np.nan) | fixed | columns)


def hours(start="2024-09-01 01:00", count=24, step="h", zone="UTC", **columns):
    time = pd.Series(pd.date_range(start, periods=count, freq=step, tz=zone).tz_convert("UTC"))
    return table(time=time, date=local_day(time, zone), **columns)


def region():
    """Six neighbours that agree for 30 days, with rain every fifth."""
    random, day = np.random.default_rng(0), np.arange(30)
    stations = [
        table(
            station=name,
            lat=-29 + number / 10,
            date=pd.date_range("2024-09-01", periods=30),
            tmean_c=18 + 4 * np.sin(day) + random.normal(0, 0.3, 30),
            rh_pct=75 + 10 * np.cos(day) + random.normal(0, 1, 30),
            rain_mm=(day % 5 == 0) * random.uniform(15, 25, 30),
        )
        for number, name in enumerate("abcdef")
    ]
    return pd.concat(stations, ignore_index=True)


def test_vapour_pressure_matches_fao56_example_3():
    assert saturation_vapour_pressure(np.array([24.5, 15])) == pytest.approx(
        [3.075, 1.705], abs=5e-4
    )


def test_humidity_and_dew_point_follow_from_fao56_example_3():
    humidity = 100 * 1.705 / 3.075
    assert humidity_from_dew_point(np.array(24.5), np.array(15)) == pytest.approx(
        humidity, abs=0.02
    )
    assert dew_point_from_humidity(np.array(24.5), np.array(humidity)) == pytest.approx(
        15, abs=0.01
    )


def test_mean_temperature_and_humidity_are_derived_only_where_missing():
    days = table(
        date=pd.date_range("2024-09-01", periods=2),
        tmean_c=[np.nan, 20],
        tmin_c=19.0,
        tmax_c=30.0,
        rh_pct=[np.nan, 90],
        dew_point_c=15.0,
    )

    result = checked([days]).days

    assert result["tmean_c"].tolist() == [24.5, 20]
    assert result["rh_pct"].tolist() == pytest.approx([55.45, 90], abs=0.02)


def test_a_local_day_ends_with_its_midnight_reading():
    readings = hours(zone="America/Sao_Paulo", tmean_c=np.arange(24.0), rain_mm=[0] * 23 + [5.0])
    readings["rh_pct"] = np.linspace(76.5, 99.5, 24)

    (day,) = checked([readings]).days.itertuples()

    assert day.date == pd.Timestamp("2024-09-01")
    assert (day.tmean_c, day.tmin_c, day.tmax_c, day.rain_mm, day.humid_hours) == (
        11.5,
        0,
        23,
        5,
        10,
    )


def test_the_day_on_which_clocks_go_back_keeps_its_25_hours_of_rain():
    readings = hours("2024-10-27 01:00", 25, zone="Europe/Berlin", rain_mm=0.2)

    assert checked([readings]).days["rain_mm"].tolist() == [5.0]


@pytest.mark.parametrize(("missing", "rain"), [(2, 0.0), (3, np.nan)])
def test_a_day_with_too_few_hours_is_missing_not_dry(missing, rain):
    readings = hours(rain_mm=[np.nan] * missing + [0.0] * (24 - missing))

    np.testing.assert_equal(checked([readings]).days["rain_mm"].to_numpy(), [rain])


@pytest.mark.parametrize(("step", "count"), [("10min", 144), ("3h", 8)])
def test_other_intervals_make_days_too(step, count):
    start = pd.Timestamp("2024-09-01") + pd.Timedelta(step)
    readings = hours(start, count, step, tmean_c=np.linspace(10, 20, count), rain_mm=0.5)

    (day,) = checked([readings]).days.itertuples()

    assert (day.tmean_c, day.rain_mm) == (15, count / 2)


def test_sound_readings_are_all_kept():
    assert checked([region()]).dropped.empty


@pytest.mark.parametrize(
    ("variable", "rows", "value", "reason"),
    [
        ("tmean_c", [3], 85.0, "out of range"),
        ("rain_mm", [3], -1.0, "out of range"),
        ("rh_pct", [3], 0.0, "out of range"),
        ("tmean_c", range(3, 9), 18.3, "stuck sensor"),
        ("tmean_c", [3], 33.0, "unlike its neighbours"),
        ("rh_pct", [3], 20.0, "unlike its neighbours"),
        ("rain_mm", [3], 300.0, "unlike its neighbours"),
        ("rain_mm", range(1, 25), 0.0, "gauge dry through its neighbours' rain"),
    ],
)
def test_a_faulty_value_is_dropped_and_logged(variable, rows, value, reason):
    days, rows = region(), list(rows)
    days.loc[rows, variable] = value

    result = checked([days])

    log = result.dropped.query("variable == @variable")
    assert result.days.index[result.days[variable].isna()].tolist() == rows
    assert log["date"].tolist() == days["date"][rows].tolist()
    assert set(zip(log["station"], log["value"], log["reason"], strict=True)) == {
        ("a", value, reason)
    }


def test_a_drifted_humidity_sensor_is_dropped_with_its_dew_point():
    days = region()
    days.loc[days["station"] == "a", "rh_pct"] -= 19

    kept = checked([days]).days.query("station == 'a'")

    assert kept[["rh_pct", "dew_point_c"]][9:].isna().all(axis=None)


def test_fog_a_dry_month_and_a_mountain_are_not_faults():
    days = region().assign(rain_mm=0.0, elevation_m=100.0)
    days.loc[days["date"].dt.day <= 7, "rh_pct"] = 102.0
    days.loc[days["station"] == "a", ["elevation_m", "tmean_c"]] += [1700, -10]

    result = checked([days])

    assert result.dropped.empty
    assert result.days["rh_pct"].max() == 100


def test_a_repeated_file_counts_once_and_a_correction_wins():
    readings = hours(rain_mm=[0.0] * 23 + [4.0])
    correction = readings.tail(1).assign(rain_mm=6.0, known_at=pd.Timestamp("2031-01-01"))

    result = checked([correction, readings, readings])

    assert result.days["rain_mm"].tolist() == [6]
    assert set(result.dropped["value"]) == {4}
