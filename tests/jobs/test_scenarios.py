"""Each district's decisions by variety and day of flowering, against growers' fields there."""

import numpy as np
import pandas as pd
import pytest
from pyproj import Transformer

from forecast.diseases import PUBLISHED
from forecast.fields import Fields
from forecast.region import sampling
from phytocast import Project
from tests.support.region import forecasts, write_region

DAY = pd.Timestamp("2024-09-20")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("region")
    forecasts(DAY).to_csv(folder / "ahead.csv", index=False)
    ahead = '[[forecasts]]\npath = "ahead.csv"'
    return Project.open(write_region(folder, more=ahead, model="us-brazil"))


@pytest.fixture(scope="module")
def made(project):
    return project.forecast(DAY)


def by_day(cases):
    dated = cases[cases["fields"].isin(["in_window", "dated"])]
    return dated.assign(ahead=(pd.to_datetime(dated["flowering"]) - DAY).dt.days)


def test_every_day_from_the_oldest_sprayable_to_two_weeks_ahead_has_one_decision(made):
    cases = by_day(made.cases).query("-7 <= ahead <= 14")

    counts = cases.groupby(["district", "variety", "ahead"])["advice"].count()

    assert len(counts) == len(made.districts) * 3 * 22
    assert (counts == 1).all()
    assert (cases["fields"] == np.where(cases["ahead"] > 0, "dated", "in_window")).all()


def test_a_day_ahead_has_the_mean_chance_of_fields_all_over_the_district(project, made):
    land, region = project.workspace.land, project.workspace.region
    cells = Fields.joined([land.cells(part)[0] for part in region.tiles()])
    cells = cells[cells.district == 0]
    lon, lat = Transformer.from_crs(region.crs, 4326, always_xy=True).transform(*cells.places.xy.T)
    cases = by_day(made.cases).query("ahead in (1, 3, 6, 12, 14)")
    cases = cases[cases["district"] == region.districts["name"][0]]
    fields = cases[["variety", "flowering"]].merge(pd.DataFrame({"lat": lat, "lon": lon}), "cross")

    exact = project.forecast_fields(fields.assign(name=fields.index.astype(str)), DAY)

    means = exact.groupby(["variety", "flowering"])["probability"].mean()
    found = cases.set_index(["variety", "flowering"])["probability"][means.index]
    assert len(means) == 15
    assert np.ptp(means) > 0.1
    assert found.tolist() == pytest.approx(means.tolist(), abs=0.005)


def test_each_variety_is_shrunk_towards_its_own_usual_chance(project, monkeypatch):
    """Far ahead, little of a forecast is believed. The reference runs every member at each cell."""
    monkeypatch.setattr(
        type(PUBLISHED["us-brazil"]), "believed", lambda self, lead, source: 0 * lead + 0.2
    )
    quick = project.forecast(DAY).cases
    monkeypatch.setattr(sampling, "_FEW_MEMBERS", 100)

    exact = project.forecast(DAY).cases

    assert not quick["probability"].equals(exact["probability"])
    assert quick["probability"].tolist() == pytest.approx(exact["probability"].tolist(), abs=0.005)


def test_out_of_season_no_coming_day_is_forecast(project):
    day = pd.Timestamp("2024-07-10")

    cases = by_day(project.forecast(day).cases)

    assert pd.Timestamp(cases["flowering"].min()) > day + pd.Timedelta(days=14)
    assert cases["flowering"].nunique() == 7
