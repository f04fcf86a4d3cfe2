"""The daily run's speed and memory, each as a ratio measured in one run. Use an idle machine.

With no arguments it prints the whole table. Or name some of its parts: state, replay, kriging,
stations and release. Two more run only when named: cluster and country.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from datetime import date
from functools import cache, partial
from pathlib import Path
from statistics import median

import numpy as np
from pykrige.ok import OrdinaryKriging

from benchmarks import cases
from benchmarks.costs import ROOT, Cost, command_cost
from forecast.arrays import day_number
from forecast.knowledge import morning_of
from forecast.weather.kriging import forget_fields
from forecast.weather.surfaces import PredictionPoints
from jobs.compute import one_blas_thread
from jobs.workspace import Workspace

RELEASE = "fac98b7"
ISSUE = date(2024, 9, 20)
NAMES = ("tmean_c", "rh_pct", "rain_mm")


def timed(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def command(settings, *arguments, code=ROOT):
    """The cost of one command, on every core."""
    return command_cost("-c", settings, *arguments, code=code, one_core=False)


def in_turn(rounds, *works):
    """Each one's median cost. They take turns, so that a slow minute falls on all alike."""
    costs = [[work() for work in works] for _ in range(rounds)]
    return [Cost(*map(median, zip(*own, strict=True))) for own in zip(*costs, strict=True)]


def told(cost):
    return f"{cost.clock_s:.1f} s, {cost.peak_mb / 1000:.2f} GB"


def row(work, result, floor, aim, details, *, higher_is_better=False):
    sign, limits = -1 if higher_is_better else 1, {"aim": aim, "floor": floor}
    met = [name for name, limit in limits.items() if limit and sign * (limit - result) >= 0]
    verdict, aimed = f"{met[0]} met" if met else "MISSED", f"{round(aim, 2):g}" if aim else ""
    print(f"| {work} | {result:.3g} | {floor:g} | {aimed} | {verdict} | {details} |", flush=True)


@cache
def trained(work):
    """The folder of the default model, trained before 2024."""
    command(cases.settings(work / "trained", "passo-fundo"), "train", "--before", "2024-01-01")
    return work / "trained" / "models"


def prepared(work, name, region, **options):
    settings = cases.settings(work / name, region, **options)
    shutil.copytree(trained(work), work / name / "models", dirs_exist_ok=True)
    return settings


def run(settings):
    return command(settings, "run", "--date", str(ISSUE))


def replay_30_dates(settings):
    return command(settings, "run", "--from", "2024-09-06", "--to", "2024-10-05")


def grid_and_fields(settings):
    workspace = Workspace.open(settings)
    history = workspace.history(workspace.sources.known(morning_of(ISSUE)))
    tiles = [workspace.land.cells(part)[0].places for part in workspace.region.tiles()]
    days = np.arange(day_number(ISSUE) - 60, day_number(ISSUE))
    return history.network, history.network.matrices(history.days, NAMES, days), tiles


def pykrige_seconds(network, values, tiles, backend):
    """For one field."""
    seen, xy = np.isfinite(values), np.concatenate([tile.xy for tile in tiles])

    def krige():
        model = OrdinaryKriging(*network.places.xy[seen].T, values[seen], "spherical")
        for start in range(0, len(xy), 50_000):  # or it would need tens of gigabytes
            model.execute("points", *xy[start : start + 50_000].T, backend=backend)

    return timed(krige)


@cache
def pykrige_at_its_best(work):
    """Seconds a field on Passo Fundo's grid, and the name of the back end that is fastest there."""
    network, fields, tiles = grid_and_fields(cases.settings(work / "grid", "passo-fundo"))
    return min(
        (pykrige_seconds(network, values, tiles, backend), backend)
        for backend in ("vectorized", "C")
        for values in fields["tmean_c"][:3]
    )


def state(work):
    settings = prepared(work, "state", "state", members=51)
    network, fields, tiles = grid_and_fields(settings)
    field = pykrige_seconds(network, fields["tmean_c"][0], tiles, pykrige_at_its_best(work)[1])
    cost = run(settings)
    details = f"{cost.clock_s:.1f} s; a field takes {field:.1f} s"
    row("The state with 51 members, in PyKrige fields", cost.clock_s / field, 6, 2, details)
    row("Its peak memory, GB", cost.peak_mb / 1000, 1, 0.6, f"{sum(map(len, tiles)):,} cells")


def replay(work):
    settings = prepared(work, "replay", "passo-fundo")
    costs = in_turn(3, partial(run, settings), partial(replay_30_dates, settings))
    one, many = (cost.clock_s for cost in costs)
    details = f"{many:.1f} s against {one:.1f} s"
    row("Replaying 30 dates of Passo Fundo, in single runs", many / one, 6, 3, details)


def kriging(work):
    network, fields, tiles = grid_and_fields(cases.settings(work / "grid", "passo-fundo"))

    @one_blas_thread()
    def ours():
        forget_fields()
        surfaces = [network.krige(name, values) for name, values in fields.items()]
        for tile in tiles:
            points = PredictionPoints(tile, np.float32)
            for each in surfaces:
                each.at(points)

    seconds, (theirs, backend) = min(timed(ours) for _ in range(3)), pykrige_at_its_best(work)
    details = f"{seconds:.3f} s, fitting included; PyKrige ({backend}) {theirs:.2f} s a field"
    times = 180 * theirs / seconds
    row("Kriging 180 fields, against PyKrige", times, 300, 500, details, higher_is_better=True)


def stations(work):
    regions = [prepared(work, f"{n}", "state", stations=n) for n in (2000, 200)]
    many, few = in_turn(3, *(partial(run, settings) for settings in regions))
    ratio = many.clock_s / few.clock_s
    row(
        "The state with 2,000 stations, against 200",
        ratio,
        2,
        1.5,
        f"{told(many)} against {told(few)}",
    )
    row("Its peak memory, GB", many.peak_mb / 1000, 1, None, "")


def release(work):
    """Against the last release, whose source is taken from git's history."""
    (source := work / "source").mkdir()
    packed = subprocess.run(["git", "archive", RELEASE], capture_output=True, check=True).stdout
    subprocess.run(["tar", "-x", "-C", source], input=packed, check=True)
    theirs, ours = (
        cases.settings(work / "then", "passo-fundo"),
        prepared(work, "now", "passo-fundo"),
    )
    command(theirs, "train", "--before", "2024-01-01", code=source)
    for name, arguments, aim in (
        ("A run of Passo Fundo", ("run", "--date", str(ISSUE)), 1 / 3),
        ("`query`", ("query", "SELECT advice, count(*) FROM district_risk GROUP BY ALL"), 1 / 4),
        ("`history`", ("history", "Passo Fundo"), 1 / 4),
    ):
        old, new = (
            partial(command, theirs, *arguments, code=source),
            partial(command, ours, *arguments),
        )
        then, now = (cost.clock_s for cost in in_turn(7, old, new))
        row(
            f"{name}, against the release",
            now / then,
            0.5,
            aim,
            f"{now:.2f} s against {then:.2f} s",
        )


@contextmanager
def dask_cluster(workers):
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=workers, **options) as local:
        yield local.scheduler_address


def cluster(work):
    for count in (1, 2):
        with dask_cluster(count) as address:
            settings = prepared(work, f"workers-{count}", "passo-fundo")
            settings.write_text(f'{settings.read_text()}[compute]\ncluster = "{address}"\n')
            print(f"30 dates on {count} Dask workers: {replay_30_dates(settings).clock_s:.1f} s")


def country(work):
    """The state in cells of 73 m has as many as a country has of 250 m."""
    settings = prepared(work, "country", "state", members=51, resolution=73)
    cost, region = run(settings), Workspace.open(settings).region
    cells = region.districts.area.sum() / region.grid.size**2
    stored = sum(file.stat().st_size for file in (work / "country" / "archive").rglob("*"))
    print(f"{cells / 1e6:.0f} million cells: {told(cost)}; {stored / 1e6:.0f} MB stored")


TABLE = [state, replay, kriging, stations, release]

if __name__ == "__main__":
    parts = {part.__name__: part for part in (*TABLE, cluster, country)}
    print("| Work | Result | Floor | Aim | | Measured |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for part in [parts[name] for name in sys.argv[1:]] or TABLE:
            part(Path(folder))
