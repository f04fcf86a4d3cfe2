"""Reading a million hourly rows, in CPU seconds and as a multiple of pandas' plain read_csv.

To compare with another version, give its checkout: python -m benchmarks.tables ../other
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

STATIONS, HOURS, REPEATS = 100, 10_000, 3

# Each version is timed in a process of its own, started in its folder.
TIMED = """
import sys, time
from pathlib import Path
import pandas as pd
from data_sources.weather.files import WeatherLayout, read_observations

start = time.process_time()
rows = {call}
print(time.process_time() - start)
assert len(rows) == {rows}
"""
OURS = "read_observations(Path(sys.argv[1]), 'America/Sao_Paulo', WeatherLayout())"
PLAIN = "pd.read_csv(sys.argv[1])"


def hours() -> pd.DataFrame:
    random, rows = np.random.default_rng(0), STATIONS * HOURS
    station = np.repeat(np.arange(STATIONS), HOURS)
    times = pd.date_range("2023-01-01", periods=HOURS, freq="h").strftime("%Y-%m-%dT%H:%M")
    return pd.DataFrame(
        {
            "station": np.char.add("A", station.astype(str)),
            "time": np.tile(times, STATIONS),
            "lat": (-28 - station / 100).round(2),
            "lon": -52.4,
            "tmean_c": random.normal(17, 5, rows).round(1),
            "rh_pct": random.integers(30, 101, rows),
            "rain_mm": (random.exponential(2, rows) * (random.random(rows) < 0.1)).round(1),
        }
    )


def seconds(call: str, file: Path, checkout: Path) -> float:
    program = TIMED.format(call=call, rows=STATIONS * HOURS)
    return float(subprocess.check_output([sys.executable, "-c", program, file], cwd=checkout))


def main(others: list[Path]) -> None:
    here, table = Path(__file__).parents[1], hours()
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(commas := Path(folder) / "hours.csv", index=False)
        table.to_csv(spaces := Path(folder) / "hours.txt", index=False, sep=" ")
        runs = {
            "pandas alone": (PLAIN, commas, here),
            "this version": (OURS, commas, here),
            "this version, with spaces for commas": (OURS, spaces, here),
        } | {str(other): (OURS, commas, other) for other in others}
        times = [{name: seconds(*run) for name, run in runs.items()} for _ in range(REPEATS)]
    best = pd.DataFrame(times).min()
    for name, taken in best.items():
        print(f"{name}: {taken:.2f} s, {taken / best.iloc[0]:.1f} times pandas alone")


if __name__ == "__main__":
    main([Path(name) for name in sys.argv[1:]])
