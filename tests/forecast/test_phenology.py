from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest
import yaml

from benchmarks.heading_dates import (
    heading_errors,
    held_out_errors,
    southern_winter_errors,
    swiss_errors,
)
from forecast.arrays import as_date, day_number
from forecast.crops.crop import CROP_KINDS, Crop
from forecast.crops.stages import Calendar
from forecast.crops.wheat import (
    WINTER_WHEAT,
    ObservedSeason,
    Wheat,
    flowering_day,
    heading_day,
    tune,
)
from forecast.knowledge import Inputs
from jobs.workspace import Workspace
from tests.support.region import write_region


@pytest.mark.parametrize(
    ("case", "expected"), [(17, "2011-05-30"), (20, "2011-05-07"), (21, "2011-04-19")]
)
def test_flowering_matches_wofost(real_data, case, expected):
    run = yaml.safe_load((real_data / f"phenology/pcse_phenology_{case}.yaml").read_text())
    given, weather = run["ModelParameters"], run["WeatherVariables"]
    cold = (given["VERNBASE"], given["VERNSAT"]) if given["IDSL"] == 2 else None
    wheat = Wheat(given["TSUMEM"], given["TSUM1"], given["DLO"], cold)
    tmean, sown = np.array([[day["TEMP"]] for day in weather]), day_number(weather[0]["DAY"])

    (flowering,) = flowering_day(tmean, sown, sown, np.array([weather[0]["LAT"]]), wheat)

    assert str(as_date(flowering)) == expected


def test_observed_headings_are_met_better_than_by_plain_degree_days(real_data):
    errors = held_out_errors(*heading_errors(real_data / "phenology"))

    rmse = {name: np.sqrt(np.mean(days**2)) for name, days in errors.items()}
    assert rmse["tuned on other sites"] < 10.5
    assert rmse["tuned on the site's other seasons"] < 7.1
    assert rmse["untuned"] < 10.5


def test_untuned_winter_wheat_heads_within_six_days(real_data):
    errors = held_out_errors(*swiss_errors(real_data / "heading-swiss"), WINTER_WHEAT)
    errors["further south"] = southern_winter_errors(real_data / "phenology")

    assert abs(errors["untuned"].mean()) < 1
    assert all(np.sqrt(np.mean(days**2)) < 6 for days in errors.values())


def test_a_region_with_no_usual_date_grows_the_winter_wheat_of_its_latitude(tmp_path):
    path = write_region(tmp_path)  # at 35° south
    text = path.read_text().replace("spring_wheat", "winter_wheat")
    path.write_text(text.replace('flowering = "09-22"', ""))
    workspace = Workspace.open(path)
    known = workspace.sources.known(datetime(2024, 9, 1))

    calendar = Calendar.fit(workspace.morning("fhb", known, workspace.history(known)))

    assert calendar.development.flowering == 500
    assert [WINTER_WHEAT.grown_at(lat).flowering for lat in (41, -46, 55)] == [685, 870, 870]


def test_a_reported_stage_is_not_known_before_it_was_seen():
    dates = {"known_at": "2024-09-02", "heading": "2024-09-10", "flowering": "2024-09-14"}
    inputs = Inputs(scouts=pd.DataFrame([dates]).apply(pd.to_datetime))

    known = [inputs.known(datetime(2024, 9, day, 9)).scouts for day in (10, 11, 14, 15)]

    seen = [table[["heading", "flowering"]].count().tolist() for table in known]
    assert seen == [[0, 0], [1, 0], [1, 0], [1, 1]]


def test_a_plain_variety_counts_degree_days_and_heads_70_of_them_earlier():
    tmean = np.tile([10.0, 17.5, 0.0], (200, 1))

    flowering = flowering_day(tmean, 0, 5, np.zeros(3), Wheat(100, 803))

    np.testing.assert_equal(flowering, [5 + 10 + 81, 5 + 6 + 46, np.nan])
    np.testing.assert_equal(
        flowering - heading_day(tmean, np.arange(200), flowering), [7, 4, np.nan]
    )


def test_winter_wheat_needs_cold_and_flowers_in_spring_in_both_hemispheres():
    day = np.arange(365)
    year = 10 - 9 * np.cos(2 * np.pi * (day - 92) / 365)  # coldest three months after sowing
    north, south = day_number(date(2022, 10, 15)), day_number(date(2023, 4, 15))

    def flowers(tmean, sown, lat):
        return flowering_day(tmean[:, None], sown, sown, np.array([lat]), WINTER_WHEAT)[0] - sown

    assert 200 < flowers(year, north, 48) < 250
    assert flowers(year, south, -48) == pytest.approx(flowers(year, north, 48), abs=2)
    assert np.isnan(flowers(np.full(365, 20.0), north, 48))


def test_tuning_puts_the_mean_season_on_the_usual_date():
    examples = [
        ObservedSeason(np.full((200, 1), t), 0, 0, np.zeros(1), np.ones(1), 100)
        for t in (12.0, 16.0)
    ]

    wheat = tune(Wheat(100, 803), examples)

    warm, cool = sorted(example.lateness(wheat) for example in examples)
    assert warm < -10
    assert warm + cool == pytest.approx(0, abs=1)


@pytest.mark.parametrize(
    ("today", "flowering"),
    [("2023-12-31", "2024-04-24"), ("2024-05-20", "2024-04-24"), ("2024-09-15", "2025-04-24")],
)
def test_a_season_crosses_new_year(today, flowering):
    crop = Crop(CROP_KINDS["winter_wheat"], sowing=(10, 20), flowering=(4, 24))

    season = crop.season_on(day_number(date.fromisoformat(today)))

    assert str(as_date(season.usual_flowering)) == flowering
