"""Reading ten years of daily forecasts for the 496 districts of Rio Grande do Sul, at 250 m.

One real run is the pattern for every day: its tables get random probabilities, and its other files
are hard-linked. Name a folder to keep the archive for another time. Linux only, for /proc.
"""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from datetime import date
from pathlib import Path
from shutil import rmtree

import numpy as np
import pandas as pd
import rasterio

from benchmarks.reference import BRAZIL
from jobs.run import run
from jobs.workspace import Workspace
from reports.archive import Archive
from reports.archive.revisions import Revision, pack_periods, packs_folder, revisions

DAYS = pd.date_range("2015-01-01", "2024-12-31").date
DISTRICT, POINT = "Passo Fundo", (-28.26, -52.41)


def build(home: Path) -> None:
    workspace = Workspace.open(BRAZIL / "phytocast.toml", home)
    region = workspace.settings.region.model_copy(
        update={"boundaries": BRAZIL / "districts-state.geojson", "name": "Rio Grande do Sul"}
    )
    settings = workspace.settings.model_copy(update={"region": region})
    run(Workspace(workspace.path, home, settings), date(2024, 9, 20))
    repeat_run(home, DAYS)


def repeat_run(home: Path, days: Iterable[date]) -> None:
    """Give each day a copy of the archive's one run, with random chances."""
    (pattern,) = revisions(home)
    tables = {n: pd.read_parquet(pattern.folder / f"{n}.parquet") for n in ("districts", "runs")}
    rows, random = tables["districts"], np.random.default_rng(0)
    varied = [name for name in rows.select_dtypes(float) if rows[name].nunique() > 50]
    flowering = rows["flowering"].dropna().iloc[0]
    words = json.dumps(
        json.loads((pattern.folder / "bulletin.json").read_bytes()) | {"spray_days": []}
    )
    for day in set(days) - {pattern.issue_date}:
        (folder := home / "archive" / str(day) / "001-issued").mkdir(parents=True)
        own = rows.assign(flowering=flowering.replace(year=day.year))
        own[varied] *= random.uniform(0.5, 2, (len(rows), len(varied)))
        Revision(day, 1, "issued", folder).write(tables | {"districts": own})
        (folder / "bulletin.json").write_text(words)
        for file in pattern.folder.iterdir():
            if not (folder / file.name).exists():
                os.link(file, folder / file.name)


def _counters() -> np.ndarray:
    """Seconds on the clock, seconds of CPU, and megabytes read."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    read = int(Path("/proc/self/io").read_text().split()[1])
    return np.array([time.perf_counter(), sum(u.ru_utime + u.ru_stime for u in usages), read / 1e6])


def measure(name: str, work: Callable[[], object], repeats: int = 1) -> list[float]:
    costs = []
    for _ in range(repeats):
        start = _counters()
        work()
        costs.append(_counters() - start)
    clock, cpu, read = medians = [statistics.median(each) for each in zip(*costs, strict=True)]
    print(f"{name:<52}{clock:8.2f} s{cpu:8.2f} s CPU{read:9.1f} MB read", flush=True)
    return medians


def main(home: Path) -> None:
    if not (home / "archive").exists():
        build(home)
    rmtree(packs_folder(home), ignore_errors=True)
    archive = Archive(home)

    def history() -> None:
        assert len(archive.district(DISTRICT)) == len(DAYS)

    def whole_grids() -> None:
        for path in (home / "archive" / str(DAYS[-1])).glob("*/*.tif"):
            with rasterio.open(path) as grid:
                grid.read()

    def command(*arguments: str) -> None:
        program = Path(sys.executable).with_name("phytocast")
        subprocess.run([program, "--home", home, *arguments], check=True, capture_output=True)

    loose = measure("District's history, from daily files", history)
    measure("Packs, from nothing", lambda: pack_periods(home))
    packed = measure("District's history, from packs", history, 5)
    measure("The same as a command, with Python's start", lambda: command("history", DISTRICT), 3)
    whole = measure("One day's whole grids", whole_grids, 3)
    point = measure("Point's history, 366 days", lambda: archive.point(*POINT, season=2024))
    measure("Opening the cube", archive.cube)
    print(f"Packs take {packed[1] / loose[1]:.2f} of the CPU time of daily files.")
    print(f"A point reads {point[2] / 366 / whole[2]:.1%} of the bytes of whole grids.")


if __name__ == "__main__":
    if sys.argv[1:]:
        main(Path(sys.argv[1]))
    else:
        with tempfile.TemporaryDirectory() as folder:
            main(Path(folder))
