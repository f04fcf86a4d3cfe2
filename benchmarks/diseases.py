"""The time of five diseases against that of one: ``python -m benchmarks.diseases [FOLDER]``.

The region is invented. Its 20 hourly stations and 51 members are the Crop Risk Tool's test weather,
with noise. Each case is a whole morning with its bulletin, on stations that were read the day
before. A folder keeps the bulletins.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import phytocast
from benchmarks.disease_checks import tool_hours
from forecast import synthetic

DAY = "2025-07-05"
CASES = {
    "head blight": ["fhb"],
    "with four more": ["fhb", "tar_spot", "gray_leaf_spot", "frogeye", "white_mold"],
    "tar spot": ["tar_spot"],
    "and four more": ["tar_spot", "septoria", "gray_leaf_spot", "frogeye", "white_mold"],
}
SETTINGS = """
[region]
name = "Three crops"
synthetic = true
boundaries = "districts.geojson"
timezone = "Etc/GMT+6"

[[crop]]
kind = "winter_wheat"
sowing = "10-01"
flowering = "06-25"

[[crop]]
kind = "maize"
sowing = "05-01"
flowering = "07-18"

[[crop]]
kind = "soybean"
sowing = "05-15"
flowering = "07-03"

[[stations]]
path = "stations.csv"

[[forecasts]]
path = "forecasts.csv"
"""


def write_inputs(folder):
    districts = synthetic.districts()
    districts = districts.set_geometry(districts.translate(-69, 78))
    (folder / "districts.geojson").write_text(districts.to_json())
    hours, random = tool_hours().drop_duplicates("time"), np.random.default_rng(0)

    def near(rows, lat, lon):
        noise = random.normal(size=(3, len(rows)))
        weather = {
            "tmean_c": rows["tmean_c"] + 3 * (43 - lat) + 0.3 * noise[0],
            "rh_pct": (rows["rh_pct"] + 14 * (lon + 89) + noise[1]).clip(5, 100),
            "rain_mm": rows["rain_mm"],
            "wind_kmh": (rows["wind_kmh"] + noise[2]).clip(lower=0),
        }
        return pd.DataFrame(weather).round(1).assign(time=rows["time"], lat=lat, lon=lon)

    places = random.uniform([42.7, -89.4], [43.3, -88.6], (20, 2)).round(3)
    pd.concat(near(hours, *place) for place in places).to_csv(folder / "stations.csv", index=False)
    members, issue = [], pd.Timestamp(DAY)
    for member in range(51):
        moved = hours.assign(time=hours["time"] - pd.Timedelta(days=member - 10))
        spell = moved[moved["time"].between(issue, issue + pd.Timedelta(days=15))]
        for place in ((42.9, -89.3), (43.1, -89.0), (42.9, -88.7)):
            members.append(near(spell, *place).assign(member=member, issue_date=DAY))
    pd.concat(members).to_csv(folder / "forecasts.csv", index=False)


def write_settings(folder, diseases, resolution_m=250):
    settings = folder / "phytocast.toml"
    region = SETTINGS.replace("[region]", f"[region]\nresolution_m = {resolution_m}")
    settings.write_text(region + "".join(f"[disease.{key}]\n" for key in diseases))
    return settings


def seconds(work, *arguments, **options):
    """The better of two."""
    times = []
    for _ in range(2):
        start = time.perf_counter()
        work(*arguments, **options)
        times.append(time.perf_counter() - start)
    return min(times)


def main(folder):
    write_inputs(folder)
    times = {}
    for case, diseases in CASES.items():
        settings = write_settings(folder, diseases)
        command = [sys.executable, "-m", "phytocast", "-c", settings, "run", "--date", DAY]
        times[case] = {
            "command": seconds(subprocess.run, command, check=True, capture_output=True),
            "run": seconds(lambda own: phytocast.Project.open(own).run(DAY), settings),
            "forecast alone": seconds(
                lambda own: phytocast.Project.open(own).forecast(DAY), settings
            ),
        }
        fine = write_settings(folder, diseases, resolution_m=50)  # 25 times the cells
        times[case]["run at 50 m"] = seconds(lambda own: phytocast.Project.open(own).run(DAY), fine)
    table = pd.DataFrame(times).T
    print("Seconds", table.round(1), "Five diseases against one; the target is under 2", sep="\n")
    print((table[1::2] / table[::2].to_numpy()).round(2))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
