"""One date's surveys of the synthetic region, whose disease follows the crop's thickness."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
from rasterio.transform import from_origin

from data_sources.storage.geotiff import write_geotiff
from forecast import synthetic
from tests.support.region import stations, write_region

DAY = date(2024, 9, 27)
SOWN = date(2024, 6, 20)
SETTINGS = """
[disease.fhb]
surveys = "visit.csv"
value_column = "incidence"
epidemic_above = 0
variables = ["rh_pct"]
"""
SCENES = '[[imagery]]\nsource = "files"\npath = "scenes"\n'


def thickness(lat, lon):
    return synthetic.density(2024, np.asarray(lat), np.asarray(lon))


def visit(count=90):
    random = np.random.default_rng(0)
    lat, lon = random.uniform(-35.15, -34.85, count), random.uniform(-20.22, -19.78, count)
    incidence = np.maximum(20 * thickness(lat, lon) + random.normal(0, 1, count), 0)
    return pd.DataFrame({"lat": lat, "lon": lon, "date": DAY, "incidence": incidence}).round(4)


def season():
    days = stations()
    return days[days["date"].between("2024-06-01", "2024-10-31")]


def write_scene(folder, day, *, shown=None):
    """``shown`` is the day whose crop and clouds it shows, if not its own."""
    rows, columns = np.mgrid[:50, :70] + 0.5
    lat, lon = synthetic.NORTH - 0.01 * rows, synthetic.WEST + 0.01 * columns
    values = synthetic.reflectance(2024, ((shown or day) - SOWN).days, lat, lon).astype("float32")
    place = from_origin(synthetic.WEST, synthetic.NORTH, 0.01, 0.01)
    bands = dict(zip(synthetic.SCENE_BANDS, values, strict=True))
    write_geotiff(folder / "scenes" / f"{day}.tif", bands, "EPSG:4326", place)


def write_visit(folder, surveys=None, *, scenes=False, weather=None, more="", **region):
    """Returns the settings file."""
    weather = season() if weather is None else weather
    path = write_region(folder, weather=weather, more=SCENES * scenes + SETTINGS + more, **region)
    (visit() if surveys is None else surveys).to_csv(folder / "visit.csv", index=False)
    for before in (25, 15, 5) if scenes else ():
        write_scene(folder, DAY - timedelta(days=before))
    return path
