import json
import time
from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest

from data_sources.services import open_meteo
from data_sources.services.allowance import DAY, HOUR
from data_sources.services.http import Http, Limits, ServiceError, Unavailable
from data_sources.storage import locked
from forecast.arrays import day_number
from forecast.errors import InputError
from forecast.region.conditions import WeatherSummary
from jobs.fetch import fetch
from reports.bulletin.text import weather_gaps
from reports.languages.wording import Wording
from tests.services.site import open_site
from tests.services.weather import AIRPORT, truth

TODAY = day_number(date(2024, 9, 20))


def true_days(first, last):
    """Local days end at 03:00 UTC."""
    hours = truth(pd.date_range(f"{first} 04:00Z", periods=24 * last, freq="h"))
    return hours.groupby(np.arange(len(hours)) // 24).agg(
        {"t": "mean", "rh": "mean", "rain": "sum"}
    )


def history_of(workspace, moment=None):
    return workspace.history(workspace.sources.known(moment or workspace.now()))


def stations(services, *names):
    return [services.entry("stations", name, "years = 0") for name in names]


def test_three_services_give_one_airport_and_its_rain_once(services, tmp_path):
    workspace = open_site(tmp_path, *stations(services, "iem", "ghcnh", "meteostat"))
    fetch(workspace)

    days = history_of(workspace).days

    assert sorted(days["station"].unique()) == ["86000", "AIRPORT SBPF", "EAST AGAIN BRU00083915"]
    airport = days[(days["station"] == "AIRPORT SBPF") & (days["date"] >= "2024-09-01")]
    expected = true_days("2024-09-01", 19)
    assert list(airport["rain_mm"]) == list(expected["rain"])
    assert list(airport["tmean_c"]) == pytest.approx(list(expected["t"]), abs=0.01)


def test_an_airport_without_a_gauge_has_no_rain_rather_than_none(services, tmp_path):
    workspace = open_site(tmp_path, *stations(services, "iem"))
    fetch(workspace)
    days = history_of(workspace).days
    assert days["rh_pct"].count() > 100
    assert days["rain_mm"].count() == 0


def test_the_users_own_station_is_not_counted_again(services, tmp_path):
    own = f"station,date,lat,lon,tmean_c,rh_pct\nMine,2024-09-10,{AIRPORT[0]},{AIRPORT[1]},11,70\n"
    (tmp_path / "own.csv").write_text(own)
    workspace = open_site(tmp_path, '[[stations]]\npath = "own.csv"', *stations(services, "iem"))
    fetch(workspace)

    days = history_of(workspace).days.set_index("date")

    assert set(days["station"]) == {"Mine"}
    assert days.loc["2024-09-10", "tmean_c"] == 11
    assert days.loc["2024-09-11", "tmean_c"] == pytest.approx(
        true_days("2024-09-11", 1)["t"][0], 1e-3
    )


def test_corrections_and_late_hours_count_only_from_when_they_came(services, tmp_path):
    workspace = open_site(tmp_path, *stations(services, "meteostat"))
    late = {f"2024-09-12 {hour}:00Z": None for hour in range(10, 20)}
    withdrawn = {f"2024-09-14 {hour}:00Z": None for hour in range(10, 20)}
    services.weather.corrections = late
    fetch(workspace)
    before = workspace.now()
    old = truth(pd.DatetimeIndex(["2024-09-10 12:00Z"]))["t"].iloc[0]
    services.weather.corrections = {"2024-09-10 12:00Z": old + 2.4} | withdrawn
    services.now += pd.Timedelta(hours=2)
    fetch(workspace)

    then, now = (
        history_of(workspace, moment).days.groupby("date")["tmean_c"].first()
        for moment in (before, workspace.now())
    )

    assert now["2024-09-10"] - then["2024-09-10"] == pytest.approx(0.1, abs=1e-3)
    assert np.isnan([then["2024-09-12"], now["2024-09-14"]]).all()
    assert np.isfinite([now["2024-09-12"], then["2024-09-14"]]).all()


@pytest.mark.parametrize("kind", ["stations", "reanalysis"])
def test_a_hindcast_does_not_see_what_an_outage_held_back(services, tmp_path, kind):
    source = {"stations": "meteostat", "reanalysis": "open_meteo"}[kind]
    workspace = open_site(tmp_path, services.entry(kind, source, "years = 0"))
    fetch(workspace)
    services.now += pd.Timedelta(days=4)
    services.fail("/", 503)
    fetch(workspace)
    during = workspace.now()
    services.now += pd.Timedelta(days=1)
    services.faults.clear()
    fetch(workspace)

    then, now = (history_of(workspace, at).days.dropna(subset="tmean_c") for at in (during, None))

    assert (then["date"].max().day, now["date"].max().day) == (19, 24)


def test_backfilled_hours_are_known_after_the_services_usual_lag(services, tmp_path):
    workspace = open_site(tmp_path, *stations(services, "ghcnh"))
    fetch(workspace)
    (days,) = workspace.sources.known(datetime(2024, 8, 10, 9)).fetched
    assert days.dropna(subset="tmean_c")["date"].max() == pd.Timestamp("2024-08-03")


def test_later_fetches_ask_only_for_what_can_have_changed(services, tmp_path):
    entries = services.entry("stations", "ghcnh", "years = 1"), *stations(services, "iem")
    workspace = open_site(tmp_path, *entries)
    fetch(workspace)
    services.log.clear()

    assert all("hours: 0" in result.message for result in fetch(workspace))

    assert [(r.path[-12:], r.status) for r in services.asked("ghcnh")] == [
        ("2024.parquet", 304)
    ] * 2
    assert [request["sts"] for request in services.asked("asos.py")] == ["2024-09-13T00:01Z"]


def test_a_bad_station_is_named_and_taken_next_time(services, tmp_path):
    workspace = open_site(tmp_path, *stations(services, "meteostat"))
    services.fail("86000", b"<html>Down for maintenance</html>", times=1)

    (result,) = fetch(workspace)

    assert result.ok
    assert "skipped 86000 in 2024" in result.message
    assert history_of(workspace).days["station"].nunique() == 1
    assert "skipped" not in fetch(workspace)[0].message
    assert history_of(workspace).days["station"].nunique() == 2


def test_forecasts_join_the_observed_days_without_a_step(services, tmp_path):
    """The service's model is 3 °C too warm and 10 points too dry."""
    entries = *stations(services, "iem"), services.entry("forecasts", "open_meteo")
    workspace = open_site(tmp_path, *entries)
    fetch(workspace)

    forecast = history_of(workspace).forecast(["tmean_c", "rh_pct"], TODAY)

    days, expected = np.arange(TODAY, TODAY + 14), true_days("2024-09-20", 14)
    middle = forecast.at(workspace.land.overview.places, days, 2)
    assert forecast.members == 5
    # Three past days are all that a first fetch gets, and they leave 0.5 / 3.5 of a steady error.
    # Later days fade towards the normal.
    assert middle["tmean_c"][:2, 0] == pytest.approx(expected["t"][:2], abs=0.3)
    assert middle["rh_pct"][:2, 0] == pytest.approx(expected["rh"][:2], abs=10 * 0.5 / 3.5)
    assert services.asked("ensemble")[0]["timezone"] == "GMT"


def test_each_issue_is_kept_and_seen_only_once_fetched(services, tmp_path):
    workspace = open_site(tmp_path, services.entry("forecasts", "open_meteo"))
    fetch(workspace)
    services.now += pd.Timedelta(days=1)
    fetch(workspace)

    moments = [datetime(2024, 9, *when) for when in ((20, 7), (21, 7), (21, 9))]
    issued = [history_of(workspace, moment).forecast_issued(TODAY + 1) for moment in moments]

    assert issued == [None, TODAY, TODAY + 1]


def test_reanalysis_gives_past_seasons_corrected_to_the_stations(services, tmp_path):
    entries = (
        *stations(services, "meteostat"),
        services.entry("reanalysis", "open_meteo", "years=2"),
    )
    workspace = open_site(tmp_path, *entries)
    fetch(workspace)
    days = np.arange(TODAY, TODAY + 20)

    seasons = history_of(workspace).past_seasons(["tmean_c", "rain_mm"], days[0], days[-1], days)

    last_year, expected = (
        seasons.at(workspace.land.overview.places, days, 0),
        true_days("2023-09-20", 20),
    )
    assert seasons.members == 2
    assert last_year["tmean_c"][:, 0] == pytest.approx(expected["t"], abs=0.05)
    assert list(last_year["rain_mm"][:, 0] > 0) == list(expected["rain"] > 0)  # no drizzle


def test_reanalysis_stands_in_for_an_outage_and_for_a_missing_gauge(services, tmp_path):
    entries = *stations(services, "iem"), services.entry("reanalysis", "open_meteo", "years = 0")
    workspace = open_site(tmp_path, *entries)
    fetch(workspace)
    services.now += pd.Timedelta(days=10)
    services.fail("/iem/", 500)
    fetch(workspace)
    days = np.arange(TODAY, TODAY + 10)

    observed = history_of(workspace).observed(["rh_pct", "rain_mm"], days[0], days[-1])

    weather = observed.at(workspace.land.overview.places, days)
    assert weather["rh_pct"][:, 0] == pytest.approx(true_days("2024-09-20", 10)["rh"], abs=0.5)
    assert np.isfinite(weather["rain_mm"]).all()


def test_the_quota_is_remembered_across_fetches_and_restarts(services, tmp_path, monkeypatch):
    """A year at one point counts as 10.6 calls, and this one's 268 days as 7.7."""
    monkeypatch.setattr(open_meteo, "_FREE_CALLS", {HOUR: 21, DAY: 40})
    entry = services.entry("reanalysis", "open_meteo", "years = 3")

    def left_after(minutes):
        services.now += pd.Timedelta(minutes=minutes)
        return fetch(open_site(tmp_path, entry))[0].message.partition("an hour or more: ")[2]

    assert [left_after(minutes) for minutes in (0, 5, 65, 65, 24 * 60)] == ["2", "2", "1", "1", ""]


def test_era5_serves_every_day_that_it_has_and_the_default_model_the_rest(services, tmp_path):
    workspace = open_site(tmp_path, services.entry("reanalysis", "open_meteo", "years = 1"))
    fetch(workspace)

    asked = [(each["start_date"], each.query.get("models")) for each in services.log]

    era5 = ["era5_seamless"]
    assert asked == [("2023-12-28", era5), ("2024-09-13", None), ("2022-12-28", era5)]
    assert len(workspace.sources.known(workspace.now()).reanalysis[0]) == 365 + 263


def test_years_from_another_model_are_fetched_again_once(services, tmp_path, monkeypatch):
    workspace = open_site(tmp_path, services.entry("reanalysis", "open_meteo", "years = 1"))
    with monkeypatch.context() as earlier:
        earlier.setattr(open_meteo.OpenMeteoReanalysis, "MODEL", "best_match")
        fetch(workspace)
    services.log.clear()

    fetch(workspace), fetch(workspace)

    assert [each["start_date"] for each in services.log].count("2022-12-28") == 1


def test_nasa_power_gives_true_days_from_its_rates_and_stamps(services, tmp_path):
    workspace = open_site(tmp_path, services.entry("reanalysis", "nasa_power", "years = 0"))
    (result,) = fetch(workspace)

    days = workspace.sources.known(workspace.now()).reanalysis[0].query("date >= '2024-09-01'")

    expected = true_days("2024-09-01", 15)
    assert (result.ok, result.newest) == (True, date(2024, 9, 15))
    assert list(days["rain_mm"]) == pytest.approx(list(expected["rain"]), abs=1e-3)
    assert list(days["tmean_c"]) == pytest.approx(list(expected["t"] - 2), abs=1e-3)


def test_earlier_years_wait_when_time_is_up_but_the_latest_never_do(services, tmp_path):
    services.weather.first = pd.Timestamp("2023-12-01", tz="UTC")
    workspace = open_site(tmp_path, services.entry("stations", "iem", "years = 1"))

    (hurried,) = fetch(workspace, minutes=0)
    (later,) = fetch(workspace)

    assert (hurried.newest, hurried.message[-14:]) == (date(2024, 9, 20), "later fetch: 1")
    assert f"hours: {31 * 24}" in later.message


def test_a_year_of_nulls_is_asked_for_again(services, tmp_path):
    workspace = open_site(tmp_path, services.entry("reanalysis", "open_meteo", "years = 1"))
    services.weather.nulls = True
    assert not fetch(workspace)[0].ok
    services.weather.nulls = False
    assert fetch(workspace)[0].ok
    assert len(workspace.sources.known(workspace.now()).reanalysis[0]) == 365 + 263


def test_a_paid_key_is_sent_and_written_nowhere(services, tmp_path, monkeypatch):
    monkeypatch.setenv("OPEN_METEO_API_KEY", "paid-key-123")
    workspace = open_site(tmp_path, services.entry("forecasts", "open_meteo"))
    services.fail("ensemble", (400, {"error": True, "reason": "paid-key-123 is invalid"}, {}))

    (result,) = fetch(workspace)

    assert services.log[0]["apikey"] == "paid-key-123"
    assert "*** is invalid" in result.message
    assert not [f for f in tmp_path.rglob("*") if f.is_file() and b"paid-key" in f.read_bytes()]


@pytest.mark.parametrize("fault", [429, 500, "hang", "cut"])
def test_passing_faults_are_retried_a_bounded_number_of_times(services, fault):
    http, url = Http(Limits(0.2, 2, 0)), f"{services.url}/iem/geojson/network/AZOS.geojson"
    services.fail("iem", fault, times=2)
    assert json.loads(http.request(url).body)["features"][0]["id"] == "SBPF"
    services.fail("iem", fault)
    with pytest.raises(Unavailable):
        http.request(url)
    assert len(services.log) == 6


def test_a_services_limits_are_honoured(services, monkeypatch):
    slept, url = [], f"{services.url}/iem/geojson/network/AZOS.geojson"
    monkeypatch.setattr(time, "sleep", slept.append)
    services.fail("iem", (429, b"slow down", {"Retry-After": "7"}), times=1)
    Http(Limits(5, 2, 0, pause_s=100)).request(url)
    assert slept == pytest.approx([0, 7, 100], abs=5)
    assert slept[1] == 7

    for refusal in ((429, b"", {"Retry-After": "3600"}), 422):  # not worth waiting for
        services.log.clear()
        services.fail("iem", refusal, times=1)
        with pytest.raises(ServiceError):
            Http(Limits()).request(url)
        assert len(services.log) == 1


def test_a_second_writer_and_a_later_format_are_refused(services, tmp_path):
    workspace = open_site(tmp_path, *stations(services, "iem"))
    with locked(workspace.home), pytest.raises(InputError, match="Another phytocast"):
        fetch(workspace)
    fetch(workspace)
    (tmp_path / "store" / "format.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="store format 2"):
        workspace.sources.known(workspace.now())


def test_a_service_that_answers_but_has_stalled_is_named(services, tmp_path):
    workspace = open_site(tmp_path, *stations(services, "ghcnh"))
    fetch(workspace)
    services.now += pd.Timedelta(days=20)
    services.fail("parquet", (304, b"", {}))
    assert fetch(workspace)[0].ok

    notes = workspace.sources.notes(workspace.sources.known(workspace.now()))

    weather = WeatherSummary(pd.DataFrame(), [], [], None, 0, None)
    gaps = Wording().all_of(weather_gaps(weather, notes, TODAY + 20))
    assert "The source NOAA GHCNh has nothing after 13 Sep 2024." in gaps
