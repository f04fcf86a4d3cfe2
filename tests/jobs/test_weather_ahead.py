"""The commands that show the weather forecast, and score it."""

import io

import pandas as pd
import pytest

from tests.support.region import forecasts, write_region

POINTS = "name,lat,lon\nFarm,-35.0,-20.0\n"


@pytest.fixture
def command(phytocast, tmp_path):
    """In a region without surveys, whose forecasts of one month are 4 °C too warm."""
    ahead = forecasts(*pd.date_range("2024-08-22", "2024-09-20"))
    ahead[["tmean_c", "tmin_c", "tmax_c"]] += 4
    ahead.to_csv(tmp_path / "forecasts.csv", index=False)
    (tmp_path / "points.csv").write_text(POINTS)
    settings = write_region(tmp_path, more='[[forecasts]]\npath = "forecasts.csv"')
    return lambda *words: phytocast("--config", settings, *words)


def test_weather_ahead_gives_the_corrected_members_or_their_range(command, tmp_path):
    def written(*words):
        assert command("weather", *words, tmp_path / "points.csv", "--out", out).status == 0
        return pd.read_csv(out).set_index("date")

    out, day = tmp_path / "out.csv", "2024-09-20"
    summary = written("ahead", "--to", day, "--summary")
    members = written("ahead", "--to", day).groupby("date")
    truth = written("at", "--from", day, "--to", day)

    assert list(summary.index[[0, -1]]) == [day, "2024-10-05"]
    assert summary["tmean_c"][day] == pytest.approx(truth["tmean_c"][day], abs=1)
    assert summary["rh_pct"].tolist() == pytest.approx(members["rh_pct"].mean().tolist(), abs=0.01)
    assert summary["rh_pct"].between(summary["rh_pct_low"], summary["rh_pct_high"]).all()
    wet = members["rain_mm"].agg(lambda rain: (rain >= 0.2).mean())
    assert summary["wet_chance"].tolist() == pytest.approx(wet.tolist(), abs=0.001)


def test_a_period_gives_each_morning_what_it_would_have_alone(command, tmp_path):
    def written(first, last):
        period = "--from", first, "--to", last, "--out", tmp_path / "out.csv"
        assert command("weather", "ahead", tmp_path / "points.csv", *period).status == 0
        return pd.read_csv(tmp_path / "out.csv")

    period, alone = written("2024-08-20", "2024-08-24"), written("2024-08-23", "2024-08-23")

    assert list(period)[:4] == ["name", "issue_date", "date", "member"]
    assert list(period["issue_date"].unique()) == ["2024-08-22", "2024-08-23", "2024-08-24"]
    own = period[period["issue_date"] == "2024-08-23"].reset_index(drop=True)
    pd.testing.assert_frame_equal(own, alone)


def test_a_morning_without_a_forecast_is_refused(command, tmp_path):
    points, out = tmp_path / "points.csv", tmp_path / "out.csv"

    done = command("weather", "ahead", points, "--to", "2024-10-30", "--out", out)

    assert "The newest is of 2024-09-20" in done.err
    assert not out.exists()


def test_verify_scores_the_weather_forecast_without_any_survey(command):
    done = command("verify", "--weather", "--from", "2024-09-10", "--format", "csv")

    table = pd.read_csv(io.StringIO(done.out)).set_index(["variable", "lead"])
    assert table.loc[("tmean_c", 0), "crps_raw"] == pytest.approx(4, abs=0.6)
    assert table.loc[("tmean_c", 0), "crps"] < 0.6
    assert table.loc[("rh_pct", 0), "skill"] > table.loc[("rh_pct", 12), "skill"]
    assert "crps_raw" in command("verify").out
