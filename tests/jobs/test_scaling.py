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
from benchmarks.shortcuts import forecast_tile
from forecast import probes
from forecast.crops.stages import Calendar
from forecast.diseases import DISEASES
from forecast.diseases.head_blight import BRAZIL_STACK, US_BRAZIL
from forecast.districts import district_means
from forecast.fields import Fields
from forecast.forecaster import ProbabilityForecaster
from forecast.knowledge import morning_of
from forecast.weather import kriging
from jobs.project import Project
from jobs.surveys import train
from jobs.workspace import Workspace
from reports.archive.query import query
from reports.models import newest_model
from tests.support.bulletins import undrawn
from tests.support.region import stations, write_region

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


@pytest.mark.parametrize("members", [21, 0])
def test_every_cell_and_district_lies_within_a_point_of_the_exact_path(
    real_data, tmp_path, members
):
    """With no weather forecast, the two past seasons are the members."""
    workspace = Workspace.open(cases.settings(tmp_path, "passo-fundo", members=members))
    forecaster = shortcuts.fitted(workspace, BRAZIL_STACK, DAY)
    tiles = [workspace.land.cells(part)[0] for part in list(workspace.region.tiles())[5:7]]

    cells, other_status = shortcuts.cell_errors(forecaster, tiles, every=11)
    districts = shortcuts.case_errors(forecaster, tiles, 26)

    assert len(cells) > 2000
    assert 0 < cells.max() < 0.01
    assert not other_status.any()
    assert len(districts) > 10
    assert districts.max() < 0.01


def test_a_tile_whose_shortcut_fails_its_check_is_exact(real_data, tmp_path, monkeypatch):
    fit, cells = fitted(cases.settings(tmp_path, "passo-fundo", members=9))
    forecaster, some = fit(), cells[:1500]
    monkeypatch.setattr(probes, "TOLERANCE", 0)

    errors = shortcuts.cell_errors(forecaster, [some], every=1)[0]

    assert np.quantile(errors, 0.99) < 1e-5


def test_a_model_that_changes_in_steps_takes_no_shortcut(real_data, tmp_path):
    settings = cases.settings(tmp_path, "passo-fundo", members=9, model="logistic-knn")
    train(workspace := Workspace.open(settings), date(2024, 1, 1))
    forecaster = shortcuts.fitted(workspace, newest_model(workspace.home, "fhb", DAY), DAY)
    cells = workspace.land.cells(list(workspace.region.tiles())[5])[0][:1500]

    errors = shortcuts.cell_errors(forecaster, [cells], every=1)[0]

    assert len(errors) > 1000
    assert np.quantile(errors, 0.95) < 1e-5  # rounding can still put a member across a step


def test_cells_beyond_the_stations_reach_get_no_value_from_their_neighbours(tmp_path):
    """The only station lies 100 km from the middle of the region."""
    far = stations().query("station == 'SYN05'").assign(lat=-35.9, lon=-20.0)
    workspace = Workspace.open(write_region(tmp_path, weather=far, resolution=1000))
    forecaster = shortcuts.fitted(workspace, BRAZIL_STACK, DAY)
    tiles = [workspace.land.cells(part)[0] for part in workspace.region.tiles()]

    errors, other_status = shortcuts.cell_errors(forecaster, tiles, every=1)

    assert 0.2 < len(errors) / len(other_status) < 0.8
    assert errors.max() < 0.01
    assert not other_status.any()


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
    assert sum(executed.values()) == 6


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


def test_varieties_forecast_together_are_each_as_if_alone(tmp_path):
    workspace = Workspace.open(write_region(tmp_path))
    forecaster = shortcuts.fitted(workspace, US_BRAZIL, DAY)
    fields = forecaster.calendar.dated(workspace.land.overview[:20])

    together = forecaster.unadjusted(fields, ["S", "MR"], explain=True)

    alone = [forecaster.unadjusted(fields.of_variety(each), explain=True) for each in ("S", "MR")]
    assert (alone[0].value > alone[1].value).all()
    for name in ("value", "spread", "status", "members"):
        expected = np.concatenate([getattr(each, name) for each in alone])
        assert getattr(together, name) == pytest.approx(expected)
    for name, values in together.details.items():
        assert values == pytest.approx(np.concatenate([each.details[name] for each in alone]))
