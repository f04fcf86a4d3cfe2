"""Kill runs with SIGKILL at random moments, and check what readers see after each.

    python -m benchmarks.kill [--kills 50] [--seed 1]

Publishing is a few milliseconds of a run, so a kill at a uniform moment would seldom land in it.
Every second kill is therefore timed from the run's first rename into the home folder.
"""

import argparse
import hashlib
import multiprocessing
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from datetime import date, datetime, timedelta
from pathlib import Path

import rasterio
from pypdf import PdfReader

from jobs.run import run
from jobs.workspace import Workspace
from reports.archive.query import query
from reports.archive.revisions import current_revision, revisions
from tests.support.region import stations, write_region

FIRST = date(2024, 9, 10)
DISTRICTS = 12


def forecast(settings: Path, day: date, pipe) -> None:
    """The run, which tells its parent when it starts, when it first renames, and when it ends."""
    told = []

    def watch(event: str, arguments: tuple) -> None:
        if event == "os.rename" and not told and str(day) in Path(arguments[1]).name:
            told.append(pipe.send("publishing"))

    sys.addaudithook(watch)
    pipe.send("started")
    run(Workspace.open(settings), now=datetime(day.year, day.month, day.day, 6))
    pipe.send("ended")
    time.sleep(600)  # so that the kill always finds it


def attempt(settings: Path, day: date, stage: str, delay: float = 0) -> dict[str, float]:
    """Kill a run ``delay`` seconds after a stage. Returns when each stage was reached."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["jobs.run", "reports.archive.query", "pypdf"])
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=forecast, args=(settings, day, theirs))
    process.start()
    theirs.close()
    reached = {}
    while stage not in reached:
        name = ours.recv()
        reached[name] = time.monotonic()
    time.sleep(delay)
    process.kill()
    process.join()
    assert process.exitcode == -signal.SIGKILL, "the run failed by itself"
    with suppress(EOFError):
        while True:
            reached[ours.recv()] = time.monotonic()
    return reached


def digests(folder: Path) -> dict[str, str]:
    return {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in folder.iterdir()}


def public(files: dict[str, str]) -> dict[str, str]:
    return {
        name: digest for name, digest in files.items() if name.endswith((".tif", ".pdf", ".txt"))
    }


def inspect(home: Path, seen: dict[Path, dict[str, str]]) -> list[date]:
    """Assert that all is whole and nothing is lost. Returns the dates whose copy lags."""
    found = revisions(home)
    folders = {each.folder for each in found}
    assert seen.keys() <= folders, "a revision was lost"
    assert set((home / "archive").glob("????-??-??/*")) == folders, (
        "something else is in the archive"
    )
    for folder in folders:
        files = digests(folder)
        if folder not in seen:
            assert files.keys() == next(iter(seen.values()), files).keys(), "a file is missing"
            assert PdfReader(folder / "bulletin.pdf", strict=True).pages[-1].extract_text()
            for grid in folder.glob("*.tif"):
                with rasterio.open(grid) as raster:
                    raster.read()
        assert seen.setdefault(folder, files) == files, "a revision changed"
    counts = query(
        home, "SELECT count(*) AS n FROM district_revisions GROUP BY issue_date, revision"
    )
    assert list(counts["n"]) == [DISTRICTS] * len(found), "a revision is partial"
    lagging = []
    for day in {each.issue_date for each in found}:
        versions = [public(seen[each.folder]) for each in revisions(home, day)]
        shown = digests(copy) if (copy := home / "bulletins" / str(day)).exists() else None
        assert shown in [None, *versions][-2:], "a bulletin is mixed, partial or lost"
        if shown != public(seen[current_revision(home, day).folder]):
            lagging.append(day)
    assert all(revisions(home, copy.name) for copy in (home / "bulletins").iterdir())
    return lagging


def trial(folder: Path, kills: int, seed: int) -> Counter:
    """Returns how many kills came at each stage."""
    chance, seen, outcomes, day = random.Random(seed), {}, Counter(), FIRST
    settings = write_region(folder, weather=stations().query("date >= '2023-06-01'"))
    whole = attempt(settings, day, "ended")
    inspect(folder, seen)
    while outcomes.total() < kills:
        stage = ("started", "publishing")[outcomes.total() % 2]
        day, before = day + timedelta(days=chance.random() < 0.3), len(seen)
        delay = chance.uniform(0, whole["ended"] - whole[stage])
        reached = attempt(settings, day, stage, delay)
        lagging = inspect(folder, seen)
        if "ended" in reached:
            assert (len(seen), lagging) == (before + 1, []), "a run ended without its result"
            whole[stage] += (whole["ended"] - whole[stage]) / 10  # too late to count: aim earlier
        elif len(seen) == before:
            outcomes["before the archive's rename"] += 1
        else:
            outcomes["between the renames" if day in lagging else "after both renames"] += 1
    before = len(seen)
    attempt(settings, day + timedelta(days=1), "ended")
    assert not inspect(folder, seen), "the next run left a bulletin behind the archive"
    assert len(seen) == before + 1, "the next run did not complete"
    assert [path.name for path in folder.glob(".*")] in ([], [".lock"]), "scratch was left"
    return outcomes


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        for outcome, count in trial(Path(name), options.kills, options.seed).items():
            print(f"{count:3} killed {outcome}")
    print("The archive always opened, lost nothing and showed nothing partial.")
