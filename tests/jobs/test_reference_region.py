"""The whole job on the real stations, districts and trials of Rio Grande do Sul."""

import re
import shutil
from datetime import date

import pandas as pd
import pytest

from jobs.run import run
from jobs.surveys import train
from jobs.workspace import Workspace
from reports.archive.query import query
from tests.support.bulletins import text_of, undrawn, words_of

DAY = date(2024, 9, 20)


def settings(real_data, folder, stations):
    """The reference settings, with other station files."""
    source = real_data / "rio-grande-do-sul"
    text = (source / "phytocast.toml").read_text().replace("daily.csv.gz", str(stations))
    text = re.sub(r'"(?=districts|elevation\.|trial)', f'"{source}/', text)
    (folder / "phytocast.toml").write_text(text)
    return folder / "phytocast.toml"


def forecast(workspace, day, *, pdf=False):
    text = text_of(run(workspace, day)) if pdf else words_of(undrawn(workspace, day))
    return query(workspace.home, "SELECT * FROM district_risk"), text


@pytest.fixture(scope="module")
def reference(real_data, tmp_path_factory):
    path = real_data / "rio-grande-do-sul/phytocast.toml"
    workspace = Workspace.open(path, tmp_path_factory.mktemp("home"))
    (model,) = train(workspace, date(2024, 1, 1))
    return workspace, model, *forecast(workspace, DAY, pdf=True)


def test_every_district_gets_an_outlook_that_does_not_advise_against_spraying(reference):
    _, _, districts, text = reference

    assert districts["probability"].between(0, 1).sum() == 26
    assert set(districts["status"]) == {"outlook"}
    assert set(districts["advice"]) <= {"prepare", "spray"}
    assert "outlook from 2 past seasons" in text
    assert "with past seasons for the days ahead" in text


def test_training_finds_the_known_day_shift_in_the_trials_rain(reference):
    report = (reference[1] / "report.md").read_text()

    assert re.findall(r"(\d{4}) \| (\w+).*\| \+1 +\|", report) == [
        ("2020", "rain_mm"),
        ("2022", "rain_mm"),
    ]


@pytest.mark.parametrize("change", ["deleted", "changed", "outage"])
def test_only_earlier_observations_count(reference, real_data, tmp_path, change):
    days = pd.read_csv(real_data / "rio-grande-do-sul/daily.csv.gz")
    later = days["date"] >= str(DAY)
    days.loc[later, ["tmean_c", "tmin_c", "rh_pct", "rain_mm"]] = [30.0, 25.0, 99.0, 40.0]
    gone = {
        "deleted": later,
        "changed": later & False,
        "outage": ~later & (days["date"] >= "2024-08-30"),
    }
    days[~gone[change]].to_csv(tmp_path / "days.csv", index=False)
    shutil.copytree(reference[0].home / "models", tmp_path / "models")

    districts, text = forecast(Workspace.open(settings(real_data, tmp_path, "days.csv")), DAY)

    if change == "outage":
        assert set(districts["status"]) == {"no_data"}
        assert "No data in all 26 districts" in text
    else:
        assert districts["probability"].tolist() == reference[2]["probability"].tolist()


def test_inmets_own_files_give_a_forecast(real_data, tmp_path):
    path = settings(real_data, tmp_path, real_data / "rio-grande-do-sul/inmet-2022")
    path.write_text(path.read_text().replace("[disease.fhb]", '[disease.fhb]\nmodel = "ridge"'))
    workspace = Workspace.open(path)
    train(workspace, date(2022, 1, 1))

    districts, _ = forecast(workspace, date(2022, 10, 15))

    assert districts["probability"].notna().sum() == 26
    assert set(districts["status"]) == {"past_window"}
