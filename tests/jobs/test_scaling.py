"""The shortcuts against the exact path, and a real cluster against local threads."""

import os
import signal
import subprocess
import sys
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
from distributed import Client

from benchmarks import cases
from forecast.crops.stages import Calendar
from forecast.diseases import DISEASES
from forecast.diseases.head_blight import BRAZIL_STACK
from forecast.districts import district_means
from forecast.fields import Fields
from forecast.forecaster import ProbabilityForecaster
from forecast.knowledge import morning_of
from forecast.tiles import forecast_tile
from forecast.weather import kriging
from jobs.workspace import Workspace
from reports.archive.query import query
from tests.support.bulletins import undrawn
from tests.support.region import write_region

DAY = date(2024, 9, 20)


def fitted(settings):
    """The Brazilian model, which is steep and reads only days ahead, and some tiles of cells."""
    workspace, moment = Workspace.open(settings), morning_of(DAY)
    known = workspace.sources.known(moment)
    start = workspace.morning("fhb", known, workspace.history(known))

    def fit():
        calendar = Calendar.fit(start)
        return ProbabilityForecaster.fit(DISEASES["fhb"], BRAZIL_STACK, calendar, start)

    return fit, Fields.joined(
        [workspace.land.cells(part)[0] for part in list(workspace.region.tiles())[5:7]]
    )


def districts(forecaster, tile):
    means = district_means(forecaster, tile.sums.groupby(level=0).sum(), 26)
    return means["probability"].dropna()


def test_coarser_members_in_single_precision_agree_with_the_exact_path(real_data, tmp_path):
    fit, cells = fitted(cases.settings(tmp_path, "passo-fundo", members=21))
    forecaster = fit()

    quick, exact = (forecast_tile(forecaster, cells, exact=exact) for exact in (False, True))

    error = np.abs(quick.bands["value"] - exact.bands["value"])
    assert len(districts(forecaster, exact)) > 5
    assert districts(forecaster, quick).to_numpy() == pytest.approx(
        districts(forecaster, exact), abs=0.01
    )
    assert 0 < np.quantile(error, 0.99) < 0.02


def test_variograms_from_a_sample_of_many_stations_agree_and_leave_no_seams(
    real_data, tmp_path, monkeypatch
):
    fit, cells = fitted(cases.settings(tmp_path, "passo-fundo", stations=300))
    sampled = fit()
    monkeypatch.setattr(kriging, "MOST_SITES_TO_CHOOSE", 1000)
    whole = fit()

    ours, exact = forecast_tile(sampled, cells), forecast_tile(whole, cells)

    assert districts(sampled, ours).to_numpy() == pytest.approx(districts(whole, exact), abs=0.01)
    scattered = np.arange(0, len(cells), 97)
    alone, together = (
        forecast_tile(sampled, own, exact=True).bands["value"] for own in (cells[scattered], cells)
    )
    assert alone == pytest.approx(together[scattered], abs=1e-4)


@pytest.fixture
def cluster(tmp_path_factory):
    """A scheduler and two workers, each a process in an empty folder of its own."""
    folder, dask = tmp_path_factory.mktemp("cluster"), Path(sys.executable).with_name("dask")
    common = ["--host", "127.0.0.1", "--no-dashboard", "--scheduler-file", folder / "address"]
    common += ["--dashboard-address", "127.0.0.1:0"]
    commands = [["scheduler", "--port", "0"], *[["worker", "--nthreads", "1", "--no-nanny"]] * 2]
    processes = [
        subprocess.Popen([dask, *command, *common], cwd=tmp_path_factory.mktemp("empty"))
        for command in commands
    ]
    try:
        with Client(scheduler_file=folder / "address", timeout=120, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            yield client, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def archive(settings, progress=lambda steps, _: steps):
    undrawn(Workspace.open(settings, progress=progress), DAY)
    with rasterio.open(settings.parent / f"bulletins/{DAY}/risk-fhb.tif") as raster:
        return query(
            settings.parent, "SELECT * EXCLUDE (revision) FROM district_risk"
        ), raster.read()


def test_a_cluster_gives_the_same_archive_even_if_a_worker_is_killed(cluster, tmp_path):
    client, workers = cluster
    more = f'[compute]\ncluster = "{client.scheduler.address}"\nthreads = 1'
    local = archive(write_region(tmp_path / "local", resolution=125))
    settings = write_region(tmp_path / "remote", resolution=125, more=more)

    def kill_a_busy_worker(steps, description):
        for number, step in enumerate(steps):
            if description.startswith("Forecasting") and number == 5:
                holder = next(iter(client.who_has().values()), [None])[0]
                pid = client.run(os.getpid).get(holder, workers[0].pid)
                os.kill(pid, signal.SIGKILL)
            yield step

    for remote in (archive(settings), archive(settings, kill_a_busy_worker)):
        pd.testing.assert_frame_equal(remote[0], local[0], check_exact=True)
        np.testing.assert_array_equal(remote[1], local[1])
    assert sorted(worker.poll() is None for worker in workers) == [False, True]
    assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 10
