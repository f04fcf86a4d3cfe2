"""How far the grid's and the districts' shortcuts lie from the exact path, on real weather.

``python -m benchmarks.shortcuts`` tries several models, numbers of members and dates.
"""

import tempfile
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import cases
from forecast.cases import district_cases
from forecast.crops.stages import Calendar
from forecast.diseases import PUBLISHED
from forecast.districts import district_means, sample_cells
from forecast.fields import Fields
from forecast.forecaster import ProbabilityForecaster
from forecast.knowledge import morning_of
from forecast.probes import assess_tile
from forecast.tiles import forecast_together
from jobs.compute import workers
from jobs.settings.sections import ComputeSettings
from jobs.surveys import train
from jobs.workspace import Workspace
from reports.models import newest_model


def fitted(workspace, model, day):
    known = workspace.sources.known(morning_of(day))
    morning = workspace.morning("fhb", known, workspace.history(known))
    disease = workspace.disease("fhb")
    return ProbabilityForecaster.fit(disease, model, Calendar.fit(morning), morning)


def cell_errors(forecaster, tiles, every):
    """The error of the chance at one cell in ``every``, and whether its status differs."""
    errors, differs = [], []
    for cells in tiles:
        quick, rows = forecast_tile(forecaster, cells).bands, np.arange(0, len(cells), every)
        exact = forecast_tile(forecaster, cells[rows], exact=True).bands
        assert (np.isnan(quick["value"][rows]) == np.isnan(exact["value"])).all()
        errors.append(np.abs(quick["value"][rows] - exact["value"]))
        differs.append(quick["status"][rows] != exact["status"])
    errors = np.concatenate(errors)
    return errors[np.isfinite(errors)], np.concatenate(differs)


def case_errors(forecaster, tiles, districts):
    """For fields that flower today or were sown late, each district's case against the mean of all
    its cells. Those take the grid's shortcut, whose errors are smaller and cancel in a mean."""
    cells, calendar, errors = Fields.joined(tiles), forecaster.calendar, []
    usual = district_means(forecaster, forecast_tile(forecaster, cells[:1]).sums, districts)
    sample = sample_cells(cells).in_single_precision()
    with workers(ComputeSettings(threads=1)) as pool:
        table = district_cases(forecaster, sample, usual, pool.map)
    table = table[table["variety"] == forecaster.variety].set_index("district_id")
    today = table["flowering"] == pd.Timestamp(forecaster.issue, unit="D")
    for rows, dated in (
        (table["fields"] == "late", lambda tile: calendar.dated(tile, "late")),
        (
            (table["fields"] == "in_window") & today,
            lambda tile: calendar.dated(tile.flowering_on(forecaster.issue)),
        ),
    ):
        each = [assess_tile(forecaster, dated(tile.in_single_precision())).value for tile in tiles]
        means = pd.Series(np.concatenate(each)).groupby(cells.district).mean()
        errors.append((table["probability"][rows] - means).abs().dropna())
    return np.concatenate(errors)


def forecast_tile(forecaster, cells, *, exact=False):
    return forecast_together([forecaster], cells, exact=exact)[0]


def main(work):
    models = {"us-brazil": PUBLISHED["us-brazil"], "brazil-stack": PUBLISHED["brazil-stack"]}
    for name in ("auto", "ridge", "logistic-knn", "random-forest"):
        workspace = Workspace.open(cases.settings(work / name, "passo-fundo", model=name))
        train(workspace, date(2024, 1, 1))
        models[name] = newest_model(workspace.home, "fhb", date(2024, 9, 1))
    print("model, members, day: cells' worst, 99th percentile, share over 0.01; districts' worst")
    for members, day in ((51, date(2024, 9, 20)), (6, date(2024, 9, 24)), (0, date(2024, 9, 28))):
        settings = cases.settings(work / f"{members}", "passo-fundo", members=members)
        workspace = Workspace.open(settings)
        tiles = [workspace.land.cells(part)[0] for part in workspace.region.tiles()]
        for name, model in models.items():
            forecaster = fitted(workspace, model, day)
            cells = cell_errors(forecaster, tiles, 23)[0]
            count = len(workspace.region.districts)
            districts = case_errors(forecaster, tiles, count)
            print(
                f"{name}, {forecaster.ensemble.size}, {day}: {cells.max():.4f},",
                f"{np.quantile(cells, 0.99):.4f}, {(cells > 0.01).mean():.2%};",
                f"{districts.max():.4f}",
                flush=True,
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
