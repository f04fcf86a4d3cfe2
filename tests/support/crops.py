"""Regions of maize, soybean and potato, with hourly stations."""

import geopandas as gpd
import numpy as np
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


def steady_hours(first, last, humid=None, **columns):
    """Hours at one station, of 18 °C and 60%, with a ripple so that no sensor looks stuck.

    ``humid`` lists the first and last stamps of spells at 95%.
    """
    time = pd.date_range(first, last, freq="h")
    ripple, humidity = 0.3 * np.sin(np.arange(len(time))), np.full(len(time), 60.0)
    for start, end in humid or ():
        humidity[(time >= start) & (time <= end)] = 95
    weather = {"tmean_c": 18 + ripple, "rh_pct": humidity + ripple, "rain_mm": 0.0}
    return pd.DataFrame({"station": "a", "time": time, "lat": 43, "lon": -89} | weather | columns)
