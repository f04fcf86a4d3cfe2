"""A small synthetic region on disk, quick enough to forecast in a second or two."""

from functools import cache

import pandas as pd

from forecast import synthetic

SETTINGS = """
[region]
name = "Test Island"
synthetic = true
boundaries = "districts.geojson"
crop_area_column = "wheat_ha"
timezone = "{timezone}"
resolution_m = {resolution}
{region}

[crop]
kind = "spring_wheat"
variety = "MS"
sowing = "06-20"
flowering = "09-22"
{crop}

[[stations]]
path = "stations.csv"

{more}
"""
SURVEYS = """
[disease.fhb]
surveys = "surveys.csv"
value_column = "fhb_index"
epidemic_at = 10
"""


@cache
def world():
    return synthetic.World.make(2021, 2024)


@cache
def _stations():
    return world().stations(9)


def stations():
    """Four seasons of daily readings, to the end of 2024."""
    return _stations().copy()


def forecasts(*issues):
    return world().forecasts(pd.DatetimeIndex(issues))


def write_region(
    folder,
    *,
    districts=None,
    weather=None,
    timezone="Etc/GMT+1",
    resolution=2000,
    region="",
    crop="",
    more="",
    model="us-humidity",
):
    """Returns the settings file. ``region``, ``crop`` and ``more`` add lines to it.

    Unless ``more`` has diseases of its own, head blight uses ``model``. The published equation is
    the usual one here, since its chances can be worked out by hand.
    """
    if "[disease." not in more.replace("[disease.fhb.spray]", ""):
        more += f'\n[disease.fhb]\nmodel = "{model}"\n'
    folder.mkdir(parents=True, exist_ok=True)
    districts = synthetic.districts() if districts is None else districts
    (folder / "districts.geojson").write_text(districts.to_json())
    (stations() if weather is None else weather).to_csv(folder / "stations.csv", index=False)
    if "surveys.csv" in more:
        world().surveys(range(2021, 2025)).to_csv(folder / "surveys.csv", index=False)
    text = SETTINGS.format(
        timezone=timezone, resolution=resolution, region=region, crop=crop, more=more
    )
    (folder / "phytocast.toml").write_text(text, encoding="utf-8")
    return folder / "phytocast.toml"
