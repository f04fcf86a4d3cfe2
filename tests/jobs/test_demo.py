"""The demo, as a user runs it."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
from pypdf import PdfReader

from forecast import synthetic
from jobs.demo import ISSUE
from reports.models import newest_model
from tests.support.bulletins import content_of


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder, program = tmp_path_factory.mktemp("user"), Path(sys.executable).with_name("phytocast")
    printed = subprocess.run(
        [program, "demo"], cwd=folder, check=True, capture_output=True, text=True
    )
    return folder / "demo", folder / printed.stdout.strip()


def test_every_page_is_labelled_synthetic(demo):
    pages = PdfReader(demo[1]).pages

    assert len(pages) >= 3
    assert all("SYNTHETIC DATA" in page.extract_text() for page in pages)


def test_training_selects_canopy_and_weather_and_is_scored_with_forecasts(demo):
    card = newest_model(demo[0], "fhb", ISSUE)
    weights = card.model.weights

    assert weights[: len(card.model.factors)].sum() > 0.1
    assert weights[-len(card.model.canopy) :].sum() > 0.1
    assert card.model.fallback.parts
    assert {skill.source for skill in card.skills} == {"observed", "past_seasons", "forecast"}


def test_the_forecast_follows_the_canopy_where_seen_and_the_weather_where_not(demo):
    with rasterio.open(demo[1].with_name("risk-fhb.tif")) as raster:
        risk = raster.read(1)
        x, y = raster.xy(*np.indices(risk.shape).reshape(2, -1))
        lon, lat = np.array(rasterio.warp.transform(raster.crs, "EPSG:4326", x, y))
    with rasterio.open(demo[1].with_name("cells-fhb.tif")) as raster:
        weather_only = raster.read(raster.descriptions.index("weather_only") + 1).ravel()
    thickness = synthetic.density(ISSUE.year, lat, lon)

    def slope(cells):
        """Of the logit on thickness, apart from the weather's gradient."""
        terms = np.c_[thickness, lon + 20, (lon + 20) ** 2, lat + 35, np.ones(len(lat))][cells]
        chance = risk.ravel()[cells]
        return np.linalg.lstsq(terms, np.log(chance / (1 - chance)))[0][0]

    assert np.isfinite(risk.ravel()[weather_only == 1]).sum() > 1000
    assert slope(weather_only == 0) > 0.5 > 0.25 > abs(slope(weather_only == 1))


def test_the_bulletin_shows_the_canopy(demo):
    said = " ".join(content_of(demo[0], ISSUE)["diseases"][0]["canopy"])

    for phrase in ("days ago", "from the weather alone"):
        assert phrase in said


def test_the_fields_get_decisions_both_ways(demo):
    advice = pd.read_csv(demo[0] / "synthetic-decisions.csv").set_index("field")["advice"]

    assert advice["Mill Field"] == "spray"  # susceptible, after maize
    assert advice["West Bank"] == "no_spray_needed"  # resistant, after soy
    assert advice["Home Close"] == "window_closed"  # it flowered twelve days ago


def test_the_weather_forecast_grows_less_sure_with_lead(demo):
    ahead = pd.read_csv(demo[0] / "synthetic-weather-ahead.csv")
    width = (ahead["rh_pct_high"] - ahead["rh_pct_low"]).groupby(ahead["date"]).mean()

    assert width.index[0] == str(ISSUE)
    assert 0 < width.iloc[0] < width.iloc[7]


def test_the_pages_show_the_forecast(demo):
    latest = json.loads((demo[0] / "web/api/v1/latest.json").read_bytes())

    assert (latest["issue_date"], latest["synthetic"]) == (str(ISSUE), True)
    assert (demo[0] / "web/index.html").exists()


def test_the_demo_never_overwrites_a_users_settings(phytocast, tmp_path):
    (tmp_path / "phytocast.toml").write_text("# mine")

    assert "another folder" in phytocast("demo", tmp_path).err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["# mine"]
