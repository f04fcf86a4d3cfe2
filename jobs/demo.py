"""Write a synthetic region's files, then train, run and publish from them as from anyone's."""

from collections.abc import Sequence
from datetime import date, timedelta
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from rasterio.transform import from_origin

from data_sources.storage.geotiff import write_geotiff
from forecast import synthetic
from forecast.arrays import Floats
from forecast.errors import InputError
from forecast.progress import Progress
from jobs.points import likely_range, weather_ahead_at_points
from jobs.run import run
from jobs.surveys import train
from jobs.workspace import Workspace
from reports.archive import Archive
from reports.exports import write_table
from reports.web.site import refresh_pages

ISSUE = date(2024, 9, 20)
_FIRST_YEAR = 2019
_PIXEL = 0.005  # degrees
_SCENE_AGES = range(32, 100, 11)  # days from sowing; canopy factors read none earlier
_MARK = "# SYNTHETIC: written by `phytocast demo`. Every place and number here is invented.\n"
_SETTINGS = """
[region]
name = "Synthetic Island"
synthetic = true
boundaries = "synthetic-districts.geojson"
district_column = "name"
crop_area_column = "wheat_ha"
elevation = "synthetic-elevation.tif"
timezone = "Etc/GMT+1"

[crop]
kind = "spring_wheat"
variety = "MS"
sowing = "06-20"
sowing_spread_days = 14
flowering = "09-22"

[[stations]]
source = "files"
path = "synthetic-stations.csv"

[[forecasts]]
source = "files"
path = "synthetic-forecasts.csv"

[[imagery]]
source = "files"
path = "synthetic-scenes"

[fields]
path = "synthetic-fields.csv"

[disease.fhb]
surveys = "synthetic-surveys.csv"
value_column = "fhb_index"
epidemic_at = 10
"""
_FIELDS = """\
name,lat,lon,sowing,flowering,variety,previous_crop
Mill Field,-35.02,-19.95,,2024-09-17,S,maize
West Bank,-34.98,-20.22,,2024-09-14,MR,soy
Long Acre,-35.10,-20.10,,2024-09-19,MS,soy
High Pasture,-34.92,-19.85,2024-06-24,,MS,
Home Close,-34.90,-20.12,,2024-09-08,S,maize
"""


def run_demo(folder: Path, home: Path | None, progress: Progress) -> Path:
    """Returns the bulletin's path. The decisions and the weather ahead go in ``folder``."""
    settings = folder / "phytocast.toml"
    own_lines = set((_MARK + _SETTINGS).encode().splitlines())
    if settings.exists() and not set(settings.read_bytes().splitlines()) <= own_lines:
        raise InputError(f"{settings} is not the demo's own. Give the demo another folder.")
    if (
        home
        and home.resolve() != folder.resolve()
        and not settings.exists()
        and any(home.glob("*/"))
    ):
        raise InputError(f"{home} is in use, and synthetic results must not mix with real ones.")
    write_region(folder)
    workspace = Workspace.open(settings, home, progress)
    train(workspace, ISSUE)
    bulletin = run(workspace, ISSUE)
    decisions = Archive(workspace.home).query("FROM field_risk WHERE issue_date = ?", [ISSUE])
    write_table(decisions, folder / "synthetic-decisions.csv")
    members = weather_ahead_at_points(workspace, folder / "synthetic-fields.csv", ISSUE)
    ahead = likely_range(members).to_dataframe(["name", "date"]).round(2).reset_index()
    write_table(ahead, folder / "synthetic-weather-ahead.csv")
    refresh_pages(workspace.home)
    return bulletin


def write_region(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    world = synthetic.World.make(_FIRST_YEAR, ISSUE.year)
    days = world.days[world.days <= pd.Timestamp(ISSUE)]
    issues = days[
        (days.year >= ISSUE.year - 3) & (days.day_of_year > 240) & (days.day_of_year < 285)
    ]
    stations = world.stations()
    tables = {
        "stations": stations[stations["date"] < pd.Timestamp(ISSUE)],
        "forecasts": world.forecasts(issues),
        "surveys": world.surveys(range(_FIRST_YEAR, ISSUE.year), per_year=36),
    }
    for name, table in tables.items():
        table.to_csv(folder / f"synthetic-{name}.csv", index=False)
    (folder / "synthetic-fields.csv").write_text(_FIELDS, encoding="utf-8")
    (folder / "synthetic-districts.geojson").write_text(synthetic.districts().to_json())
    rows, columns = np.mgrid[:100, :140] + 0.5
    lat, lon = synthetic.NORTH - _PIXEL * rows, synthetic.WEST + _PIXEL * columns
    _write_raster(
        folder / "synthetic-elevation.tif", ["elevation"], synthetic.elevation(lat, lon)[None]
    )
    (scenes := folder / "synthetic-scenes").mkdir(exist_ok=True)
    for year, age in product(range(_FIRST_YEAR, ISSUE.year + 1), _SCENE_AGES):
        if (day := date(year, 6, 20) + timedelta(days=age)) < ISSUE:
            values = synthetic.reflectance(year, age, lat, lon)
            _write_raster(scenes / f"synthetic-{day}.tif", synthetic.SCENE_BANDS, values)
    (folder / "phytocast.toml").write_text(_MARK + _SETTINGS, encoding="utf-8")


def _write_raster(path: Path, bands: Sequence[str], values: Floats) -> None:
    transform = from_origin(synthetic.WEST, synthetic.NORTH, _PIXEL, _PIXEL)
    write_geotiff(
        path, dict(zip(bands, values.astype("float32"), strict=True)), "EPSG:4326", transform
    )
