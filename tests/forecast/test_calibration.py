"""The weather forecast's calibration: on invented series with known answers, and on real ones."""

import numpy as np
import pandas as pd
import pytest

from benchmarks import forecast_skill as real
from forecast.arrays import day_numbers
from forecast.weather.calibration import LONGEST_LEAD, RECORD_DAYS, Record, calibrated
from forecast.weather.forecast_skill import by_lead, crps, scored_days

LEADS = np.arange(LONGEST_LEAD + 1)
NORMAL = 15.0


def record_of(forecast, observed):
    """One site, where past seasons average ``NORMAL``."""
    return Record(forecast[..., None], observed[:, None], np.full((RECORD_DAYS, 1), NORMAL), 20)


NOTHING = record_of(np.full((RECORD_DAYS, len(LEADS)), np.nan), np.full(RECORD_DAYS, np.nan))


def calibrate(members, record=NOTHING, name="tmean_c", normal=NORMAL):
    normal = np.full((len(LEADS), 1), normal)
    return calibrated(name, np.asarray(members, float)[..., None], LEADS, normal, record)[..., 0]


def test_crps_is_the_mean_miss_less_half_the_mean_distance():
    members = np.array([[1.0, 4], [3, np.nan], [8, np.nan]])

    assert crps(members, np.array([2.0, 1])) == pytest.approx([8 / 3 - 28 / 18, 3])


def test_a_lead_with_skill_loses_its_bias_and_one_without_fades_to_past_seasons():
    random = np.random.default_rng(0)
    truth = NORMAL + random.normal(0, 3, RECORD_DAYS)
    useless = NORMAL + random.normal(0, 3, (RECORD_DAYS, len(LEADS)))
    said = 2 + np.where(LEADS < 8, truth[:, None], useless)

    members = calibrate(np.full((1, len(LEADS)), 22), record_of(said, truth))

    assert members[:, 1].mean() == pytest.approx(20, abs=0.3)
    assert members[:, 1].std() < 0.6
    assert members[:, 14].mean() == pytest.approx(NORMAL, abs=1)
    assert members[:, 14].std() == pytest.approx(3, abs=0.5)


def test_on_the_first_morning_a_single_run_becomes_members_with_the_usual_skill():
    members = calibrate(np.full((1, len(LEADS)), 25))

    assert members.shape == (21, len(LEADS))
    assert members[:, 0].mean() == pytest.approx(NORMAL + 0.93 * 10)
    assert (np.diff(members.mean(axis=0)) < 0).all()
    assert (np.diff(members.std(axis=0)) > 0).all()


def test_made_members_persist_and_their_rain_follows_their_humidity():
    humidity = calibrate(np.full((1, len(LEADS)), 70), name="rh_pct", normal=70)
    rain = calibrate(np.full((1, len(LEADS)), 2), name="rain_mm", normal=1.4)

    errors = (humidity - humidity.mean(axis=0)) / humidity.std(axis=0)
    assert np.corrcoef(errors[:, 1:].ravel(), errors[:, :-1].ravel())[0, 1] > 0.25
    assert np.corrcoef(errors.ravel(), np.sqrt(rain).ravel())[0, 1] > 0.3
    assert ((rain == 0) | (rain >= 0.2 - 1e-9)).all()


def test_an_ensemble_keeps_its_order_and_its_gaps():
    raw = np.random.default_rng(1).normal(NORMAL, 0.1, (9, len(LEADS)))
    raw[4, 10:] = np.nan

    members = calibrate(raw)

    np.testing.assert_array_equal(members.argsort(axis=0), raw.argsort(axis=0))
    np.testing.assert_array_equal(np.isnan(members), np.isnan(raw))


def test_counts_of_hours_gain_no_spread_that_would_invent_an_infection():
    assert not calibrate(np.zeros((1, len(LEADS))), name="rust_hours").any()


@pytest.mark.parametrize(("source", "gain"), [("gefs-us", 0.10), ("ecmwf-ireland", 0.25)])
def test_real_forecasts_beat_a_shift_and_are_as_sure_as_they_should_be(real_data, source, gain):
    """Every third morning of one summer, whose few dozen wet days allow only a rough count. The
    benchmark takes every morning."""
    days, forecasts = real.read(real_data / f"forecast-{source}")
    issues = day_numbers(pd.date_range("2019-05-01", "2019-09-30", freq="3D")).astype(int)
    history = real.history_of(days, forecasts)

    table = by_lead(scored_days(history, issues.tolist()))

    table = table.merge(real.shifted_crps(days, forecasts, issues), how="left")
    means = table[table["lead"].between(1, 5)].groupby("variable").mean()
    assert means.loc["rain_mm", "wet_days_ratio"] == pytest.approx(1, abs=0.2)
    assert (means["skill"] > 0).all()
    means = means.drop("rain_mm")
    assert (means["crps"] / means["crps_shifted"]).mean() < 1 - gain
    assert means["outside"].between(0.04, 0.15).all()


def test_nothing_from_after_its_morning_reaches_a_calibration(real_data):
    days, forecasts = real.read(real_data / "forecast-gefs-us")
    day, names = pd.Timestamp("2019-06-12"), ["rh_pct", "rain_mm"]
    issue = int(day_numbers([day])[0])
    then = real.history_of(days[days["date"] < day], forecasts[forecasts["issue_date"] <= day])

    replayed = real.history_of(days, forecasts).as_on(issue).forecast_at_sites(names, issue)[2]

    for name, members in then.forecast_at_sites(names, issue)[2].items():
        np.testing.assert_allclose(replayed[name], members, atol=1e-6)
