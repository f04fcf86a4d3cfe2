import numpy as np
import pytest

from forecast.canopy.series import (
    Canopy,
    CanopyFactor,
    canopy_values,
    green_up_day,
    shift_days,
    warmth_until,
)

NAN = np.nan


def canopy(days, *series, coarse=()):
    ndvi = np.array(series, float).T
    return Canopy(
        np.array(days), {"ndvi": ndvi}, np.isin(days, coarse)[:, None] & np.isfinite(ndvi)
    )


def test_a_factor_follows_each_locations_flowering_and_waits_for_its_window():
    seen = canopy(
        [70, 80, 85, 90],
        *[[0.5, 0.6, 0.1, 0.8]] * 3,
        [0.5, NAN, 0.1, NAN],
        [0.5, NAN, NAN, NAN],
        coarse=[85],
    )
    flowering = np.array([100.0, 90, 104, 100, 100])

    values = canopy_values([CanopyFactor("ndvi", -25, -8)], seen, flowering, issue=95)

    np.testing.assert_allclose(values[:, 0], [0.7, 0.55, NAN, 0.1, NAN])


def test_green_up_needs_bare_ground_and_a_rise_that_was_seen():
    crop, forest, hidden, fallow = (
        [0.2, 0.45, 0.65, 0.8],
        [0.8] * 4,
        [0.2, NAN, NAN, 0.8],
        [0.2] * 4,
    )

    day, bare = green_up_day(canopy([0, 20, 40, 60], crop, forest, hidden, fallow), 99)

    np.testing.assert_allclose(day, [30, NAN, NAN, NAN])
    assert bare.tolist() == [True, False, True, True]


def test_a_late_green_up_delays_flowering_by_half_its_thermal_time():
    days = np.arange(120)
    tmean = np.tile(np.where(days < 60, 10.0, 20.0)[:, None], 3)
    warmth = warmth_until(np.array([30, 42, NAN]), tmean, days)

    assert warmth[:2] == pytest.approx([300, 420])
    assert shift_days(warmth - 300, tmean, days, 100).tolist() == [0, 3, 0]
