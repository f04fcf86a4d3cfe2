"""The CPU time and peak memory of each feature, on a small input and on ten times as much.

    python -m benchmarks.features [--keep FOLDER] [NAME ...]

A name is the start of a row's name, such as "train", "plots" or "weather at". A command's time
includes Python's start and the imports; a Python call's does not. Everything runs on one core.
``benchmarks.speed`` times larger runs, ``benchmarks.first_morning`` times ``fetch``, and
``benchmarks.diary`` the private page.
"""

import argparse
import logging
import os
import pkgutil
import shlex
import shutil
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from joblib import parallel_config
from threadpoolctl import threadpool_limits

import jobs
from benchmarks import feature_inputs as inputs
from benchmarks.costs import command_cost
from benchmarks.feature_inputs import ISSUE
from jobs.project import Project
from jobs.settings.sections import PASSWORD_VARIABLE
from reports.archive import Archive
from tests.support.mail import PASSWORD, MailServer

SIZES = (1, 10)


@dataclass(frozen=True)
class Feature:
    """``small`` describes what grows tenfold. ``command`` runs in a copy of the folder that
    ``files`` writes, and so does ``call``. ``model`` names the feature whose model it reads."""

    name: str
    small: str
    files: Callable[[Path, int], None]
    command: str
    call: Callable[[Path], object] | None = None
    model: str | None = None


def _project(folder):
    return Project.open(folder / "phytocast.toml")


_SQL = "SELECT district, avg(probability) FROM district_risk GROUP BY district"
_MOSAIC = "2021-11-17.tif"
_PLOTS = f"2021-10-07.tif {_MOSAIC} --plots plots.geojson"
_LABELLED = "labelled.csv --label class --group plot"

# fmt: off
FEATURES = [
    Feature("init", "50 districts", inputs.region,
            "-c new.toml init many.gpkg --kind winter_wheat --sowing 10-15 --flowering 06-08"),
    Feature("check", "15 forecasts, 48 surveys", inputs.region, "check"),
    Feature("weather at", "100 points, 90 days", inputs.region,
            "weather at points.csv --from 2024-03-03 --to 2024-05-31 --out out.csv",
            lambda f: _project(f).weather(f / "points.csv", "2024-03-03", "2024-05-31")),
    Feature("weather ahead", "100 points, 15 forecasts", inputs.region,
            f"weather ahead points.csv --to {ISSUE} --summary --out out.csv",
            lambda f: _project(f).weather_ahead(f / "points.csv", ISSUE)),
    Feature("weather skill", "1 day, 47 stations", inputs.visit,
            "weather skill --from 2021-04-01 --to {skill_until}"),
    Feature("canopy at", "100 points", inputs.scenes,
            "canopy at points.csv --from 2024-06-01 --to 2024-09-20 --out out.csv"),
    Feature("fields", "500 fields", inputs.region,
            f"fields fields.csv --date {ISSUE} --out out.csv",
            lambda f: _project(f).forecast_fields(f / "fields.csv", ISSUE)),
    Feature("factors", "500 fields", inputs.region, "factors fields.csv --out out.csv",
            lambda f: _project(f).factors(f / "fields.csv")),
    Feature("train", "48 surveys", inputs.region, "train", lambda f: _project(f).train()),
    Feature("model fit", "75 rows, 329 factors", inputs.factor_table,
            "model fit table.csv --label epidemic --group year --out model"),
    Feature("model predict", "753 rows", inputs.factor_table,
            "model predict model new.csv --out out.csv", model="model fit"),
    Feature("study", "77 surveys", inputs.visit, "study --date 2021-04-29",
            lambda f: _project(f).study("2021-04-29")),
    Feature("verify", "2 mornings, 8 surveys", inputs.region, "verify --format csv",
            lambda f: _project(f).verify()),
    Feature("verify --weather", "15 forecasts", inputs.region, "verify --weather",
            lambda f: _project(f).verify_weather()),
    Feature("query", "15 days", inputs.region, f"query '{_SQL}'", lambda f: Archive(f).query(_SQL)),
    Feature("history, a district", "15 days", inputs.region, "history Drenthe",
            lambda f: Archive(f).district("Drenthe")),
    Feature("history, a point", "15 days", inputs.region, "history --lat 52.9 --lon 6.6",
            lambda f: Archive(f).point(52.9, 6.6)),
    Feature("compare", "15 days", inputs.region, f"compare 2024-05-29 {ISSUE}",
            lambda f: Archive(f).compare("2024-05-29", ISSUE)),
    Feature("export, NetCDF", "15 days", inputs.region, "export out.nc",
            lambda f: Archive(f).cube().load()),
    Feature("export, GeoJSON", "15 days", inputs.region, "export out.geojson",
            lambda f: Archive(f).map()),
    Feature("pages, from nothing", "15 days", inputs.region, "pages"),
    Feature("send", "30 readers", inputs.region, f"send --date {ISSUE}"),
    Feature("comment", "15 days", inputs.region, "comment Wet. --signed Office --date 2100-06-01"),
    Feature("language", "no input", inputs.region, "language fr"),
    Feature("links", "500 fields, 100 readers", inputs.growers, "links --out links.csv"),
    Feature("withdraw", "500 fields, 50 entries", inputs.growers, "withdraw 1"),
    Feature("run", "500 fields, 50 entries", inputs.growers, f"run --date {ISSUE}",
            lambda f: _project(f).run(ISSUE)),
    Feature("status", "15 days, 30 readers", inputs.region, "status"),
    Feature("spectra convert", "1,000 spectra", inputs.spectra,
            "spectra convert new.csv --out out.csv"),
    Feature("spectra indices", "1,000 spectra", inputs.spectra,
            "spectra indices new.csv --out out.csv"),
    Feature("spectra catalogue", "no input", inputs.spectra, "spectra catalogue"),
    Feature("spectra severity", "1,000 sites", inputs.spectra,
            "spectra severity leaves.csv --out out.csv"),
    Feature("spectra fit", "120 spectra", inputs.spectra, f"spectra fit {_LABELLED} --out model"),
    Feature("spectra predict, a table", "1,000 spectra", inputs.spectra,
            "spectra predict model new.csv --out out.csv", model="spectra fit"),
    Feature("spectra predict, a cube", "10,000 pixels", inputs.spectra,
            "spectra predict model cube.img --out out.tif", model="spectra fit"),
    Feature("spectra score", "1,000 spectra", inputs.spectra,
            "spectra score model new.csv --label class", model="spectra fit"),
    Feature("spectra compare", "120 spectra", inputs.spectra,
            f"spectra compare indices {_LABELLED}"),
    Feature("plots features", "60 plots, 2 flights", inputs.trial,
            f"plots features {_PLOTS} --out out.csv"),
    Feature("plots fit", "60 plots, 2 flights", inputs.trial,
            f"plots fit {_PLOTS} --labels synthetic-trial.csv --label rust --models svm "
            "--out model"),
    Feature("plots predict", "60 plots, 2 flights", inputs.trial,
            f"plots predict model {_PLOTS} --out out.csv", model="plots fit"),
    Feature("plots zones", "60 plots' area", inputs.trial,
            f"plots zones model 2021-10-07.tif {_MOSAIC} --out zones", model="plots fit"),
]
# fmt: on


class Bench:
    """Inputs and fitted models are made once, under ``folder``. Each measure gets a fresh copy."""

    def __init__(self, folder, server):
        self.folder, self.server = folder, server

    def files(self, feature, times):
        if feature.model:
            (fit,) = (each for each in FEATURES if each.name == feature.model)
            if not (self.folder / f"{fit.name}-{times}" / "model").exists():
                self.command(fit, times)
            return self.folder / f"{fit.name}-{times}"
        if not (made := self.folder / f"inputs-{feature.files.__name__}-{times}").exists():
            feature.files(made, times)
        return made

    def fresh_copy(self, feature, times):
        shutil.rmtree(copy := self.folder / f"{feature.name}-{times}", ignore_errors=True)
        shutil.copytree(self.files(feature, times), copy, ignore=shutil.ignore_patterns("web"))
        if (copy / "recipients.csv").exists():
            with (copy / "phytocast.toml").open("a") as settings:
                settings.write(self.server.settings())
        return copy

    def command(self, feature, times):
        arguments = shlex.split(feature.command.format(skill_until=f"2021-04-{times:02}"))
        statuses = (0, 1) if feature.name == "status" else (0,)  # no scheduler is running
        return command_cost(*arguments, folder=self.fresh_copy(feature, times), statuses=statuses)

    def call(self, feature, times):
        folder = self.fresh_copy(feature, times)
        start = time.process_time()
        with threadpool_limits(1), parallel_config(backend="sequential"):
            feature.call(folder)
        return time.process_time() - start

    def row(self, feature):
        small, large = (self.command(feature, times) for times in SIZES)
        calls = [f"{self.call(feature, times):.2f}" if feature.call else "" for times in SIZES]
        times = f"{small.cpu_s:.1f}", f"{large.cpu_s:.1f}", f"{large.cpu_s / small.cpu_s:.1f}"
        peaks = f"{small.peak_mb:.0f}", f"{large.peak_mb:.0f}"
        return [feature.name, feature.small, *times, *peaks, *calls]


def _print_row(cells):
    print("|", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--keep", type=Path, help="Keep the inputs here, for another time.")
    given = parser.parse_args()
    chosen = [each for each in FEATURES if each.name.startswith(tuple(given.names or [""]))]
    if not chosen:
        parser.error(f"The features are: {'; '.join(each.name for each in FEATURES)}.")
    for module in pkgutil.walk_packages(jobs.__path__, "jobs."):  # so that no call pays for it
        import_module(module.name)
    os.environ[PASSWORD_VARIABLE] = PASSWORD
    logging.getLogger("mail.log").setLevel(logging.ERROR)
    columns = ["Feature", "Small input", "Command, s", "×10", "Growth", "Peak, MB", "×10"]
    _print_row(columns := [*columns, "Python, s", "×10"])
    _print_row(["---"] * len(columns))
    with tempfile.TemporaryDirectory() as scratch, MailServer(Path(scratch)) as server:
        (folder := (given.keep or Path(scratch)).resolve()).mkdir(parents=True, exist_ok=True)
        for feature in chosen:
            _print_row(Bench(folder, server).row(feature))


if __name__ == "__main__":
    main()
