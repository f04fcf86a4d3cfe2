"""A run's time and memory with one year of hourly files, and with ten.

The years are copies of INMET's hours of 2024, 0.74 million rows each, with their dates moved back.
Times are CPU seconds.
"""

import re
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks import cases
from benchmarks.costs import command_cost
from benchmarks.reference import BRAZIL

_ENTRY = """path = "hours"
positions = "positions.csv"
columns = { time = "time_utc", tmean_c = "t_c", dew_point_c = "dew_c" }"""


def region(folder, years):
    settings = cases.settings(folder, "passo-fundo")
    settings.write_text(re.sub(r'path = ".*daily.csv.gz"', _ENTRY, settings.read_text()))
    places = pd.read_csv(BRAZIL / "stations-by-year.csv").query("year == 2024")
    places[["station", "lat", "lon", "elevation_m"]].to_csv(folder / "positions.csv", index=False)
    hours = pd.read_csv(BRAZIL / "hourly-2024.csv.xz", dtype=str)
    text = hours[~hours["time_utc"].str.contains("-02-29")].to_csv(index=False)
    (folder / "hours").mkdir()
    for year in range(2025 - years, 2025):
        (folder / "hours" / f"{year}.csv").write_text(text.replace(",2024-", f",{year}-"))
    return settings


def run(settings, day):
    """CPU seconds and peak gigabytes."""
    cost = command_cost("-c", settings, "run", "--date", day)
    return cost.cpu_s, cost.peak_mb * 1024 / 1e6


def measure(folder, years):
    settings = region(folder, years)
    found = {"first run": run(settings, "2024-09-20"), "second run": run(settings, "2024-09-20")}
    with (folder / "hours" / "2024.csv").open("a") as newest:
        newest.write("A801,2025-01-01T00:00Z,0,19.6,14.4,20.5,19.6,72\n")
    return found | {"next day, newest file changed": run(settings, "2024-09-21")}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work:
        one, ten = (measure(Path(work, str(years)), years) for years in (1, 10))
    print("| | One year | Ten years | Ratio of times |\n|---|---|---|---|")
    for name in one:
        cells = [f"{seconds:.1f} s, {size:.2f} GB" for seconds, size in (one[name], ten[name])]
        print(f"| {name} | {' | '.join(cells)} | {ten[name][0] / one[name][0]:.2f} |")
