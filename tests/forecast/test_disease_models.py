import numpy as np
import pandas as pd
import pytest

from forecast.diseases import HOURLY_RULES
from forecast.diseases.head_blight import BRAZIL_STACK
from forecast.diseases.index import Window
from forecast.diseases.rice import LEAF_BLAST, SHEATH_BLIGHT
from forecast.weather.daily import daily_from_hours, local_day
from forecast.weather.variables import MEASURED


@pytest.mark.parametrize(
    ("model", "name"), [(LEAF_BLAST.index, "leaf_blast"), (SHEATH_BLIGHT.index, "sheath_blight")]
)
def test_epirice_matches_epicrop(real_data, model, name):
    table = pd.read_csv(real_data / "epirice/epicrop_weather_irri_2000.csv")[:120]
    expected = pd.read_csv(real_data / f"epirice/epicrop_{name}_output.csv")
    columns = {"tmean_c": "TEMP", "rh_pct": "RHUM", "rain_mm": "RAIN"}
    weather = {ours: table[[theirs]].to_numpy() for ours, theirs in columns.items()}

    days = model.simulate(weather)

    for ours, theirs in {
        "healthy": "sites",
        "diseased": "diseased",
        "intensity": "intensity",
    }.items():
        np.testing.assert_allclose(days[ours][:, 0], expected[theirs], rtol=0, atol=1e-9)
    assert model.value(Window(weather, np.arange(120)))[0] == pytest.approx(
        expected["AUDPC"][0], abs=1e-9
    )


def test_the_brazilian_model_gives_its_worked_values():
    values = np.array([[12, 78, 13, 15 / 5], [14.5, 86, 15, 35 / 5]])

    assert BRAZIL_STACK.members(values) == pytest.approx(
        np.array([[0.2460, 0.2287, 0.2229], [0.7852, 0.5981, 0.6318]]), abs=5e-5
    )
    assert BRAZIL_STACK.probability(values, None) == pytest.approx([0.1777, 0.7119], abs=5e-5)


def test_rust_hours_need_four_in_a_row_even_across_midnight():
    time = pd.Series(pd.date_range("2024-09-01 01:00", periods=48, freq="h", tz="UTC"))
    hours = pd.DataFrame(dict.fromkeys([*MEASURED, "elevation_m"], np.nan), index=time.index)
    hours = hours.assign(
        station="a", time=time, date=local_day(time, "UTC"), tmean_c=10.0, rh_pct=80.0, rain_mm=0.0
    )
    hours.loc[[2, 3, 4, 22, 23, 24, 25, 26, *range(30, 36), *range(40, 46)], "rh_pct"] = 95.0
    hours.loc[32, "rain_mm"] = 0.2  # splits a spell into two and three hours
    hours.loc[40, "tmean_c"] = 16.0  # leaves five

    assert daily_from_hours(hours, ["station"], HOURLY_RULES)["rust_hours"].tolist() == [2, 3 + 5]
