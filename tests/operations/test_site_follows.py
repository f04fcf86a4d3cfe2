"""The scheduler keeps the site level with the archive."""

import json
import shutil
from datetime import date

import pytest

from data_sources.storage import DamagedError
from jobs.operations import scheduler
from reports.web.site import refresh_pages
from tests.support.scheduling import running


@pytest.fixture
def listed(service):
    """The days of the month that the site has."""
    shutil.copytree(service.model.folder.parents[1] / "shapes", service.home / "archive/shapes")
    index = refresh_pages(service.home) / "api/v1/index.json"
    return lambda: [
        int(each["issue_date"][-2:]) for each in json.loads(index.read_bytes())["dates"]
    ]


def test_today_is_published_before_the_missed_days_and_those_once_they_are_made(
    service, listed, monkeypatch
):
    when_catching_up = []

    def run(workspace, day, now=None):
        if not now:
            when_catching_up.append(listed())
            if len(when_catching_up) == 1:
                raise OSError("The disk is away")
        return service.issue(day, None, "issued" if now else "hindcast").folder

    monkeypatch.setattr(scheduler, "run", run)
    monkeypatch.setattr(scheduler, "source_days", lambda workspace, _: {"stations.csv": date.max})
    settings = service.home / "phytocast.toml"
    with running(settings, "2024-09-20T09:00Z"):
        pass

    with running(settings, "2024-09-22T09:00Z") as move:
        move("2024-09-22T10:00Z")

    assert when_catching_up == [[20, 22]] * 2
    assert listed() == [20, 21, 22]


@pytest.mark.parametrize("name", ["districts.parquet", "bulletin.json"])
def test_a_damaged_date_is_named_and_left_out_until_it_is_restored(service, listed, name):
    service.issue("2024-09-19")
    damaged = service.issue("2024-09-19").folder / name
    whole = damaged.read_bytes()
    damaged.write_bytes(whole[:200])
    service.issue("2024-09-20")

    with pytest.raises(DamagedError, match=f"002-issued.{name} is damaged"):
        refresh_pages(service.home)

    assert listed() == [20]
    damaged.write_bytes(whole)
    refresh_pages(service.home)
    assert listed() == [19, 20]
