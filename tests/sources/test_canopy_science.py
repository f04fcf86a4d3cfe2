import numpy as np
import pytest
import shapely

from forecast.canopy.masks import offset_to_remove
from forecast.canopy.series import indices_of
from forecast.weather.bias import local_bias, seasonal_bias, without_drizzle

BANDS = {"blue": 0.03, "green": 0.07, "red": 0.05, "red_edge": 0.11, "red_edge_2": 0.29}
BANDS |= {"red_edge_3": 0.37, "nir": 0.41}


def ours(name, **changes):
    return indices_of({band: np.array(value) for band, value in (BANDS | changes).items()})[name]


def test_indices_match_spyndex():
    import spyndex

    theirs = dict(zip(["B", "G", "R", "RE1", "RE2", "RE3", "N"], BANDS.values(), strict=True))
    for name in ("NDVI", "PSRI", "MCARI", "DVI", "TriVI"):
        assert ours(name.lower().replace("tri", "t")) == pytest.approx(
            spyndex.computeIndex(name, theirs)
        )


def test_rehbi_is_the_area_of_its_triangle():
    assert ours("rehbi") == pytest.approx(
        shapely.Polygon([(665, 0.05), (783, 0.37), (842, 0.41)]).area
    )


def test_cover_runs_from_bare_to_full():
    assert [ours("fvc", nir=nir, red=0.1) for nir in (0.1, 0.3, 3)] == pytest.approx([0, 7 / 15, 1])


@pytest.mark.parametrize("declared", [0, 0.1, None])
def test_bright_bare_ground_leaves_the_offset_to_the_metadata(declared):
    assert offset_to_remove(np.full((2, 100), 0.18), np.zeros(100, bool), declared) == declared


def test_a_steady_error_is_bias_and_a_chance_one_is_not():
    steady, chance, brief = [2.0] * 8, [3, -3] * 3 + [3, -1], [5, 5] + [np.nan] * 6
    bias = local_bias(np.array([steady, chance, brief]).T)
    assert bias == pytest.approx([2, 0, 0], abs=0.02)


def test_bias_follows_the_season_into_years_without_stations():
    days = np.arange(3 * 365)
    errors = np.where(days % 365 < 182, 2.0, -1.0)
    errors[:730] = np.nan
    assert seasonal_bias(errors[:, None], days)[[90, 270], 0] == pytest.approx([2, -1])


def test_modelled_rain_gets_the_stations_wet_days_and_total():
    random = np.random.default_rng(1)
    observed = np.where(random.random((400, 1)) < 0.3, 1 + random.gamma(1, 8, (400, 1)), 0)
    corrected = without_drizzle(0.8 * observed + random.random((400, 1)), observed)
    assert (corrected > 0).sum() == (observed > 0).sum()
    assert corrected.sum() == pytest.approx(observed.sum())
