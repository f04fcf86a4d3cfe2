from dataclasses import replace

import numpy as np
import pytest

from forecast.errors import InputError
from forecast.learning.scores import Confusion
from forecast.plots.yields import compare_yields, yield_kept

CLASSES = ("healthy", "mild", "severe")
TABLE_2 = [(106, 4046.35, 466.55), (430, 4126.53, 469.37), (56, 3482.70, 608.73)]


@pytest.fixture(scope="module")
def trial():
    random, yields = np.random.default_rng(0), []
    for count, mean, deviation in TABLE_2:
        noise = random.normal(size=count)
        yields.append(mean + deviation * (noise - noise.mean()) / noise.std(ddof=1))
    return np.repeat([0, 1, 2], [106, 430, 56]), np.concatenate(yields)


@pytest.fixture(scope="module")
def compared(trial):
    return compare_yields(CLASSES, *trial, np.ones(592))


def finding(found, of):
    return Confusion(CLASSES, np.array([[20, 0, 0], [0, 80, 0], [0, of - found, found]]))


def test_samples_like_table_2_reproduce_table_5(compared):
    pairs = compared.pairs

    assert compared.f == pytest.approx(43.92, abs=0.005)
    assert compared.p < 0.001
    assert list(pairs["first"] + ">" + pairs["second"]) == [
        "healthy>mild",
        "healthy>severe",
        "mild>severe",
    ]
    assert list(pairs["difference"]) == pytest.approx([80.18, -563.65, -643.83], abs=0.005)
    assert list(pairs["low"]) == pytest.approx([-43.05, -751.37, -805.26], abs=0.02)
    assert list(pairs["high"]) == pytest.approx([203.403, -375.93, -482.40], abs=0.02)
    # The printed 0.2785 is what statsmodels' older table of the studentised range gives for 0.2781.
    assert list(pairs["p"]) == pytest.approx([0.2785, 0, 0], abs=0.0005)


def test_yield_kept_is_recall_times_share_times_gap(compared):
    """The paper's first flight found 4 of 11 severe plots."""
    kept = yield_kept(compared, finding(4, 11))

    assert kept.value == pytest.approx(4 / 11 * 56 / 592 * 563.65)
    assert 0 < kept.low < kept.value * 375.93 / 563.65
    assert kept.high > kept.value * 751.37 / 563.65


def test_the_interval_holds_the_truth_about_95_times_in_100(compared):
    random, gap, hits = np.random.default_rng(0), compared.gap, []
    half = gap.high - gap.value
    for _ in range(100):
        severe, value = random.binomial(592, 0.1), random.normal(500, half / 1.96)
        drawn = type(gap)(value, value - half, value + half)
        test = replace(compared, gap=drawn, worst_share=severe / 592)
        kept = yield_kept(test, finding(random.binomial(severe, 0.4), severe))
        hits.append(kept.low <= 0.4 * 0.1 * 500 <= kept.high)

    assert 88 <= sum(hits) <= 99


def test_the_severe_share_is_by_area(trial):
    areas = np.where(trial[0] == 2, 2.0, 1.0)

    assert compare_yields(CLASSES, *trial, areas).worst_share == pytest.approx(112 / 648)


def test_a_class_without_yields_is_named(trial):
    y, yields = trial
    with pytest.raises(InputError, match="'severe' has a yield for 0"):
        compare_yields(CLASSES, y, np.where(y == 2, np.nan, yields), np.ones(592))
