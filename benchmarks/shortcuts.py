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
from forecast.tiles import forecast_tile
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


def case_errors(forecaster, cells, districts, every):
    """For fields that flower today or were sown late, each district's case against the exact mean
    of one cell in ``every``."""
    cells = cells[cells.weight > 0]
    usual = district_means(forecaster, forecast_tile(forecaster, cells[:1]).sums, districts)
    sample = sample_cells(cells).in_single_precision()
    with workers(ComputeSettings(threads=1)) as pool:
        table = district_cases(forecaster, sample, usual, pool.map)
    table = table[table["variety"] == forecaster.variety].set_index("district_id")
    some, calendar, errors = cells[::every], forecaster.calendar, []
    today = table["flowering"] == pd.Timestamp(forecaster.issue, unit="D")
    flowering_today = calendar.dated(some.flowering_on(forecaster.issue))
    for rows, dated in (
        (table["fields"] == "late", calendar.dated(some, "late")),
        ((table["fields"] == "in_window") & today, flowering_today),
    ):
        exact = pd.Series(forecaster.assess(dated).value).groupby(dated.district)
        enough = exact.mean()[exact.size() >= 100]
        errors.append((table["probability"][rows] - enough).abs().dropna())
    return np.concatenate(errors)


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
            districts = case_errors(forecaster, Fields.joined(tiles), count, 13)
            print(
                f"{name}, {forecaster.ensemble.size}, {day}: {cells.max():.4f},",
                f"{np.quantile(cells, 0.99):.4f}, {(cells > 0.01).mean():.2%};",
                f"{districts.max():.4f}",
                flush=True,
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
