"""The services' real replies, and the traps in them."""

import gzip
import json
from datetime import date
from io import BytesIO

import numpy as np
import pandas as pd
import pytest

from data_sources.services import ghcnh, iem, meteostat, open_meteo, ornl, stac
from data_sources.services.http import Http, Limits, ServiceError
from data_sources.services.scenes import newest_versions
from forecast.weather.daily import daily_from_hours, local_day
from tests.services.imagery import SECRET
from tests.services.site import download_for, open_site
from tests.services.weather import HEIGHT, as_parquet

MONTH = date(2020, 3, 1), date(2020, 3, 31)


@pytest.fixture
def reply(real_data):
    return lambda name: (real_data / "service-replies" / name).read_bytes()


@pytest.fixture
def replayed(services, tmp_path, monkeypatch):
    """The scenes that a source lists when it is given these pages, their links made local."""
    monkeypatch.setenv("SH_CLIENT_ID", "someone")
    monkeypatch.setenv("SH_CLIENT_SECRET", SECRET)

    def scenes(source, *pages):
        for page in pages:
            body = json.loads(page.replace(b"https://", f"{services.url}/".encode()))
            services.fail("search$", body, times=1)
        workspace = open_site(tmp_path, services.entry("imagery", source))
        (entry,) = workspace.settings.imagery
        return list(entry.catalogue(download_for(workspace, entry, Limits(20, 0))).scenes(*MONTH))

    return scenes


def test_earth_search_pages_and_duplicates(reply, replayed):
    page = reply("earth-search/search_2020-03_duplicates.json")

    scenes = replayed("earth_search", page, reply("earth-search/search_point_page2_empty.json"))

    ids = {scene.id for scene in scenes}
    assert ids == {item["id"] for item in json.loads(page)["features"]}
    superseded = {each.replace("_1_", "_0_") for each in ids if "_1_" in each} & ids
    assert superseded
    assert {scene.id for scene in newest_versions(scenes)} == ids - superseded
    assert {scene.offset for scene in scenes} == {0}  # though some are of baseline 05.00
    assert all(scene.published < pd.Timestamp("2020-03-07", tz="UTC") for scene in scenes)


def test_the_offset_follows_the_catalogue(reply, replayed):
    items = json.loads(reply("earth-search/search_2025-07-31_page1.json"))["features"]
    offsets = {(i["collection"], stac.declared_offset(i["properties"])) for i in items}
    assert {each for each in offsets if each[0].endswith("l2a")} == {
        ("sentinel-2-c1-l2a", 0.1),
        ("sentinel-2-l2a", 0),
    }
    new = json.loads(reply("planetary-computer/items_sentinel-2-l2a.json"))["features"][0]
    assert stac.declared_offset(new["properties"]) == 0.1
    old = replayed(
        "planetary_computer", reply("planetary-computer/search_s2_2019_baseline0212.json")
    )
    assert [scene.offset for scene in old] == [0] * 33
    for item in (new, *(i for i in items if i["collection"].endswith("l2a"))):
        assert all({code, name} & item["assets"].keys() for code, name in stac._ASSETS.items())


def test_sentinel_hubs_catalogue_gives_a_scene_a_day(reply, replayed):
    items = json.loads(reply("sentinel-hub/catalog_features.json"))
    scenes = replayed("sentinel_hub", json.dumps({"features": items, "context": {}}).encode())
    days = {item["properties"]["datetime"][:10] for item in items}
    assert sorted(str(scene.date) for scene in scenes) == sorted(days)


def test_meteostat_loses_its_model_values(reply):
    """The recording's notes count 8,453 measured temperatures and 331 from a model."""
    body = gzip.decompress(reply("meteostat/hourly_2024_10532.csv.gz"))
    hours = meteostat.parse_hours(body)
    assert (len(hours), hours["tmean_c"].count()) == (8784, 8453)
    assert hours.index[0] == pd.Timestamp("2024-01-01 00:00Z")


def test_meteostat_drops_model_values_per_variable_whatever_its_columns():
    header = b"year,month,day,hour,rhum,rhum_source,temp,temp_source\n"
    hours = meteostat.parse_hours(header + b"2024,5,1,0,80,dwd_mosmix,9,metar")
    assert hours.iloc[0].dropna().to_dict() == {"tmean_c": 9}


def ghcnh_hours(text, dtype=None):
    """From the Parquet twin of some pipe-separated text, with its numbers as such or as text."""
    return ghcnh.parse_hours(as_parquet(pd.read_csv(BytesIO(text), sep="|", dtype=dtype)))


@pytest.mark.parametrize("dtype", [None, str])
def test_ghcnh_rain_is_not_summed_within_an_hour(reply, dtype):
    """The station's own six-hour total, to 05:51, is the reference."""
    body = reply("ghcnh/GHCNh_USW00094789_2025.psv")
    raw = pd.read_csv(BytesIO(body), sep="|", index_col="DATE")
    hours = ghcnh_hours(body, dtype)
    total = raw.loc["2025-01-01T05:51:00", "precipitation_6_hour"]
    assert hours["rain_mm"]["2025-01-01 01:00":"2025-01-01 06:00"].sum() == pytest.approx(total)
    assert hours["tmean_c"].notna().all()


def test_ghcnh_synoptic_totals_doubtful_values_and_late_special_reports():
    rows = [
        "DATE|precipitation_6_hour|temperature|temperature_Quality_Code|precipitation|"
        "precipitation_Report_Type|precipitation_3_hour",
        "2024-05-01T00:00:00||10|1|||",
        "2024-05-01T03:00:00||45|3|||1.5",
        "2024-05-01T06:00:00|7.5|12|Z|||",
        "2024-05-01T06:51:00||13|5|4.0|FM15|",
        "2024-05-01T06:58:00||14|5|0.3|FM16|",
    ]
    hours = ghcnh_hours("\n".join(rows).encode())
    assert list(hours["rain_mm"][1:]) == [0.5, 0.5, 0.5, 2, 2, 2, 4]
    assert list(hours["tmean_c"].dropna()) == [10, 14]


@pytest.mark.parametrize(
    ("source", "kept"), [(343, "0145A"), (223, "014"), (348, "014"), (401, "0145"), ("", "0145")]
)
def test_ghcnh_quality_codes_are_read_by_source(source, kept):
    """Table 3 of its documentation: 5 is passed in one group of sources, and removed in another."""
    codes = "01234567As"
    rows = [f"2024-05-01T{hour:02}:00:00|{hour}|{code}|{source}" for hour, code in enumerate(codes)]
    header = "DATE|temperature|temperature_Quality_Code|temperature_Source_Code"

    hours = ghcnh_hours("\n".join([header, *rows]).encode())

    assert "".join(codes[int(value)] for value in hours["tmean_c"].dropna()) == kept


def test_iem_agrees_with_the_airports_own_reports(reply):
    body = reply("iem-asos/VOHY_2014-03_all.tsv")
    metar = pd.read_csv(BytesIO(body), sep="\t", comment="#")["metar"][0]
    hours = iem.parse_hours(body, "\t")
    assert "{:.0f}/{:.0f}".format(*hours[["tmean_c", "dew_point_c"]].iloc[0]) in metar.split()
    assert hours.index[0] == pd.Timestamp("2014-03-01 01:00Z")
    assert "rain_mm" not in hours
    assert iem.parse_hours(reply("iem-asos/empty.tsv"), "\t").empty


def test_open_meteo_members_offsets_and_errors(reply, services):
    (ensemble,) = open_meteo.parse_places(reply("open-meteo/ensemble.json"))
    assert ensemble["member"].nunique() == 21  # the series without a suffix is one too

    (adelaide,) = open_meteo.parse_places(reply("open-meteo/archive_hourly_rh_adelaide.json"))
    assert adelaide["time"][0] == pd.Timestamp("2025-01-10 00:00+09:30")
    adelaide["date"] = local_day(adelaide["time"], "Australia/Adelaide")
    assert daily_from_hours(adelaide, ["member"])["rh_pct"].dropna().between(10, 100).all()

    services.fail("ensemble", (400, reply("open-meteo/error_400_bad_variable.json"), {}))
    point = pd.DataFrame({"station": ["a"], "lat": [1.0], "lon": [1.0]})
    service = open_meteo.OpenMeteoForecast(source="open_meteo", url=f"{services.url}/ensemble")
    with pytest.raises(ServiceError, match=r"400.*lksdfj"):
        service.forecast(Http(Limits()), point)


def test_open_meteo_answers_several_points_with_an_array_in_their_order(services):
    """Only a reply's elevation tells which point it is for."""
    points = pd.DataFrame({"station": list("abcdefghijkl"), "lat": np.arange(12.0), "lon": 1.0})
    service = open_meteo.OpenMeteoReanalysis(source="open_meteo", url=f"{services.url}/archive")
    services.weather.metres_per_degree = 10

    hours = service.reanalysis(Http(Limits()), points, *MONTH)

    heights = hours.groupby("station")["elevation_m"].first()
    assert heights.to_list() == [HEIGHT + 10 * lat for lat in range(12)]
    assert len(services.log) == 2


def test_ornl_subsets_lie_where_they_were_asked_for(reply):
    recorded = json.loads(reply("ornl-modis/subset_NDVI_A2026225_A2026289.json"))
    values, transform = ornl.parse_subset(recorded)[date(2026, 8, 13)]
    lat, lon = np.radians([recorded["latitude"], recorded["longitude"]])
    column, row = ~transform @ (6371007.181 * lon * np.cos(lat), 6371007.181 * lat)
    assert (0 <= column < 1, 0 <= row < 1, values.shape) == (True, True, (1, 1))
    listed = {band["band"] for band in json.loads(reply("ornl-modis/bands_MOD13Q1.json"))["bands"]}
    assert {f"250m_16_days_{band}" for band in ornl._BANDS.values()} <= listed
