"""Speed and memory against PyKrige and against smaller cases, all measured in one run.

Run it on an idle machine. ``python -m benchmarks.speed kriging`` stops after the first table row.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from datetime import date
from pathlib import Path

import numpy as np
from pykrige.ok import OrdinaryKriging

from benchmarks import cases
from forecast.arrays import day_number
from forecast.fields import Fields
from forecast.knowledge import morning_of
from forecast.weather.surfaces import PredictionPoints
from jobs.workspace import Workspace

ISSUE = date(2024, 9, 20)
NAMES = ("tmean_c", "rh_pct", "rain_mm")
# A child's peak starts from its parent's size, so a small process stands between.
_LAUNCHER = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def command(settings, *arguments):
    """Seconds and peak megabytes of one command, in a process of its own."""
    program = Path(sys.executable).with_name("phytocast")
    start = time.perf_counter()
    line = [sys.executable, "-c", _LAUNCHER, program, "-c", settings, *arguments]
    kilobytes = subprocess.run(line, check=True, stdout=subprocess.PIPE).stdout.split()[-1]
    return time.perf_counter() - start, int(kilobytes) / 1024


def grid_and_fields(settings):
    workspace = Workspace.open(settings)
    history = workspace.history(workspace.sources.known(morning_of(ISSUE)))
    places = Fields.joined(
        [workspace.land.cells(part)[0] for part in workspace.region.tiles()]
    ).places
    days = np.arange(day_number(ISSUE) - 60, day_number(ISSUE))
    return history.network, history.network.matrices(history.days, NAMES, days), places


def pykrige_field(sites, values, xy, backend):
    seen = np.isfinite(values)
    model = OrdinaryKriging(*sites[seen].T, values[seen], variogram_model="spherical")
    for start in range(0, len(xy), 50_000):  # or it would need tens of gigabytes
        model.execute("points", *xy[start : start + 50_000].T, backend=backend)


def pykrige_seconds(network, fields, xy, backends, sample):
    """Seconds a field, and the name, of its fastest back end."""
    return min(
        (
            np.mean(
                [
                    timed(lambda f=f, b=b: pykrige_field(network.places.xy, f, xy, b))
                    for f in fields[:sample]
                ]
            ),
            b,
        )
        for b in backends
    )


def kriging(settings):
    network, fields, places = grid_and_fields(settings)

    def ours():
        surfaces = [network.krige(name, values) for name, values in fields.items()]
        for start in range(0, len(places), 4096):
            points = PredictionPoints(places[start : start + 4096], np.float32)
            for each in surfaces:
                each.at(points)

    left = np.ones((180, len(network.places)), np.float32)
    right = np.ones((len(network.places), len(places)), np.float32)
    seconds, product = (min(timed(work) for _ in range(3)) for work in (ours, lambda: left @ right))
    theirs, backend = pykrige_seconds(network, fields["tmean_c"], places.xy, ["vectorized", "C"], 3)
    print(
        f"180 fields to {len(places):,} cells: {seconds:.2f} s;",
        f"PyKrige ({backend}) {theirs:.2f} s each",
    )
    print(
        f"  {180 * theirs / seconds:.0f} times faster; {seconds / product:.1f} times a bare product"
    )
    return backend, len(places)


def main(work):
    small = cases.settings(work / "small", "passo-fundo")
    backend, small_cells = kriging(small)
    if sys.argv[1:] == ["kriging"]:
        return
    network, fields, places = grid_and_fields(cases.settings(work / "state", "state"))
    field = pykrige_seconds(network, fields["tmean_c"], places.xy, [backend], 1)[0]
    cells = len(places)
    del places
    print(f"One PyKrige field on the state's {cells:,} cells: {field:.1f} s")

    def run(name, model, region="state", **options):
        settings = cases.settings(work / name, region, **options)
        shutil.copytree(work / model / "models", work / name / "models", dirs_exist_ok=True)
        seconds, megabytes = command(settings, "run", "--date", str(ISSUE))
        stored = sum(f.stat().st_size for f in (work / name / "archive").rglob("*")) / 1e6
        print(
            f"{name}: {seconds:.1f} s = {seconds / field:.1f} fields,",
            f"{megabytes:.0f} MB; stores {stored:.1f} MB",
            flush=True,
        )
        return np.array([seconds, megabytes])

    for model in ("logistic-knn", "auto", "random-forest"):
        command(
            cases.settings(work / model, "passo-fundo", model=model),
            "train",
            "--before",
            "2024-01-01",
        )
    run("state, KNN", "logistic-knn")
    run("state, random forest", "random-forest")
    state = run("state, default model", "auto")
    slower, larger = state / run("Passo Fundo, default model", "auto", "passo-fundo")
    print(
        f"  the state: {slower * small_cells / cells:.2f} times the time a cell,",
        f"{larger:.2f} times the memory",
    )
    many, one = (run(f"{count} members", "auto", members=count)[0] for count in (51, 1))
    print(f"  {many / one:.1f} times the time")
    many, few = (run(f"{count} stations", "auto", stations=count)[0] for count in (2000, 200))
    print(f"  {many / few:.1f} times the time")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
