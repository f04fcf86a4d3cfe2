"""Shares in the reports."""

import pytest

from forecast.arrays import percent


@pytest.mark.parametrize(
    ("share", "decimals", "text"),
    [
        (677 / 680, 0, "99.6%"),
        (1 - 1 / 30_000, 1, "99.997%"),
        (0.004, 0, "0.4%"),
        (0.994, 0, "99%"),
        (0.5, 1, "50.0%"),
        (1, 0, "100%"),
        (0, 0, "0%"),
        (1 - 1e-15, 0, "100%"),
    ],
)
def test_a_share_is_all_or_none_only_if_it_is_so(share, decimals, text):
    assert percent(share, decimals) == text
