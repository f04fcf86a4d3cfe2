"""Regions of maize, soybean and potato, with hourly stations."""

import geopandas as gpd
import pandas as pd
import shapely

from tests.support.region import write_region

CROPS = """
[[crop]]
kind = "maize"
sowing = "05-01"
flowering = "07-20"

[[crop]]
kind = "soybean"
sowing = "05-15"
flowering = "07-05"

[[crop]]
kind = "potato"
sowing = "05-01"
"""
WHEAT = '[[crop]]\nkind = "winter_wheat"\nsowing = "10-01"\nflowering = "06-10"\n'


def one_district(lat, lon):
    box = shapely.box(lon - 0.05, lat - 0.05, lon + 0.05, lat + 0.05)
    return gpd.GeoDataFrame({"name": ["Home"]}, geometry=[box], crs=4326)


def write_crops(
    folder, weather, crops=CROPS, more="", *, districts=None, timezone="UTC", region=""
):
    """Returns the settings file. Unless ``more`` names diseases, each crop has its usual ones."""
    districts = one_district(43, -89) if districts is None else districts
    settings = write_region(folder, districts=districts, weather=weather)
    settings.write_text(
        f'[region]\nname = "Test"\nboundaries = "districts.geojson"\ntimezone = "{timezone}"\n'
        f'resolution_m = 2000\n{region}\n{crops}\n[[stations]]\npath = "stations.csv"\n{more}',
        encoding="utf-8",
    )
    return settings


def tool_hours(data):
    """The Crop Risk Tool's own test weather as one station. Its clock is taken for UTC."""
    hours = pd.read_csv(data / "crop-risk-tool" / "hourly.csv.gz", parse_dates=["date"])
    time = hours.pop("date") + pd.to_timedelta(hours.pop("hour"), "h")
    ours = {"temp": "tmean_c", "dew_point": "dew_point_c", "rh": "rh_pct", "rain": "rain_mm"}
    return hours.rename(columns=ours).assign(time=time, station="tool", lat=43, lon=-89)


def tool_values(data):
    return pd.read_csv(data / "crop-risk-tool" / "expected.csv", index_col="date", parse_dates=True)
