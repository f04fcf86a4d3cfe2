"""Three-hourly stations that lack a report."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.missing_reports import errors, whole_days
from forecast.weather.daily import daily_from_hours
from forecast.weather.hours import HUMID_HOURS
from tests.forecast.test_station_records import hours

TEMPERATURES = [10.0, 8, 12, 20, 24, 22, 16, 12]


def day_without(*reports):
    readings = hours("2024-09-01 03:00", 8, "3h", tmean_c=TEMPERATURES, rh_pct=95.0, rain_mm=1.0)
    return daily_from_hours(readings.drop(list(reports)), ["station"], [HUMID_HOURS]).iloc[0]


@pytest.mark.parametrize(("report", "stands_in"), [(3, (12 + 24) / 2), (0, (12 + 8) / 2), (7, 13)])
def test_a_missing_report_lies_between_its_neighbours_but_its_rain_is_unknown(report, stands_in):
    day = day_without(report)

    assert day["tmean_c"] == (sum(TEMPERATURES) - TEMPERATURES[report] + stands_in) / 8
    assert day["humid_hours"] == 24
    assert np.isnan(day["rain_mm"])


def test_two_missing_reports_lose_the_day():
    assert pd.isna(day_without(2, 5)[["tmean_c", "tmax_c", "rh_pct", "humid_hours"]]).all()


def test_on_real_hours_the_error_is_under_half_of_krigings(real_data):
    """Kriging misses a left-out station there by 0.76 °C and 4.9 points of humidity."""
    misses = errors(whole_days(2024).query("station < 'A810'")).drop("none")

    assert len(misses.dropna()) == len(misses) > 5000
    assert ((misses[["tmean_c", "rh_pct"]] ** 2).mean() ** 0.5 < [0.38, 2.45]).all()
