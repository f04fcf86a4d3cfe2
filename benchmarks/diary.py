"""Whether a sprayed rating shows the untreated class, and how quickly the private page answers."""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from pathlib import Path

import httpx
import numpy as np
import pandas as pd

from benchmarks.costs import ROOT, command_cost
from benchmarks.reference import DATA
from data_sources.storage.diary import DiaryStore
from forecast.diseases import DISEASES
from jobs import demo
from jobs.readers import links
from phytocast import Project

FIELDS, FIELDS_A_READER, WRITERS, ENTRIES_EACH = 10_000, 4, 50, 10
_SERVE = """
import time_machine
from jobs.cli import main
time_machine.travel("2024-09-20 12:00 +0000").start()
main()
"""


def sprayed(_):
    """Each sprayed treatment of the Brazilian trials, against its own untreated plot."""
    trials = pd.read_csv(DATA / "fhb-fungicide-brazil" / "index.csv").query("n_spray > 0")
    trials, disease = trials.dropna(subset=["sev", "sev_check"]), DISEASES["fhb"]
    truth = trials["sev_check"].to_numpy() >= disease.epidemic_from
    print(f"{len(trials)} treatments in {trials['trial'].nunique()} trials: {truth.mean():.0%}")
    amounts = {
        "as it is": trials["sev"],
        "corrected": disease.spray.unsprayed_amount(trials["sev"]),
    }
    for name, amount in amounts.items():
        called = np.asarray(amount) >= disease.epidemic_from
        print(
            f"{name}: recovers {called[truth].mean():.0%} of epidemics, "
            f"{1 - called[~truth].mean():.0%} of the others, {(called == truth).mean():.0%} of "
            f"all; calls {called.mean():.0%} epidemics"
        )


def speed(work):
    """The demo's region, with a large register whose every field has last season in its diary."""
    project = _region(work)
    given = links(
        project.workspace, [f"r{n}@example.org" for n in range(200)] + ["all@example.org"]
    )
    paths = [link.partition("127.0.0.1")[2] for link in given.values()]
    (work / "one.csv").write_text("name,lat,lon\nOne,-35,-20\n")
    words = ["fields", "one.csv", "--date", demo.ISSUE, "--out", "out.csv"]
    command_cost("-c", "plain.toml", *words, folder=work)  # fills the cache
    one = min(command_cost("-c", "plain.toml", *words, folder=work).clock_s for _ in range(3))
    print(f"`fields` for one field, with no register: {one:.2f} s")
    print(f"Beside the register and diary: {command_cost(*words, folder=work).clock_s:.2f} s")

    command = [sys.executable, "-c", _SERVE, "serve", "--port", "0"]
    with subprocess.Popen(
        command,
        cwd=work,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"PYTHONPATH": str(ROOT)},
    ) as server:
        try:
            address = server.stdout.readline().strip()
            with httpx.Client(
                base_url=address, trust_env=False, follow_redirects=True, timeout=300
            ) as web:
                _time_requests(web, paths, one)
                _write_at_once(web, paths, work)
        finally:
            server.kill()


def _time_requests(web, paths, one):
    def seconds(reader, form=None):
        start = time.perf_counter()
        web.request("POST" if form else "GET", paths[reader], data=form).raise_for_status()
        return time.perf_counter() - start

    print(f"The first page after a start: {seconds(0):.2f} s")
    readers, tap = range(1, 31), {"event": "flowering", "date": "2024-09-17"}
    timed = {
        "A reader's first page of the day": [seconds(n) for n in readers],
        "The same again": [seconds(n) for n in readers],
        "A tap, with the new page": [
            seconds(n, tap | {"field": n * FIELDS_A_READER}) for n in readers
        ],
        "An adviser's first page, of 1,000 fields": [seconds(-1)],
        "Their next": [seconds(-1) for _ in range(5)],
    }
    for name, times in timed.items():
        print(f"{name}: {np.median(times):.3f} s, or {np.median(times) / one:.3f} of `fields`")


def _write_at_once(web, paths, home):
    def write(reader):
        for back in range(ENTRIES_EACH):
            day = demo.ISSUE - timedelta(days=back)
            form = {"field": reader * FIELDS_A_READER, "event": "spray", "date": str(day)}
            web.post(paths[reader], data=form).raise_for_status()

    start = time.perf_counter()
    with ThreadPoolExecutor(WRITERS) as pool:
        list(pool.map(write, range(100, 100 + WRITERS)))
    kept = (DiaryStore(home).entries()["event"] == "spray").sum()
    took = time.perf_counter() - start
    print(f"{WRITERS} readers at once: {kept} of {WRITERS * ENTRIES_EACH} kept, in {took:.0f} s")


def _region(work):
    demo.write_region(work)
    settings, random = work / "phytocast.toml", np.random.default_rng(0)
    text = settings.read_text()
    (work / "plain.toml").write_text(text.replace('[fields]\npath = "synthetic-fields.csv"', ""))
    Project.open(settings).train(demo.ISSUE)
    shape = Project.open(settings).workspace.region.districts.dissolve().geometry
    points = shape.sample_points(FIELDS, rng=random).explode().to_crs(4326)
    numbers = range(FIELDS)
    emails = [
        f"r{n // FIELDS_A_READER}@example.org" + ";all@example.org" * (n % 10 == 9) for n in numbers
    ]
    fields = pd.DataFrame({"id": numbers, "lat": points.y.to_numpy(), "lon": points.x.to_numpy()})
    sowing = np.datetime64("2024-06-05") + random.integers(0, 30, FIELDS)
    fields.assign(sowing=sowing, email=emails).to_csv(work / "synthetic-fields.csv", index=False)
    last_year = {"flowering": date(2023, 9, 20), "spray": date(2023, 9, 22)}
    entries = [
        pd.DataFrame({"field": numbers, "date": d, "event": e}) for e, d in last_year.items()
    ]
    pd.concat(entries).to_csv(work / "diary.csv", index=False)
    settings.write_text(f'{text}[diary]\npath = "diary.csv"\nurl = "http://127.0.0.1"\n')
    return Project.open(settings)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or ["sprayed", "speed"]:
            globals()[part](Path(scratch))
