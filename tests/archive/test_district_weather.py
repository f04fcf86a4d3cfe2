"""The view of each district's daily weather."""

import shutil

import numpy as np
import pandas as pd
import pytest
from pyproj import Transformer

from forecast.fields import Fields
from phytocast import Archive, Project
from tests.support.region import forecasts, stations, write_region

DAY = pd.Timestamp("2024-09-20")
NAMES = ["tmean_c", "rh_pct", "rain_mm"]
AHEAD = '[[forecasts]]\npath = "ahead.csv"'
SILENT = pd.to_datetime(["2024-09-01", "2024-09-19"])


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """No station reported on two days. A weather forecast covers only the second."""
    folder, days = tmp_path_factory.mktemp("region"), stations()
    forecasts("2024-09-19", DAY).to_csv(folder / "ahead.csv", index=False)
    weather = days[~days["date"].isin(SILENT)]
    project = Project.open(write_region(folder, weather=weather, more=AHEAD))
    project.archive(project.forecast(DAY))
    return project


def view(home):
    rows = Archive(home).query("FROM district_weather")
    return rows.assign(date=pd.to_datetime(rows["date"]))


def test_a_districts_day_is_the_mean_of_the_weather_at_all_its_cells(project):
    land, region = project.workspace.land, project.workspace.region
    cells = Fields.joined([land.cells(part)[0] for part in region.tiles()])
    lon, lat = Transformer.from_crs(region.crs, 4326, always_xy=True).transform(*cells.places.xy.T)
    points = pd.DataFrame({"name": np.arange(len(cells)).astype(str), "lat": lat, "lon": lon})
    observed = project.weather(points, "2024-09-02", "2024-09-18")[NAMES].to_dataframe()
    ahead = project.weather_ahead(points, DAY)[NAMES].mean("member").to_dataframe()
    at_cells = pd.concat([observed.reset_index(), ahead.reset_index().query("date >= @DAY")])
    district = region.districts["name"].to_numpy()[cells.district[at_cells["name"].astype(int)]]
    expected = at_cells.assign(district=district).groupby(["district", "date"])[NAMES].mean()

    found = view(project.workspace.home).set_index(["district", "date"]).loc[expected.index]

    errors = (found[NAMES] - expected).abs().max(skipna=False)
    assert len(expected) > 25 * len(region.districts)
    assert (errors < [0.1, 0.3, 0.5]).all(), errors
    assert expected.groupby("date")["rain_mm"].std().max() > 1  # so one mean cannot serve for all


def test_each_day_says_where_it_came_from_and_a_missing_one_is_never_dry(project):
    rows = view(project.workspace.home)
    sources = rows.fillna({"source": "none"}).groupby("date")["source"].agg(set)

    assert not rows.duplicated(["district", "date"]).any()
    assert sources.index[0] == DAY - pd.Timedelta(days=28)
    assert sources[SILENT].tolist() == [{"none"}, {"filled"}]
    assert set.union(*sources[: DAY - pd.Timedelta(days=1)].drop(SILENT)) == {"observed"}
    assert set.union(*sources[DAY:]) == {"forecast"}
    assert (rows["rain_mm"].isna() == (rows["date"] == SILENT[0])).all()


def test_a_run_of_an_earlier_release_has_no_rows(project, tmp_path):
    shutil.copytree(project.workspace.home / "archive", tmp_path / "archive")
    next(tmp_path.glob("archive/*/*/district_weather.parquet")).unlink()

    assert view(tmp_path).empty
    assert len(Archive(tmp_path).query("FROM district_risk"))
