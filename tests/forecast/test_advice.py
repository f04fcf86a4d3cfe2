import pandas as pd
import pytest

from forecast.advice import advise
from forecast.arrays import as_dates

FIRST, USUAL, LAST = 100, 110, 120


def advice(issue, risk="high", *, by_day=None, skilful=True, **shares):
    """One district whose sowings flower on days 100, 110 and 120."""
    days = [("early", FIRST), ("usual", USUAL), ("late", LAST)]
    days += [("in_window", day) for day in range(issue - 7, issue + 1) if FIRST <= day <= LAST]
    common = {"district_id": 0, "variety": "S", "status": "forecast", "covered_share": 1.0}
    common |= {"outlook_share": 0.0, "unfamiliar_share": 0.0, "flowering_basis": "thermal_time"}
    common |= shares
    cases = pd.DataFrame(
        [
            common | {"fields": f, "flowering": day, "risk": (by_day or {}).get(day, risk)}
            for f, day in days
        ]
    )
    cases["flowering"] = as_dates(cases["flowering"])
    return advise(cases, "S", issue, 7, skilful=skilful).iloc[0]


@pytest.mark.parametrize(
    ("issue", "risk", "expected"),
    [
        (92, "high", "wait"),
        (93, "high", "prepare"),
        (99, "low", "wait"),
        (100, "high", "spray"),
        (100, "moderate", "prepare"),
        (100, "low", "no_spray_needed"),
        (100, None, "no_advice"),
        (119, "high", "spray"),  # the usual sowing's window has closed, but late fields flower
        (127, "high", "spray"),
        (128, "high", "window_closed"),
    ],
)
def test_advice_follows_the_crop(issue, risk, expected):
    assert advice(issue, risk)["advice"] == expected


@pytest.mark.parametrize(
    "doubt",
    [{"outlook_share": 0.2}, {"unfamiliar_share": 0.2}, {"covered_share": 0.8}, {"skilful": False}],
)
def test_a_doubtful_low_never_advises_against_spraying(doubt):
    assert advice(110, "low", **doubt)["advice"] == "prepare"


def test_fields_that_can_still_be_sprayed_are_not_forgotten():
    row = advice(110, "low", by_day={104: "high", 105: "high"})

    assert row["advice"] == "spray"
    assert [row["flowering_since"], row["spray_from"], row["spray_until"]] == list(
        as_dates([104, 105, 112])
    )
