"""Work that is shared with other processes on this machine."""

import os
import signal
import time
from contextlib import ExitStack
from datetime import date

import numpy as np
import pandas as pd
import pytest

from data_sources.weather import records
from forecast.errors import InputError
from jobs import processes
from jobs.processes import Processes
from jobs.project import Project
from tests.support.region import forecasts, write_region

DAY = date(2024, 9, 20)


@pytest.fixture
def two():
    with ExitStack() as stack:
        yield Processes(2, stack)


def multiple(factor, number):
    time.sleep(0.05)
    return factor * number, os.getpid()


def test_short_work_starts_no_other_process(two):
    assert list(two.map(multiple, 3, range(4), 4)) == [(3 * n, os.getpid()) for n in range(4)]


def test_long_work_is_shared_and_comes_back_in_order(two, monkeypatch):
    monkeypatch.setattr(processes, "_WORTH_STARTING_S", 0)

    results, where = zip(*two.map(multiple, 3, range(20), 20), strict=True)

    assert results == tuple(range(0, 60, 3))
    assert len(set(where[1:])) == 2


def test_an_error_here_waits_for_the_results_before_it(two):
    def refuse(number):
        raise InputError(f"{number} is refused.")

    results = two.share(refuse, str, range(9), 9)

    assert [next(results) for _ in range(3)] == ["0", "1", "2"]  # given to the other process
    with pytest.raises(InputError, match="3 is refused"):
        next(results)


def test_a_killed_process_is_named_as_the_cause(two):
    with pytest.raises(InputError, match="killed, perhaps for lack of memory"):
        list(two.share(str, signal.raise_signal, [signal.SIGKILL] * 4, 4))


def test_a_forecast_is_the_same_on_two_processes_and_from_a_packed_table(tmp_path, monkeypatch):
    def made(threads):
        more = f'[[forecasts]]\npath = "ahead.csv"\n[compute]\nthreads = {threads}'
        settings = write_region(tmp_path / str(threads), resolution=250, more=more)
        forecasts(DAY).to_csv(settings.with_name("ahead.csv"), index=False)
        return Project.open(settings).forecast(DAY)

    alone, started, submit = made(1), [], Processes._submit
    monkeypatch.setattr(processes, "_WORTH_STARTING_S", 0)
    monkeypatch.setattr(records, "_MANY_DAYS", 0)
    monkeypatch.setattr(Processes, "_submit", lambda *given: started.append(1) or submit(*given))
    shared = made(2)

    assert started
    pd.testing.assert_frame_equal(shared.cases, alone.cases)
    np.testing.assert_array_equal(shared.grid()["probability"], alone.grid()["probability"])
