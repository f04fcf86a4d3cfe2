"""The decision for a field, what a spray is worth, and a district's advice from its fields'."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from forecast.advice.decisions import Policy, harvest_ranks
from forecast.advice.spray_days import SprayWeather
from forecast.arrays import as_dates, day_numbers
from forecast.diseases.factors import Factor
from forecast.diseases.head_blight import HEAD_BLIGHT, SPRAY, US_BRAZIL, US_HUMIDITY
from forecast.diseases.model import WrongNos
from forecast.learning.predictors import UPDATED, Linear, ModelAverage
from forecast.learning.scores import Estimate, Skill
from forecast.region.district_advice import advise
from forecast.risk.forecaster import Doubt
from forecast.risk.trained import TrainedModel
from forecast.training.returns import realised_return
from reports.bulletin.advice import how_often_wrong, what_next
from reports.languages.wording import Wording

FLOWERING = 100
LOW, HIGH = 0.05, 0.6  # either side of the break-even, which is 15%


def skill(source, lead, low=0.1):
    scores = dict.fromkeys(
        ["auc", "brier_skill", "accuracy", "f1", "kappa"], Estimate(0.3, low, 0.5)
    )
    return Skill(rows=99, groups=9, source=source, lead=lead, **scores)


SKILFUL = (skill("observed", None), *(skill("forecast", lead) for lead in (7, 0, -3)))


def policy(skills=SKILFUL, base_rate=0.4, column=0, across_seasons=True, disease=HEAD_BLIGHT):
    """Of a model that reads humidity in the ten days after flowering (0), or the variety (1)."""
    one = np.ones(1)
    line = Linear(
        columns=np.array([column]), mean=0 * one, scale=one, intercept=0, coefficients=one
    )
    table = np.random.default_rng(0).normal(size=(20, 2))
    factors = [Factor("rh", "flowering", 1, 10)]
    model = TrainedModel.of(ModelAverage("line", (line,), base_rate), (0.3, 0.5), factors, table)
    return Policy.of_trained(disease, model, skills, across_seasons=across_seasons)


def forecasts(flowering, chance, **changes):
    columns = {"spread": 0.0, "usual": 0.4, "doubted": Doubt.NONE, "east": 0.0, "north": 0.0}
    days = as_dates(np.atleast_1d(flowering))
    return pd.DataFrame({"flowering": days, "probability": chance} | columns | changes)


def decision(day, chance, by=None, rain=None, wind=np.nan, **changes):
    """For a field, so many days after it began to flower. ``rain`` is forecast from that day on."""
    table, weather = forecasts(FLOWERING, chance, **changes), None
    if rain is not None:
        rain = np.array([rain], float)
        weather = SprayWeather(FLOWERING + day, np.zeros((1, 2)), rain, 0 * rain + wind)
    return (by or policy()).decide(table, FLOWERING + day, weather).iloc[0]


@pytest.mark.parametrize(("cost", "percent"), [(150, 7), (250, 23), (350, 39)])
def test_the_break_even_is_where_the_mean_saving_meets_the_cost(cost, percent):
    """0.55 × 46 kg × (4.3 + 24.5 p) points = the cost."""
    spray = replace(SPRAY, cost_kg_ha=cost)

    assert round(100 * spray.break_even) == percent
    assert spray.net_return(spray.break_even) == pytest.approx(0, abs=1e-9)


def test_realised_returns_by_hand():
    """Sprays earn −200, 53 and 812 in these fields. The first and last are sprayed."""
    amount, sprayed = np.array([0, 10, 40.0]), np.array([True, False, True])

    found = realised_return(SPRAY, sprayed, amount, np.arange(3))

    expected = {"advised": 612 / 3, "always": 665 / 3, "knowing": 865 / 3, "gain": -53 / 3}
    assert found[list(expected)].to_dict() == pytest.approx(expected)
    assert found["gain_error"] == pytest.approx(np.std([0, -53, 0], ddof=1) / np.sqrt(3))


@pytest.mark.parametrize(
    ("day", "chance", "expected"),
    [
        (-8, HIGH, "wait"),
        (-7, HIGH, "prepare"),
        (-1, LOW, "wait"),
        (0, 0.15, "spray"),
        (0, 0.14, "no_spray_needed"),
        (7, HIGH, "spray"),
        (8, HIGH, "window_closed"),
    ],
)
def test_a_field_is_sprayed_from_the_break_even_while_a_spray_works(day, chance, expected):
    assert decision(day, chance)["advice"] == expected


def test_a_decision_has_its_dates_and_its_expected_return():
    found = decision(2, 0.5)

    assert [found["spray_from"], found["spray_until"]] == list(as_dates([100, 107]))
    assert found["net_return_kg_ha"] == pytest.approx(0.55 * 46 * (4.3 + 28.8) / 2 - 200)


@pytest.mark.parametrize(
    ("chance", "spread", "days_waited", "answer"),
    [
        (0.14, 0.05, 5, "no_spray_needed"),
        (0.16, 0.05, 5, "spray"),
        (0.25, 0.075, 3, "spray"),  # 0.66 above in log odds, which is 1.65 spreads
        (0.10, 0.01, 0, "no_spray_needed"),
        (0.40, 0.05, 0, "spray"),
    ],
)
def test_a_field_waits_only_if_the_weather_could_change_the_answer_and_never_past_day_five(
    chance, spread, days_waited, answer
):
    told = [decision(day, chance, spread=spread * 1.01) for day in range(8)]

    expected = ["decide_later"] * days_waited + [answer] * (8 - days_waited)
    assert [each["advice"] for each in told] == expected
    assert (told[0]["decide_on"] == as_dates(105)) == (days_waited > 0)


WET, DRY = 8, 0


@pytest.mark.parametrize(
    ("rain", "wind", "advice", "decide_on", "best_day", "weather"),
    [
        ([DRY] * 8, 2, "decide_later", 105, 105, "dry"),
        ([DRY, WET, DRY] + [WET] * 5, 2, "decide_later", 102, 102, "dry"),
        ([DRY] + [WET] * 7, 2, "spray", None, 100, "dry"),
        ([DRY] * 8, [2, 2] + [7] * 6, "decide_later", 101, 101, "dry"),
        ([WET, WET, 3] + [WET] * 5, 2, "spray", None, 102, "wet"),
        ([DRY] * 7 + [WET], [9, 9, 9, 6, 9, 9, 9, 1], "spray", None, 103, "windy"),
        ([WET] * 3 + [np.nan] * 5, 2, "decide_later", 105, None, None),
    ],
)
def test_no_decision_is_put_off_past_the_last_day_that_is_fit_for_spraying(
    rain, wind, advice, decide_on, best_day, weather
):
    told = decision(0, 0.16, spread=0.05, rain=rain, wind=np.array(wind))

    days = day_numbers(pd.to_datetime(told[["decide_on", "best_day"]]))
    assert told["advice"] == advice
    np.testing.assert_equal(days, np.array([decide_on, best_day], float))
    assert told.fillna("")["best_day_weather"] == (weather or "")


def test_a_window_with_no_dry_day_says_so_and_names_the_best():
    told = decision(2, HIGH, rain=[WET, 2, WET, WET, WET, WET, DRY, DRY]).to_dict()

    assert Wording().word(what_next(told | {"flowering_since": told["spray_from"]})) == (
        "Last day to spray: 18 Apr. No day until then is forecast dry and calm: the best is 14 Apr"
    )


def test_a_short_window_is_decided_two_days_before_it_closes():
    short = policy(disease=replace(HEAD_BLIGHT, spray_days=3))

    assert decision(0, 0.12, short, spread=0.05)["decide_on"] == as_dates(101)


def test_only_the_shipped_model_and_one_with_skill_in_unseen_seasons_may_say_no():
    flaws = {
        Doubt.NO_WEATHER: policy(column=1),
        Doubt.FEW_SEASONS: policy(across_seasons=False),
        Doubt.NO_SKILL: policy((skill("observed", None, low=-0.1), *SKILFUL[1:])),
        Doubt.UNTESTED: Policy.of(HEAD_BLIGHT, US_HUMIDITY),
    }

    assert [each.flaw for each in flaws.values()] == list(flaws)
    assert policy(SKILFUL[:1]).flaw == Doubt.NONE  # it needs no test on weather forecasts
    assert Policy.of(HEAD_BLIGHT, US_BRAZIL).flaw == Doubt.NONE


def test_an_update_of_the_shipped_model_keeps_its_standing_only_for_the_same_epidemic():
    model = policy().model
    model = replace(model, blend=replace(model.blend, name=UPDATED), amounts=(1, 9))

    same, other = (
        Policy.of_trained(disease, model, (), across_seasons=False)
        for disease in (HEAD_BLIGHT, HEAD_BLIGHT.with_epidemics_from(3))
    )

    assert (same.flaw, same.model.wrong_nos) == (Doubt.NONE, US_BRAZIL.wrong_nos)
    assert (other.flaw, other.model.wrong_nos) == (Doubt.FEW_SEASONS, None)


def test_a_chance_in_doubt_can_call_for_a_spray_and_never_rule_one_out():
    for day in range(8):
        low, high = (decision(day, p, doubted=Doubt.UNMEASURED, spread=0.001) for p in (LOW, 0.16))

        assert (low["advice"], low["doubt"]) == ("no_advice", "unmeasured")
        assert np.isnan(low["net_return_kg_ha"])
        assert (high["advice"], high["rests_on"]) == ("spray", "chance")
        assert high["net_return_kg_ha"] == pytest.approx(SPRAY.net_return(0.16))


def test_with_no_weather_at_all_the_usual_chance_of_the_field_decides():
    common, seldom = (decision(1, np.nan, doubted=Doubt.NO_DATA, usual=p) for p in (0.4, 0.1))

    assert common[["advice", "rests_on", "doubt"]].tolist() == ["spray", "base_rate", "no_data"]
    assert common["net_return_kg_ha"] == pytest.approx(SPRAY.net_return(0.4))
    assert seldom["advice"] == "no_advice"


@pytest.mark.parametrize(("cost", "moderate"), [(50, 0), (200, 0.147), (300, 0.308), (900, 0.5)])
def test_moderate_risk_begins_at_the_break_even(cost, moderate):
    dearer = replace(HEAD_BLIGHT, spray=replace(SPRAY, cost_kg_ha=cost))

    assert policy(disease=dearer).model.thresholds == pytest.approx((moderate, 0.5), abs=1e-3)


def test_a_no_comes_with_how_often_it_proved_wrong_and_where():
    chance, epidemic = np.array([0.02, 0.08, 0.14, 0.2, np.nan]), np.array([0, 1, 0, 1, 1])
    untried = policy()
    tried = replace(untried.model, wrong_nos=WrongNos.of(chance, epidemic, here=True))

    here, abroad, nowhere = (
        Wording().word(how_often_wrong(each))
        for each in (replace(untried, model=tried), Policy.of(HEAD_BLIGHT, US_BRAZIL), untried)
    )

    assert "local surveys" in here
    assert "1 of the 3 fields with a chance under 15%" in here
    assert "US and Brazilian trials" in abroad
    assert "not been measured" in nowhere


def test_without_prices_a_spray_is_advised_from_moderate_risk():
    unpriced = policy(disease=replace(HEAD_BLIGHT, spray=None))

    low, moderate = (decision(0, chance, unpriced) for chance in (0.29, 0.3))

    assert (low["advice"], moderate["advice"]) == ("no_spray_needed", "spray")
    assert np.isnan(moderate["net_return_kg_ha"])


def district(issue, chances):
    """Sowings flower on days 100, 110 and 120. ``chances`` are those of the last eight days."""
    days = [100, 110, 120, *range(issue - len(chances) + 1, issue + 1)]
    kinds = ["early", "usual", "late", *["in_window"] * len(chances)]
    cases = forecasts(days, [HIGH] * 3 + chances, fields=kinds, district_id=0, variety="S")
    cases = cases.assign(status="forecast").join(policy().decide(cases, issue))
    return advise(cases, "S", issue, dict.fromkeys(["first", "last"], np.array([np.nan]))).iloc[0]


@pytest.mark.parametrize(
    ("issue", "expected"), [(92, "wait"), (93, "prepare"), (100, "spray"), (140, "spray")]
)
def test_a_districts_advice_follows_its_crop_and_outlasts_its_latest_sowing(issue, expected):
    assert district(issue, [HIGH] * 8)["advice"] == expected


def test_a_district_shows_the_range_of_its_fields_and_the_chance_that_its_advice_rests_on():
    row = district(110, [0.3, 0.44, 0.4, 0.3, 0.3, 0.3, 0.25, 0.22])

    assert row[["probability_low", "probability", "probability_high"]].tolist() == [
        0.22,
        0.44,
        0.44,
    ]
    assert [row["flowering_since"], row["spray_from"]] == list(as_dates([103, 110]))


def test_a_districts_dates_hold_only_fields_with_its_advice():
    row = district(110, [LOW, HIGH, HIGH, LOW, HIGH, LOW, LOW, LOW])

    assert row["advice"] == "spray"
    assert row[["flowering_since", "spray_from", "spray_until"]].tolist() == list(
        as_dates([104, 105, 112])
    )


def test_only_fields_past_their_window_are_ranked_for_harvest():
    fields = pd.DataFrame(
        {
            "status": ["past_window", "forecast", "past_window", "past_window"],
            "probability": [0.2, 0.9, 0.7, 0.4],
            "risk": ["low", "high", "high", None],
        }
    )

    np.testing.assert_equal(harvest_ranks(fields).to_numpy(), [2, np.nan, 1, np.nan])


@pytest.mark.parametrize("count", [3, 60])
def test_a_folds_model_knows_unfamiliar_weather_even_with_equal_weights(count):
    ones, table = np.ones(count), np.random.default_rng(0).normal(size=(20, count + 1))
    line = Linear(
        columns=np.arange(count), mean=0 * ones, scale=ones, intercept=0, coefficients=ones / count
    )
    factors = [Factor("rh", "flowering", 1, 1 + days) for days in range(count)]

    model = TrainedModel.of(
        ModelAverage("line", (line,), 0.4), None, factors, table, equal_weights=True
    )
    usual, wetter, drier = model.unfamiliar(np.array([0 * ones, 9 * ones, -9 * ones]))

    assert (usual, wetter, drier) == (False, True, False)
