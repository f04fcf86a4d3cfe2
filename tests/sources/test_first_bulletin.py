"""From a boundary file to a bulletin, with the services well and unwell."""

from datetime import date

import pandas as pd

from jobs.fetch import fetch, source_states
from jobs.run import run
from tests.services.site import open_site, write_boundaries
from tests.support.bulletins import text_of

GRID = 'years = 0\narea = "grid"'


def test_init_fetch_run(services, phytocast, tmp_path):
    settings = tmp_path / "phytocast.toml"
    started = phytocast("-c", settings, "init", write_boundaries(tmp_path))
    assert started.status == 0
    assert "non-commercial" in started.err
    assert "Time zone: America/Sao_Paulo" in started.err
    settings.write_text(services.point(settings.read_text()))
    assert "Meteostat has never been fetched" in phytocast("-c", settings, "check").out

    fetched = phytocast("-c", settings, "fetch")
    assert fetched.status == 0, fetched.out
    assert "skipped" not in fetched.out
    assert not services.asked("/files/")  # nothing would read the imagery
    stored = {path: path.read_bytes() for path in tmp_path.glob("store/**/*.parquet")}

    services.log.clear()
    assert phytocast("-c", settings, "fetch").status == 0
    assert not services.asked("/files/|/worldcover/|/copernicus_dem/")
    assert len(services.asked("/archive/")) == 2  # this year's last days, from two models
    assert stored == {path: path.read_bytes() for path in tmp_path.glob("store/**/*.parquet")}

    understood = phytocast("-c", settings, "check").out
    assert "Distinct stations within 100 km: 3." in understood
    assert "Past seasons with weather at flowering: 21." in understood
    assert "Sentinel-2 at Earth Search: nothing is fetched" in understood

    text = text_of(phytocast("-c", settings, "run").out.strip())
    assert "2 stations within 100 km reported" in text  # the third is GHCNh's, days behind
    assert "a guess from the latitude" in text
    assert "could not be" not in text
    assert "no clear image" not in text
    query = "SELECT count(probability) FROM district_risk"
    assert phytocast("-c", settings, "query", query, "--format", "csv").out.split()[-1] == "2"


def test_the_bulletin_names_every_kind_of_failure(services, tmp_path, monkeypatch):
    monkeypatch.setenv("SH_CLIENT_ID", "someone")
    monkeypatch.setenv("SH_CLIENT_SECRET", "correct-horse")
    workspace = open_site(
        tmp_path,
        services.entry("stations", "meteostat", "years = 0"),
        services.entry("stations", "ghcnh"),
        services.entry("stations", "iem"),
        services.entry("forecasts", "open_meteo"),
        services.entry("reanalysis", "open_meteo", "years = 0", timeout=0.2),
        services.entry("imagery", "earth_search", GRID),
        services.entry("imagery", "sentinel_hub", GRID),
        services.entry("imagery", "modis", GRID),
        resolution=1000,
    )
    services.fail("/meteostat/hourly/2024/86000", "cut")
    services.fail("/ghcnh/", 500)
    services.fail("/iem/", 429)
    services.weather.nulls = True
    services.fail("/archive/", "hang")
    services.fail("/earth_search/", {"type": "FeatureCollection", "features": [], "links": []})
    services.fail("/sentinel_hub/api", 401)
    services.satellites.composites = ["2024-07-11"]

    results = fetch(workspace)
    text = text_of(run(workspace))

    failed = {result.name: result.message for result in results if not result.ok}
    assert failed == {
        "NOAA GHCNh": "127.0.0.1 answered 500: refused",
        "Iowa Mesonet": "127.0.0.1 answered 429: refused",
        "Open-Meteo forecast": "the forecast holds no whole day ahead: its values are missing",
        "Open-Meteo reanalysis": "2024: 127.0.0.1 did not answer in time",
        "Sentinel-2 at Sentinel Hub": "Sentinel Hub answered 401",
    }
    for name in failed:
        assert f"The source {name} could not be fetched on 20 Sep 2024." in text
    assert "1 item from Meteostat could not be read" in text
    assert "There is no clear image from Sentinel-2 at Earth Search" in text
    assert "The newest clear image from MODIS MOD13Q1 is of 26 Jul 2024." in text
    assert "No weather forecast was available." in text
    credits = text.partition("Data credits")[2]
    assert ("Meteostat" in credits, "MODIS" in credits) == (True, True)
    assert ("NOAA" in credits, "Open-Meteo" in credits) == (False, False)
    assert "1 station within 100 km reported" in text
    assert "could not be" not in text_of(run(workspace, date(2024, 9, 19)))


def test_states_keep_the_last_success_through_a_failure(services, phytocast, tmp_path):
    workspace = open_site(tmp_path, services.entry("stations", "iem", "years = 0"))
    assert source_states(workspace)[0].last_attempt is None
    fetch(workspace)
    first = workspace.now()
    services.now += pd.Timedelta(days=1)
    services.fail("asos.py", 503)

    finished = phytocast("-c", workspace.path, "fetch")

    (state,) = source_states(workspace)
    assert (finished.status, "Iowa Mesonet: FAILED" in finished.out) == (1, True)
    assert (state.last_success, state.last_attempt) == (first, workspace.now())
    assert (state.newest, "503" in state.last_error) == (first.date(), True)


def test_a_region_without_stations_runs_on_reanalysis_and_says_so(services, tmp_path):
    entries = services.entry("reanalysis", "open_meteo", "years = 2")
    workspace = open_site(tmp_path, entries, resolution=1000)
    fetch(workspace)

    text = text_of(run(workspace, date(2024, 9, 5)))

    assert "temperature, humidity, and rain came from a weather model" in text
    assert "0 stations within 100 km reported" in text
    assert "outlook from 2 past seasons" in text.lower()
