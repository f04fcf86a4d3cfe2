import numpy as np
import pytest
from scipy.special import expit

from forecast.assess import Status, assess
from forecast.diseases.head_blight import US_HUMIDITY
from forecast.factors import SPAN
from forecast.weather.history import Member, pairs


def published(humidity):
    return expit(-3.6432643 - 0.82795556 + 0.051459669 * humidity)


def assessed(issue, *, missing=(), members=(), forecast_days=0):
    """A susceptible field that flowers on day 0, observed at 70% humidity."""
    humidity = np.where(np.isin(SPAN, missing), np.nan, 70.0)[:, None]
    observed = {"rh_pct": humidity, "tmean_c": np.full_like(humidity, 18)}

    def future(days):
        for season, value in enumerate(members):
            covered = (days < issue + forecast_days)[:, None]
            yield Member({"rh_pct": np.full((len(days), 1), float(value))}, covered, season)

    stages = {"heading": np.array([-4.0]), "flowering": np.zeros(1)}
    return assess(US_HUMIDITY, observed, SPAN, stages, np.ones(1), issue, future)


def test_the_us_model_gives_its_worked_values():
    humidity, classes = np.tile([[70.0], [80.0]], (4, 1)), np.repeat(np.arange(4.0), 2)

    assert US_HUMIDITY.probability(humidity, classes) == pytest.approx(
        [0.4897, 0.6162, 0.2955, 0.4123, 0.1791, 0.2674, 0.1313, 0.2018], abs=5e-5
    )


def test_observed_windows_need_no_members():
    result = assessed(1)

    assert (result.status[0], result.spread[0], result.unobserved_share[0]) == (
        Status.FORECAST,
        0,
        0,
    )
    assert result.value[0] == pytest.approx(published(70))


def test_probabilities_are_averaged_not_the_weather():
    result = assessed(-6, members=[30, 100], forecast_days=7)

    each = published(np.array([50, 85]))
    assert result.value[0] == pytest.approx(each.mean())
    assert result.spread[0] == pytest.approx(each.std())
    assert (result.unobserved_share[0], result.past_seasons[0]) == (0.5, 0)


@pytest.mark.parametrize(
    ("issue", "forecast_days", "status"),
    [(-6, 0, Status.FORECAST), (-7, 0, Status.OUTLOOK), (-7, 1, Status.FORECAST)],
)
def test_it_is_an_outlook_once_past_seasons_fill_most_of_a_window(issue, forecast_days, status):
    result = assessed(issue, members=[60, 80], forecast_days=forecast_days)

    assert (result.status[0], result.past_seasons[0]) == (status, 2)


def test_three_missing_days_are_filled_and_flagged():
    result = assessed(1, missing=[-2, -1, 0], members=[98])

    assert result.filled_days[0] == 3
    assert result.value[0] == pytest.approx(published(76))


@pytest.mark.parametrize(
    ("issue", "missing", "members", "status"),
    [
        (1, range(-3, 1), [70], Status.NO_DATA),
        (1, range(-19, -15), [70], Status.NO_DATA),  # outside this model's window
        (15, range(11, 15), [70], Status.NO_DATA),
        (1, [0], [], Status.NO_DATA),
        (0, [], [], Status.TOO_EARLY),
        (0, [], [np.nan], Status.TOO_EARLY),
    ],
)
def test_missing_weather_never_becomes_a_probability(issue, missing, members, status):
    result = assessed(issue, missing=list(missing), members=members)

    assert result.status[0] == status
    assert np.isnan(result.value[0])


def test_every_forecast_member_and_season_is_used():
    assert pairs(0, 2) == [(None, 0), (None, 1)]
    assert sorted(pairs(3, 2)) == [(member, season) for member in range(3) for season in range(2)]
    assert [len(set(each)) for each in zip(*pairs(51, 20), strict=True)] == [51, 20]
    assert pairs(0, 0) == []
