"""The files that ``benchmarks.features`` times each feature on, at any multiple of a small size.

The region is the northern Netherlands, with its real stations. Its fields, surveys, weather
forecasts and readers are invented, as are the spectra and the drone trial: they measure time, never
skill.
"""

import shutil
from datetime import date, datetime

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from benchmarks.archive import repeat_run
from benchmarks.reference import DATA
from data_sources.storage.diary import DiaryStore
from jobs.demo import write_region
from jobs.plots import write_trial
from jobs.project import Project
from tests.forecast.spectra.canopies import NM, UTM_22S, canopies, table, write_cube

ISSUE = date(2024, 6, 5)
_SETTINGS = """
[[forecasts]]
source = "files"
path = "forecasts.csv"

[disease.fhb]
surveys = "surveys.csv"
value_column = "fhb_index"
epidemic_at = 10
"""


def region(folder, times):
    """Settings, and an archive of 15 days ``times`` over. The folder is also the home folder."""
    shutil.copytree(DATA / "netherlands", folder, copy_function=shutil.copyfile)
    folder.chmod(0o755)
    random = np.random.default_rng(0)
    outline = gpd.read_file(folder / "provinces.geojson").to_crs(4326).union_all()
    fields = _points(outline, 500 * times, random)
    fields["sowing"] = _scattered(["2023-10-15"] * len(fields), random)
    fields["variety"] = random.choice(["S", "MS", "MR"], len(fields))
    fields.to_csv(folder / "fields.csv", index=False)
    fields[["name", "lat", "lon"]][: 100 * times].to_csv(folder / "points.csv", index=False)
    _surveys(outline, 48 * times, random).to_csv(folder / "surveys.csv", index=False)
    days = pd.date_range(end=ISSUE, periods=15 * times)
    stations = pd.read_csv(folder / "positions.csv")
    _forecasts(stations, days, random).to_csv(
        folder / "forecasts.csv", index=False, float_format="%.3f"
    )
    readers = [f"reader{number}@example.org" for number in range(30 * times)]
    pd.DataFrame({"email": readers}).to_csv(folder / "recipients.csv", index=False)
    seats = shapely.multipoints(fields[["lon", "lat"]][: 50 * times].to_numpy())
    districts = shapely.intersection(shapely.get_parts(shapely.voronoi_polygons(seats)), outline)
    names = [f"District {number}" for number in range(len(districts))]
    gpd.GeoDataFrame({"name": names}, geometry=districts, crs=4326).to_file(folder / "many.gpkg")
    with (folder / "phytocast.toml").open("a") as settings:
        settings.write(_SETTINGS)
    Project.open(folder / "phytocast.toml").run(ISSUE)
    repeat_run(folder, days.date)


def growers(folder, times):
    """The region with its fields registered, five to a reader. One in ten has a diary entry."""
    region(folder, times)
    fields = pd.read_csv(folder / "fields.csv")
    fields["email"] = [f"reader{row // 5}@example.org" for row in range(len(fields))]
    fields.assign(id=fields["name"]).to_csv(folder / "fields.csv", index=False)
    with (folder / "phytocast.toml").open("a") as settings:
        settings.write('[fields]\npath = "fields.csv"\n[diary]\nurl = "http://127.0.0.1"\n')
    store = DiaryStore(folder)
    secrets = store.secrets(fields["email"].unique())
    spray = dict.fromkeys(["value", "text", "disease"]) | {"event": "spray", "strip": False}
    for field in fields[::10].itertuples():
        place = {"field_id": field.name, "field": field.name, "lat": field.lat, "lon": field.lon}
        entry = spray | place | {"date": "2024-06-03"}
        store.add(store.account(secrets[field.email]), entry, datetime(2024, 6, 3, 18))


def _points(outline, count, random):
    west, south, east, north = outline.bounds
    lon, lat = random.uniform((west, south), (east, north), (10 * count, 2)).round(5).T
    inside = pd.DataFrame({"lat": lat, "lon": lon})[shapely.contains_xy(outline, lon, lat)]
    return inside[:count].assign(name=[f"Field {number}" for number in range(count)])


def _scattered(days, random):
    return pd.to_datetime(days) + pd.to_timedelta(random.integers(-8, 9, len(days)), "D")


def _surveys(outline, count, random):
    """Six seasons, in which susceptible varieties have more disease.

    The last season's fields flower together, so that ``verify`` reads two mornings for any count.
    """
    surveys = _points(outline, count, random).drop(columns="name")
    surveys["flowering"] = _scattered([f"{2019 + row % 6}-06-08" for row in range(count)], random)
    surveys.loc[surveys["flowering"] > "2024", "flowering"] = pd.Timestamp("2024-06-12")
    resistance = random.integers(3, size=count)
    surveys["resistance"] = np.array(["S", "MS", "MR"])[resistance]
    surveys["fhb_index"] = np.exp(random.normal(2.8 - 0.8 * resistance, 0.6)).clip(0, 90).round(1)
    return surveys


def _forecasts(stations, issues, random):
    """Ten members of 15 days at each station, which know only the time of year."""
    index = pd.MultiIndex.from_product([issues, range(10), range(15), range(len(stations))])
    issue, member, lead, station = map(index.get_level_values, range(4))
    day = issue + pd.to_timedelta(lead, "D")
    tmean = random.normal(10 - 7 * np.cos((day.day_of_year - 20) / 58.1), 3)
    rows = stations[["lat", "lon"]].iloc[station].reset_index(drop=True)
    return rows.assign(
        issue_date=issue,
        date=day,
        member=member,
        tmean_c=tmean,
        tmin_c=tmean - 4,
        tmax_c=tmean + 4,
        rh_pct=random.uniform(65, 95, len(rows)),
        rain_mm=random.normal(0, 5, len(rows)).clip(0),
    )


def scenes(folder, times):
    """The demo's region, which has satellite scenes."""
    write_region(folder)
    points = _points(shapely.box(-20.2, -35.1, -19.8, -34.9), 100 * times, np.random.default_rng(0))
    points.to_csv(folder / "points.csv", index=False)


def visit(folder, times):
    """Half of Anhui's invented surveys, ``times`` over, each moved by about a kilometre."""
    shutil.copytree(DATA / "anhui", folder, copy_function=shutil.copyfile)
    folder.chmod(0o755)
    random, surveys = np.random.default_rng(0), pd.read_csv(folder / "synthetic-surveys.csv")
    surveys = surveys[(surveys["date"] == "2021-04-29") & (surveys["site"] % 2 == 0)]
    surveys = pd.concat([surveys] * times).assign(site=range(len(surveys) * times))
    surveys[["lat", "lon"]] += random.normal(0, 0.01, (len(surveys), 2))
    surveys.to_csv(folder / "synthetic-surveys.csv", index=False)


def factor_table(folder, times):
    """Of the US plots, 75 rows ``times`` over from five seasons or groups of seasons."""
    folder.mkdir()
    rows = pd.read_csv(DATA / "fhb-us" / "factors.csv.gz")
    rows["year"] %= 5
    rows.sample(75 * times, random_state=0).to_csv(folder / "table.csv", index=False)
    pd.concat([rows] * times).to_csv(folder / "new.csv", index=False)


def spectra(folder, times):
    folder.mkdir()
    count, random = 120 * times, np.random.default_rng(0)
    labelled = table(canopies(count, depth=0.004, classes=3), plot=np.arange(count) // 6)
    labelled.to_csv(folder / "labelled.csv", index=False)
    table(canopies(1000 * times, classes=3, seed=1)).to_csv(folder / "new.csv", index=False)
    pixels = canopies(10_000 * times, classes=3, seed=2).X.values.astype("float32")
    write_cube(folder / "cube.hdr", pixels.reshape(-1, 100, len(NM)), map_info=UTM_22S)
    leaves = pd.DataFrame(random.integers(1, 30, (1000 * times, 6))).add_prefix("level_")
    leaves.to_csv(folder / "leaves.csv", index_label="site")


def trial(folder, times):
    write_trial(folder, rows=3 * times)
