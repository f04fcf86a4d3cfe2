"""The Python interface: its page in the manual, and what that page promises."""

import inspect
import subprocess
import sys
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio

import phytocast as public
from jobs import demo
from tests.manual.python_page import compare, run_page
from tests.support.manual import ROOT, page
from tests.support.region import stations, world, write_region


def test_the_page_gives_what_the_commands_give(phytocast, tmp_path, monkeypatch):
    """On the demo's files, made quick. ``.ci/wheel`` runs it from an installed wheel."""
    monkeypatch.chdir(tmp_path)
    demo.write_region(tmp_path)
    settings = Path("phytocast.toml")
    text = settings.read_text().replace("[region]", "[region]\nresolution_m = 2000")
    for source in ("forecasts", "imagery"):
        start = text.index(f"[[{source}]]")
        text = text[:start] + text[text.index("\n\n", start) :]
    settings.write_text(text + 'model = "ridge"\nvariables = ["rh_pct"]\n')

    names = run_page(ROOT / "docs" / "python.md")
    compare(names, lambda *words: phytocast("--home", "commands", *words).out)

    assert names["auc"].mean() > 0.6
    assert float(names["humidity"].mean()) == pytest.approx(
        float(names["weather"]["rh_pct"][-2:].mean()), abs=5
    )
    assert Path("drafts/bulletin.pdf").exists()
    assert not Path("home/bulletins/2024-09-13/bulletin.pdf").exists()
    with rasterio.open("home/bulletins/2024-09-13/risk-fhb.tif") as raster:
        np.testing.assert_array_equal(names["chance"], raster.read(1))
        assert raster.xy(0, 0) == (names["chance"].x[0], names["chance"].y[0])


def test_a_forecast_writes_nothing_and_holds_the_rows_that_it_would_archive(tmp_path):
    project = public.Project.open(write_region(tmp_path), tmp_path / "home")

    forecast = project.forecast("2024-09-20")

    assert not (tmp_path / "home").exists()
    project.archive(forecast)
    archived = public.Archive(project.home).query("FROM district_risk")
    assert list(archived["probability"]) == list(forecast.districts["probability"])
    assert list(archived["spray_until"]) == list(forecast.districts["spray_until"])


def test_places_may_be_a_file_a_table_or_shapes_in_any_projection(tmp_path):
    project = public.Project.open(write_region(tmp_path))
    table = world().surveys(range(2023, 2024), 5).assign(name=list("abcde"))
    table.to_csv(tmp_path / "fields.csv", index=False)
    points = gpd.points_from_xy(table["lon"], table["lat"], crs=4326)
    shapes = gpd.GeoDataFrame(table.drop(columns=["lat", "lon"]), geometry=points).to_crs(32727)

    from_file = project.factors(tmp_path / "fields.csv")

    assert from_file["rh_flowering-5+5"].between(40, 100).all()
    for places in (table, shapes):
        pd.testing.assert_frame_equal(project.factors(places), from_file, atol=1e-6)


def test_a_factor_is_the_mean_of_the_weather_in_its_window(tmp_path):
    project = public.Project.open(write_region(tmp_path))
    field = pd.DataFrame([{"name": "a", "lat": -35, "lon": -20, "flowering": "2023-09-20"}])

    humidity = project.weather(field, "2023-09-15", "2023-09-25")["rh_pct"]

    assert project.factors(field)["rh_flowering-5+5"][0] == pytest.approx(float(humidity.mean()))


def test_a_project_notices_that_its_files_changed(tmp_path):
    project, point = public.Project.open(write_region(tmp_path)), stations().head(1)
    point = point.rename(columns={"station": "name"})[["name", "lat", "lon"]]
    before = project.weather(point, "2024-09-01", "2024-09-01")["rh_pct"].item()

    write_region(tmp_path, weather=stations().assign(rh_pct=lambda days: days["rh_pct"] - 10))

    after = project.weather(point, "2024-09-01", "2024-09-01")["rh_pct"].item()
    assert after == pytest.approx(before - 10)


@pytest.mark.parametrize("name", ["forecast.py", "reports.py", "jobs/__init__.py"])
def test_a_users_file_that_hides_one_of_our_packages_is_named(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("")

    done = subprocess.run(
        [sys.executable, "-c", "import phytocast"], cwd=tmp_path, capture_output=True, text=True
    )

    assert f"{name.split('/')[0]} hides phytocast's own package" in done.stderr


@pytest.mark.parametrize("name", public.__all__)
def test_each_public_name_is_on_the_page_and_describes_its_parameters(name):
    own = getattr(public, name)
    methods = [each for key, each in vars(own).items() if key[0] != "_" and callable(each)]

    assert name in page("python")
    assert all(each.__doc__ for each in [own, *methods])
    if name in ("Project", "Archive"):
        for method in methods:
            missing = set(inspect.signature(method).parameters) - {"self"}
            assert [each for each in missing if each not in method.__doc__] == []
