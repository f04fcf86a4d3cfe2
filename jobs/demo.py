"""Write a synthetic region's files, then train and run on them as on anyone's."""

from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
from rasterio.transform import from_origin

from forecast import synthetic
from forecast.errors import InputError
from forecast.progress import Progress
from jobs.project import Project
from jobs.run import run
from jobs.train import train

ISSUE = date(2024, 9, 20)
_FIRST_YEAR = 2016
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

[disease.fhb]
surveys = "synthetic-surveys.csv"
value_column = "fhb_index"
epidemic_at = 10
"""


def run_demo(folder: Path, home: Path | None, progress: Progress) -> Path:
    settings = folder / "phytocast.toml"
    if settings.exists() and settings.read_bytes().split() != (_MARK + _SETTINGS).encode().split():
        raise InputError(f"{settings} is not the demo's own. Give the demo another folder.")
    if (
        home
        and home.resolve() != folder.resolve()
        and not settings.exists()
        and any(home.glob("*/"))
    ):
        raise InputError(f"{home} is in use, and synthetic results must not mix with real ones.")
    write_region(folder)
    project = Project.open(settings, home, progress)
    train(project, ISSUE)
    return run(project, ISSUE)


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
        "surveys": world.surveys(range(_FIRST_YEAR, ISSUE.year)),
    }
    for name, table in tables.items():
        table.to_csv(folder / f"synthetic-{name}.csv", index=False)
    (folder / "synthetic-districts.geojson").write_text(synthetic.districts().to_json())
    step, west, north = 0.005, synthetic.WEST, synthetic.NORTH
    rows, columns = np.mgrid[:100, :140] + 0.5
    heights = synthetic.elevation(north - step * rows, west + step * columns).astype("float32")
    transform = from_origin(west, north, step, step)
    path = folder / "synthetic-elevation.tif"
    with rasterio.open(
        path, "w", "GTiff", 140, 100, 1, "EPSG:4326", transform, "float32"
    ) as raster:
        raster.write(heights, 1)
    (folder / "phytocast.toml").write_text(_MARK + _SETTINGS, encoding="utf-8")
