"""Write a synthetic region's files, then train, advise and audit from them as from anyone's."""

import sys
from collections.abc import Iterable, Iterator, Sequence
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
from forecast.training.audit import ANSWERS
from jobs.points import likely_range, weather_ahead_at_points
from jobs.run import run
from jobs.surveys import train, verify
from jobs.workspace import Workspace
from reports.archive import Archive
from reports.exports import write_table
from reports.web.site import refresh_pages

Entry = tuple[str, date, str, str]
"""A row of the diary: its field, date, event and value."""

ISSUE = date(2024, 9, 20)
_MORNINGS = (ISSUE - timedelta(weeks=1), ISSUE)
_RATED_AFTER = timedelta(weeks=3)  # from flowering
_FIRST_YEAR = 2019
_PIXEL = 0.005  # degrees
_SCENE_AGES = range(32, 100, 11)  # days from sowing; canopy factors read none earlier
_MARK = "# SYNTHETIC: written by `phytocast demo`. Every place and number here is invented.\n"
_DIARY_SETTINGS = '\n[diary]\npath = "synthetic-diary.csv"\n'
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
{diary}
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
    """Advise five fields on two mornings, keep their diary, and audit the advice.

    The tables go in ``folder``, and a summary to standard error. Returns the last bulletin's path.
    """
    settings, text = folder / "phytocast.toml", _MARK + _SETTINGS.format(diary=_DIARY_SETTINGS)
    _require_unused(folder, home, settings, text)
    write_region(folder)
    settings.write_text(text, encoding="utf-8")
    (diary := folder / "synthetic-diary.csv").write_text("field,date,event,value\n")
    workspace = Workspace.open(settings, home, progress)
    train(workspace, _MORNINGS[0])
    archive = Archive(workspace.home)

    for morning in _MORNINGS:
        bulletin = run(workspace, morning)
        decisions = archive.query("FROM field_risk WHERE issue_date = ?", [morning])
        _enter(diary, _sprays(decisions))
    write_table(decisions, folder / "synthetic-decisions.csv")
    members = weather_ahead_at_points(workspace, folder / "synthetic-fields.csv", ISSUE)
    ahead = likely_range(members).to_dataframe(["name", "date"]).round(2).reset_index()
    write_table(ahead, folder / "synthetic-weather-ahead.csv")

    _enter(diary, _ratings(workspace, decisions, sprayed=set(pd.read_csv(diary)["field"])))
    verify(workspace)
    audit = archive.query("FROM advice_record ORDER BY field")
    write_table(audit, folder / "synthetic-audit.csv")
    refresh_pages(workspace.home, workspace.path.parent)
    print(_summary(audit, folder, workspace.home), file=sys.stderr)
    return bulletin


def _require_unused(folder: Path, home: Path | None, settings: Path, own_text: str) -> None:
    own_lines = set(own_text.encode().splitlines())
    if settings.exists() and not set(settings.read_bytes().splitlines()) <= own_lines:
        raise InputError(f"{settings} is not the demo's own. Give the demo another folder.")
    if (
        home
        and home.resolve() != folder.resolve()
        and not settings.exists()
        and any(home.glob("*/"))
    ):
        raise InputError(f"{home} is in use, and synthetic results must not mix with real ones.")


def _sprays(decisions: pd.DataFrame) -> Iterator[Entry]:
    """Each field that is told to spray is sprayed, on the best day."""
    for field in decisions[decisions["advice"] == "spray"].to_dict("records"):
        yield field["field"], field["best_day"], "spray", ""


def _ratings(workspace: Workspace, fields: pd.DataFrame, sprayed: set[str]) -> Iterator[Entry]:
    """What the invented weather brought to the fields that were seen to flower."""
    world, spray = synthetic.World.make(_FIRST_YEAR, ISSUE.year), workspace.disease("fhb").spray
    assert spray is not None
    for field in fields[fields["flowering_basis"] == "seen"].to_dict("records"):
        flowering = pd.Timestamp(field["flowering"])
        index = world.head_blight(field["lat"], field["lon"], flowering, field["variety"])
        if field["field"] in sprayed:
            index *= 1 - spray.control
        yield field["field"], flowering + _RATED_AFTER, "rating", f"{index:.1f}"


def _enter(diary: Path, entries: Iterable[Entry]) -> None:
    with diary.open("a", encoding="utf-8") as file:
        for field, day, event, value in entries:
            file.write(f"{field},{day:%Y-%m-%d},{event},{value}\n")


def _summary(audit: pd.DataFrame, folder: Path, home: Path) -> str:
    """The audit of the fields that got an answer, and where to look for more."""
    dates = dict.fromkeys(["told_on", "sprayed_on"], "datetime64[s]")
    answered = audit[audit["advice"].isin(ANSWERS)].astype(dates)
    saving = answered["net_return_kg_ha"] - answered["always_return_kg_ha"]
    table = pd.DataFrame(
        {
            "Field": answered["field"],
            "Advice": answered["advice"].str.replace("_", " "),
            "Told on": answered["told_on"].dt.strftime("%d %b"),
            "Sprayed on": answered["sprayed_on"].dt.strftime("%d %b").fillna("spared"),
            "Rating, %": answered["rating"],
        }
    )
    return f"""
The demo's fields, with the sprays and ratings in their diary:

{table.to_string(index=False)}

The audit: the advice earned {answered["net_return_kg_ha"].mean():.0f} kg/ha more than never \
spraying, and {saving.mean():.0f} more than always spraying.
The data is invented, so these figures show no skill.

Each field's advice on {ISSUE:%d %b}  {folder / "synthetic-decisions.csv"}
The diary                      {folder / "synthetic-diary.csv"}
The audit                      {folder / "synthetic-audit.csv"}
The growers' pages             {home / "web" / "index.html"}
The bulletin:"""


def write_region(folder: Path) -> None:
    """The region's inputs and its settings, with no diary."""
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
    (folder / "phytocast.toml").write_text(_MARK + _SETTINGS.format(diary=""), encoding="utf-8")


def _write_raster(path: Path, bands: Sequence[str], values: Floats) -> None:
    transform = from_origin(synthetic.WEST, synthetic.NORTH, _PIXEL, _PIXEL)
    write_geotiff(
        path, dict(zip(bands, values.astype("float32"), strict=True)), "EPSG:4326", transform
    )
