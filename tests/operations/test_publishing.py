"""A kill or a full disk leaves the old state or the new one, and the next run completes."""

import errno
import os
import shutil
import subprocess
import sys
from datetime import date
from itertools import count
from pathlib import Path

import pytest
import rasterio.shutil

from benchmarks.kill import trial
from data_sources import storage
from jobs.run import run
from jobs.workspace import Workspace
from reports.archive.revisions import new_revision, revisions
from tests.support.region import write_region

DAY, NEXT = date(2024, 9, 20), date(2024, 9, 21)
OLD = {"bulletin.pdf": "old", "risk-fhb.tif": "old", "risk-rust.tif": "old"}
NEW = {"bulletin.pdf": "new", "risk-fhb.tif": "new"}

# Publishes NEW, and is killed at the given one of its operations on files.
KILLED = f"""
import os, signal, sys
from datetime import date
from pathlib import Path
from reports.archive.revisions import new_revision

for line in sys.stdin:
    home, left = line.rsplit(" ", 1)
    if not os.fork():
        steps = iter(range(int(left)))
        def step(event, arguments):
            if event.startswith(("open", "os.", "shutil.", "ctypes.")) and event != "os.kill":
                if next(steps, None) is None:
                    os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(step)
        with new_revision(Path(home), date(2024, 9, 20), "issued") as draft:
            for name, text in {NEW}.items():
                (draft.folder / name).write_text(text)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


def issue(home, files, day=DAY, kind="issued"):
    with storage.locked(home), new_revision(home, day, kind) as draft:
        for name, text in files.items():
            (draft.folder / name).write_text(text)


def contents(folder):
    return {file.name: file.read_text() for file in folder.iterdir()}


def state(home):
    archived = [contents(each.folder) for each in revisions(home, DAY)]
    return archived, contents(home / "bulletins" / str(DAY))


def assert_whole_then_repaired(home):
    """Returns which of the three possible states it was in."""
    found = [([OLD], OLD), ([OLD, NEW], OLD), ([OLD, NEW], NEW)].index(state(home))
    issue(home, NEW, NEXT)
    archived, shown = state(home)
    assert shown == archived[-1]
    assert {path.name for path in home.iterdir()} - {".lock"} == {"archive", "bulletins"}
    return found


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux swaps two folders in one step")
def test_a_kill_at_each_step_of_publishing(tmp_path):
    found, pipes = [], {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", KILLED], **pipes) as killer:
        for step in count():
            issue(home := tmp_path / str(step), OLD)
            print(home, step, file=killer.stdin, flush=True)
            status = int(killer.stdout.readline())
            found.append(assert_whole_then_repaired(home))
            if status != -9:
                break

    assert status == 0
    assert found == sorted(found)
    assert set(found) == {0, 1, 2}


@pytest.mark.parametrize(("module", "name"), [(os, "fsync"), (os, "mkdir"), (shutil, "copyfile")])
def test_a_disk_that_fills_at_each_step_of_publishing(tmp_path, monkeypatch, module, name):
    for step in count():
        issue(home := tmp_path / str(step), OLD)
        calls = count()

        def filling(*arguments, real=getattr(module, name), calls=calls, step=step):  # noqa: B008
            if next(calls) >= step:
                raise OSError(errno.ENOSPC, "No space left on device")
            return real(*arguments)

        with monkeypatch.context() as patch:
            patch.setattr(module, name, filling)
            try:
                issue(home, NEW)
                break
            except OSError:
                pass
        assert_whole_then_repaired(home)

    assert step > 1
    assert state(home) == ([OLD, NEW], NEW)


def test_a_grid_that_gdal_cut_short_is_never_published(tmp_path, monkeypatch):
    def cut_short(draft, path, copy=rasterio.shutil.copy, **options):
        copy(draft, path, **options)
        os.truncate(path, path.stat().st_size - 100)

    monkeypatch.setattr(rasterio.shutil, "copy", cut_short)

    with pytest.raises(OSError, match="not written whole"):
        run(Workspace.open(write_region(tmp_path)), DAY)
    assert revisions(tmp_path) == []


def test_a_folder_is_replaced_whole_where_the_system_cannot_swap(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "_exchange", lambda *_: False)
    issue(tmp_path, OLD)

    issue(tmp_path, NEW)

    assert assert_whole_then_repaired(tmp_path) == 2


def test_a_hindcast_leaves_the_issued_bulletin_in_place(tmp_path):
    issue(tmp_path, OLD)

    issue(tmp_path, NEW, kind="hindcast")

    assert state(tmp_path) == ([OLD, NEW], OLD)


def test_real_runs_killed_at_random_moments(tmp_path, monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2])

    assert trial(tmp_path, kills=3, seed=1).total() == 3
