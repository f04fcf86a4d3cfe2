"""The demo, as a user runs it."""

import json
import re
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
from reports.archive import Archive
from reports.models import newest_model
from tests.support.bulletins import content_of


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder, program = tmp_path_factory.mktemp("user"), Path(sys.executable).with_name("phytocast")
    printed = subprocess.run(
        [program, "demo"], cwd=folder, check=True, capture_output=True, text=True
    )
    return folder / "demo", folder / printed.stdout.strip(), printed.stderr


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
    assert advice["Home Close"] == "sprayed"  # as it was told a week before


def test_the_diary_has_a_spray_for_just_the_fields_that_were_told_to(demo):
    archive = Archive(demo[0])
    told = archive.query("SELECT field, best_day AS date FROM field_risk WHERE advice = 'spray'")
    done = archive.query("SELECT field, date FROM diary WHERE event = 'spray'")

    assert len(told) == 2
    assert sorted(done.to_numpy().tolist()) == sorted(told.to_numpy().tolist())


def test_the_audit_prices_a_sprayed_field_and_a_spared_one_by_their_ratings(demo):
    audit = pd.read_csv(demo[0] / "synthetic-audit.csv").set_index("field")
    sprayed, spared = audit.loc["Mill Field"], audit.loc["West Bank"]
    unsprayed = synthetic.World.make(2019, 2024).head_blight(
        -35.02, -19.95, pd.Timestamp("2024-09-17"), "S"
    )

    assert list(sprayed[["advice", "sprayed", "epidemic"]]) == ["spray", True, True]
    assert list(spared[["advice", "sprayed", "epidemic"]]) == ["no_spray_needed", False, False]
    # The defaults in docs/decisions.md. The rating is rounded to a tenth of a point.
    assert sprayed["net_return_kg_ha"] == pytest.approx(0.55 * 46 * unsprayed - 200, abs=3)
    assert spared["net_return_kg_ha"] == 0 > spared["always_return_kg_ha"]


def test_the_closing_lines_give_the_audit_and_name_files_that_exist(demo):
    said = " ".join(demo[2].split())
    rated = pd.read_csv(demo[0] / "synthetic-audit.csv").dropna(subset="rating")
    earned, always = rated["net_return_kg_ha"].mean(), rated["always_return_kg_ha"].mean()
    named = re.findall(r"demo/\S+", said)

    assert "Mill Field spray 20 Sep 20 Sep" in said
    assert "West Bank no spray needed 20 Sep spared" in said
    assert f"{earned:.0f} kg/ha more than never spraying, and {earned - always:.0f} more" in said
    assert {"demo/synthetic-diary.csv", "demo/synthetic-audit.csv"} <= set(named)
    assert all((demo[0].parent / name).exists() for name in named)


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
