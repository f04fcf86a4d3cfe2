"""Work that is shared among this machine's cores."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from datetime import date

import numpy as np
import pandas as pd
import psutil
import pytest

from data_sources.weather import records
from forecast.errors import InputError
from jobs.compute import Workers
from jobs.project import Project
from tests.support.manual import ROOT
from tests.support.region import forecasts, write_region

DAY = date(2024, 9, 20)

NEVER_ENDING = """
import os, time
from jobs.compute import Workers

def work(shared, item):
    os.write(1, f"{os.getpid()}{os.linesep}".encode())  # at once, or two lines may mingle
    time.sleep(3600)

list(Workers(2).map_in_processes(work, None, range(4)))
"""


def multiple(factor, number):
    if number == 13:
        raise InputError("13 is refused.")
    return factor * number, os.getpid()


def killed(_, signal_number):
    signal.raise_signal(signal_number)


def test_results_come_back_in_order_from_threads_and_from_other_processes():
    on_threads, here = zip(*Workers(2).map(multiple, 3, range(9)), strict=True)
    in_processes, there = zip(*Workers(2).map_in_processes(multiple, 3, range(9)), strict=True)

    assert on_threads == in_processes == tuple(range(0, 27, 3))
    assert set(here) == {os.getpid()}
    assert os.getpid() not in there


def test_bad_input_in_another_process_keeps_its_message():
    with pytest.raises(InputError, match="13 is refused"):
        list(Workers(2).map_in_processes(multiple, 3, range(10, 15)))


def test_a_killed_process_is_named_as_the_cause():
    with pytest.raises(InputError, match="killed, perhaps for lack of memory"):
        list(Workers(2).map_in_processes(killed, None, [signal.SIGKILL] * 4))


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_busy_workers_end_with_a_parent_that_is_killed(how):
    command = [sys.executable, "-c", NEVER_ENDING]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=ROOT) as parent:
        workers = [psutil.Process(int(parent.stdout.readline())) for _ in range(2)]

        parent.send_signal(how)

        try:
            parent.communicate(timeout=600)  # its output ends only when every process has
        finally:
            for worker in workers:
                with suppress(psutil.NoSuchProcess):
                    worker.kill()
    assert parent.returncode == -how


def test_a_forecast_is_the_same_on_two_threads_and_from_a_packed_table(tmp_path, monkeypatch):
    def made(threads):
        more = f'[[forecasts]]\npath = "ahead.csv"\n[compute]\nthreads = {threads}'
        settings = write_region(tmp_path / str(threads), resolution=250, more=more)
        forecasts(DAY).to_csv(settings.with_name("ahead.csv"), index=False)
        return Project.open(settings).forecast(DAY)

    alone = made(1)
    monkeypatch.setattr(records, "_MANY_DAYS", 0)
    shared = made(2)

    pd.testing.assert_frame_equal(shared.cases, alone.cases)
    np.testing.assert_array_equal(shared.grid()["probability"], alone.grid()["probability"])
