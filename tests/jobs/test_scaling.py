"""The shortcuts against the exact path, and a real cluster against this machine."""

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

from benchmarks import cases, shortcuts
from forecast.diseases.head_blight import BRAZIL_STACK, US_BRAZIL
from forecast.fields import Fields
from forecast.region import sampling
from forecast.region.tiles import forecast_tile
from forecast.risk.forecaster import group_means
from forecast.weather import kriging
from jobs.project import Project
from jobs.surveys import train
from jobs.workspace import Workspace
from reports.archive.query import query
from reports.models import newest_model
from tests.support.bulletins import undrawn
from tests.support.region import forecasts, stations, write_region

DAY = date(2024, 9, 20)


def two_tiles(workspace):
    return [workspace.land.cells(part)[0] for part in list(workspace.region.tiles())[5:7]]


@pytest.mark.parametrize("members", [21, 0])
def test_every_cell_and_district_lies_within_a_point_of_the_exact_path(
    real_data, tmp_path, members
):
    """The Brazilian model is steep, and reads only days ahead. With no weather forecast, the two
    past seasons are the members."""
    workspace = Workspace.open(cases.settings(tmp_path, "passo-fundo", members=members))
    adviser, tiles = shortcuts.fitted(workspace, DAY, published=BRAZIL_STACK), two_tiles(workspace)

    cells, other_status = shortcuts.cell_errors(adviser.forecaster, tiles, every=11)
    districts = shortcuts.district_errors(adviser, tiles, 26)

    assert len(cells) > 2000
    assert 0 < cells.max() < 0.01
    assert not other_status.any()
    assert len(districts) > 10
    assert districts.max() < 0.01


def test_cells_whose_regression_misses_take_the_exact_path(real_data, tmp_path, monkeypatch):
    workspace = Workspace.open(cases.settings(tmp_path, "passo-fundo", members=9))
    forecaster = shortcuts.fitted(workspace, DAY, published=BRAZIL_STACK).forecaster
    monkeypatch.setattr(sampling, "TOLERANCE", 0)

    errors = shortcuts.cell_errors(forecaster, [two_tiles(workspace)[0][:1500]], every=1)[0]

    assert np.quantile(errors, 0.99) < 1e-5


def test_the_papers_classifier_is_run_at_few_cells_and_stays_within_three_points(
    real_data, tmp_path, monkeypatch
):
    settings = cases.settings(tmp_path, "passo-fundo", members=21, model="logistic-knn")
    train(workspace := Workspace.open(settings), date(2024, 1, 1))
    card = newest_model(workspace.home, "fhb", DAY)
    forecaster, tiles = shortcuts.fitted(workspace, DAY, card=card).forecaster, two_tiles(workspace)
    sample, sampled = sampling._sample, []
    monkeypatch.setattr(
        sampling, "_sample", lambda *given: sampled.append(sample(*given)) or sampled[-1]
    )

    errors = shortcuts.cell_errors(forecaster, tiles, every=11)[0]

    assert len(errors) > 2000
    assert errors.max() < 0.03
    assert 0 < sum(map(len, sampled)) < sum(map(len, tiles)) / 10


@pytest.mark.parametrize("far", ["station", "forecast"])
def test_cells_beyond_the_weathers_reach_get_no_value_from_their_neighbours(tmp_path, far):
    """The only station, or the only point of the forecast, lies 100 km from the region's middle."""
    weather, ahead = stations(), forecasts(DAY)
    if far == "station":
        weather = weather.query("station == 'SYN05'").assign(lat=-35.9, lon=-20.0)
    else:
        weather, ahead = (
            weather.query("date >= '2024'"),
            ahead.query("lon == -20").assign(lat=-35.9),
        )
    more = '[[forecasts]]\npath = "ahead.csv"'
    settings = write_region(tmp_path, weather=weather, resolution=1000, more=more)
    ahead.to_csv(tmp_path / "ahead.csv", index=False)
    workspace = Workspace.open(settings)
    forecaster = shortcuts.fitted(workspace, DAY, published=US_BRAZIL).forecaster
    tiles = [workspace.land.cells(part)[0] for part in workspace.region.tiles()]

    errors, other_status = shortcuts.cell_errors(forecaster, tiles, every=1)

    assert forecaster.ensemble.size > 4
    assert 0.2 < len(errors) / len(other_status) < 0.8
    assert errors.max() < 0.01
    assert not other_status.any()


def test_variograms_from_a_sample_of_many_stations_agree_and_leave_no_seams(
    real_data, tmp_path, monkeypatch
):
    workspace = Workspace.open(cases.settings(tmp_path, "passo-fundo", stations=300))
    sampled, tiles = shortcuts.fitted(workspace, DAY, published=BRAZIL_STACK), two_tiles(workspace)
    monkeypatch.setattr(kriging, "MOST_SITES_TO_CHOOSE", 1000)
    whole = shortcuts.fitted(workspace, DAY, published=BRAZIL_STACK)

    def districts(forecaster):
        sums = forecast_tile([forecaster], Fields.joined(tiles))[0].sums.groupby(level=0).sum()
        return group_means(forecaster, sums, 26)["probability"].dropna().to_numpy()

    assert districts(sampled.forecaster) == pytest.approx(districts(whole.forecaster), abs=0.01)
    errors = shortcuts.cell_errors(sampled.forecaster, tiles, every=97)[0]
    assert np.quantile(errors, 0.99) < 1e-4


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


def replayed(settings):
    bulletins = Project.open(settings).replay("2024-09-15", "2024-09-20")
    assert [path.parent.name[-2:] for path in bulletins] == ["15", "16", "17", "18", "19", "20"]
    rows = query(settings.parent, "FROM district_cases ORDER BY ALL")
    return rows, [path.read_text() for path in bulletins]


def test_dates_spread_over_processes_or_a_cluster_give_the_same_archive_and_warnings(
    cluster, tmp_path, no_pictures, caplog, monkeypatch
):
    on_the_cluster = f'cluster = "{cluster[0].scheduler.address}"'
    found = []
    for number, compute in enumerate(("threads = 1", "threads = 2", on_the_cluster)):
        more = f'[fields]\npath = "fields.csv"\n[compute]\n{compute}'
        settings = write_region(tmp_path / str(number), resolution=8000, more=more)
        (settings.parent / "fields.csv").write_text("name,lat,lon\nFar,10,10\n")
        caplog.clear()
        monkeypatch.chdir(settings.parent)  # the workers are in other folders
        found.append(
            (*replayed(Path(settings.name)), [line for line in caplog.messages if "Far" in line])
        )

    for rows, texts, warnings in found[1:]:
        pd.testing.assert_frame_equal(rows, found[0][0])
        assert (texts, warnings) == found[0][1:]
    assert len(found[0][2]) == 6
    executed = cluster[0].run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(executed.values()) == 1 + 6  # the settings, then each date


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

    undisturbed = archive(settings)
    executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
    for remote in (undisturbed, archive(settings, kill_a_busy_worker)):
        pd.testing.assert_frame_equal(remote[0], local[0], check_exact=True)
        np.testing.assert_array_equal(remote[1], local[1])
    assert sorted(worker.poll() is None for worker in workers) == [False, True]
    assert sum(executed.values()) > 10
