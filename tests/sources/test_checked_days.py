"""Hours become days once, and the cache never changes an answer."""

import os
import shutil
from datetime import datetime

import numpy as np
import pandas as pd
import pytest

from data_sources.weather import checked, records
from data_sources.weather.files import WeatherFiles
from forecast.diseases import HOURLY_RULES
from forecast.knowledge import Inputs
from forecast.progress import silently
from forecast.weather.hours import HourlyRule
from forecast.weather.quality import check_stations
from jobs.fetch import fetch
from jobs.workspace import Workspace
from tests.services.site import TIMEZONE, open_site
from tests.services.weather import truth

NOW = datetime(2024, 9, 20, 9)


@pytest.fixture
def site(tmp_path):
    """Two stations in a file for each UTC month. One sticks across the end of July, and an hour
    of June is corrected on 10 September."""
    hours = truth(pd.date_range("2024-05-01", "2024-09-19", freq="h", tz="UTC"))
    hours = hours.set_axis(["tmean_c", "rh_pct", "rain_mm", "wind_ms", "dew_point_c"], axis=1)
    table = pd.concat(
        hours.assign(station=name, lat=-28.2, lon=lon, known_at="")
        for name, lon in (("a", -52.4), ("b", -52.3))
    )
    stuck = (table.index >= "2024-07-31 12:00Z") & (table.index < "2024-08-01 20:00Z")
    table.loc[stuck & (table["station"] == "a"), "tmean_c"] = 17.3
    correction = table.loc[["2024-06-10 15:00Z"]][:1].assign(
        rain_mm=9.0, known_at="2024-09-10 12:00"
    )
    table = pd.concat([table, correction])
    (tmp_path / "hours").mkdir()
    for month, rows in table.groupby(table.index.month):
        rows.to_csv(tmp_path / "hours" / f"{month}.csv", index_label="time")
    return open_site(tmp_path, '[[stations]]\npath = "hours"').path


@pytest.fixture
def work(monkeypatch):
    """The files that are parsed, and the months that are checked."""
    done, read, check = [], WeatherFiles.read_file, checked.DayCache._check

    def reading(entry, file, *more):
        done.append(file.name)
        return read(entry, file, *more)

    def checking(cache, months, *more):
        done.extend(month.month for month in months)
        return check(cache, months, *more)

    monkeypatch.setattr(WeatherFiles, "read_file", reading)
    monkeypatch.setattr(checked.DayCache, "_check", checking)
    return done


def history(settings, moment=NOW):
    workspace = Workspace.open(settings)
    return workspace.history(workspace.sources.known(moment))


def test_every_hindcast_gets_what_checking_its_own_hours_would_give(site, monkeypatch):
    monkeypatch.setattr(checked, "_ROWS_AT_ONCE", 1)
    workspace = Workspace.open(site)
    hours = Inputs(tuple(workspace.settings.stations[0].read(workspace.region, TIMEZONE, silently)))
    found = {}

    for day in ("08-01", "09-10", "08-03", "09-11"):
        moment = datetime.fromisoformat(f"2024-{day} 09:00")
        found[day] = history(site, moment)
        days, dropped = check_stations(
            hours.known(moment).stations, workspace.region.crs, found[day].rules
        )
        pd.testing.assert_frame_equal(found[day].days, days, check_dtype=False)
        assert sorted(found[day].dropped["time"]) == sorted(dropped["time"])

    def at_a(day, date, name):
        return found[day].days.query("station == 'a'").set_index("date").loc[date, name]

    assert at_a("09-11", "2024-06-10", "rain_mm") - at_a("09-10", "2024-06-10", "rain_mm") == 9
    # On 1 August nobody could yet tell that the sensor had stuck.
    assert np.isnan(
        [at_a(day, "2024-07-31", "tmean_c") for day in ("08-01", "08-03")]
    ).tolist() == [False, True]


def test_only_a_changed_file_is_read_again_even_if_its_size_and_date_are_kept(site, work):
    before = history(site).days
    work.clear()
    pd.testing.assert_frame_equal(history(site).days, before)
    assert work == []
    file = site.parent / "hours" / "9.csv"
    stat, lines = file.stat(), file.read_text().splitlines(keepends=True)
    lines[200] = lines[200].replace(",0.0,", ",7.0,")
    file.write_text("".join(lines))
    os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))

    after = history(site).days

    assert work == ["9.csv", 8, 9]
    assert after["rain_mm"].sum() - before["rain_mm"].sum() == pytest.approx(7)
    file.unlink()
    assert history(site).days["date"].max() == pd.Timestamp("2024-08-31")


def test_a_new_setting_rule_or_version_of_the_code_is_noticed(site, work, monkeypatch):
    history(site)
    site.write_text(site.read_text() + "\nmissing = [17.3]")
    assert history(site).dropped.query("reason == 'stuck sensor'").empty
    work.clear()

    monkeypatch.setattr(checked, "code_digest", lambda: "a later release")
    history(site)
    assert "5.csv" in work

    mild = HourlyRule("mild_hours", ("tmean_c",), lambda hours: hours.count(hours["tmean_c"] > -50))
    monkeypatch.setattr(checked, "HOURLY_RULES", (*HOURLY_RULES, mild))
    assert Workspace.open(site).sources.known(NOW).stations[0]["mild_hours"].max() == 24


@pytest.mark.parametrize("harm", ["cut short", "deleted", "unwritable"])
def test_a_damaged_cache_changes_nothing(site, harm):
    before, cache = history(site).days, site.parent / "cache"
    if harm == "cut short":
        for file in cache.rglob("*.parquet"):
            file.write_bytes(file.read_bytes()[:100])
    else:
        shutil.rmtree(cache)
        if harm == "unwritable":
            cache.touch()
    pd.testing.assert_frame_equal(history(site).days, before)


def test_fetched_hours_are_checked_as_they_arrive(services, tmp_path, work, monkeypatch):
    workspace = open_site(tmp_path, services.entry("stations", "meteostat", "years = 0"))
    fetch(workspace)
    services.now += pd.Timedelta(days=1)
    work.clear()

    fetch(workspace)

    assert work == [8, 9]
    monkeypatch.setattr(records, "summarise", None)
    assert history(workspace.path, workspace.now()).days["date"].max() == pd.Timestamp("2024-09-20")


def test_a_damaged_file_of_the_store_is_named_and_left_out(services, tmp_path):
    fetch(workspace := open_site(tmp_path, services.entry("stations", "meteostat", "years = 0")))
    (file := tmp_path / "store/stations/meteostat/hours/86000-2024.parquet").write_bytes(b"PAR1")

    known = workspace.sources.known(workspace.now())

    assert list(known.fetched[0]["station"].unique()) == ["Airport SBPF0"]
    assert [f"{file} is damaged" in text for text in workspace.sources.damaged] == [True]
