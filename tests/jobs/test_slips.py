"""A user's slips: each is refused or understood, and none costs a file."""

from datetime import date

import geopandas as gpd
import pandas as pd
import pytest
import shapely

from jobs.workspace import Workspace
from tests.support.region import SURVEYS, stations, write_region

DAYS = ["--from", "2024-09-01", "--to", "2024-09-02"]


def boxes(lon, lat, **columns):
    shapes = [shapely.box(lon + step, lat, lon + step + 0.1, lat + 0.1) for step in (0, 0.1)]
    return gpd.GeoDataFrame(columns or {"name": ["West", "East"]}, geometry=shapes, crs=4326)


@pytest.mark.parametrize("name", ["p.csv", "stations.csv", "surveys.csv", "phytocast.toml"])
def test_weather_at_never_overwrites_an_input(phytocast, tmp_path, name):
    settings = write_region(tmp_path, weather=stations().tail(5), more=SURVEYS)
    (tmp_path / "p.csv").write_text("name,lat,lon\na,-35,-20\n")
    before = (tmp_path / name).read_bytes()

    result = phytocast(
        "-c", settings, "weather", "at", tmp_path / "p.csv", *DAYS, "--out", tmp_path / name
    )

    assert "would replace an input" in result.err
    assert (tmp_path / name).read_bytes() == before


@pytest.mark.parametrize(
    "command", [["fit", "t.csv", "--label", "y"], ["predict", "t.csv", "new.csv"]]
)
def test_model_commands_never_overwrite_an_input(phytocast, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").write_text("x,y\n1,0\n")

    assert "would replace an input" in phytocast("model", *command, "--out", "t.csv").err


def test_swapped_stations_are_refused_where_the_two_places_are_close(phytocast, tmp_path):
    """Near Krasnodar, swapping moves a station by only 800 km."""
    weather = stations().tail(5).assign(lat=39.05, lon=45.05)
    settings = write_region(tmp_path, districts=boxes(39, 45, wheat_ha=[1, 1]), weather=weather)

    assert "near it if swapped" in phytocast("-c", settings, "run", "--date", "2024-09-20").err


def test_boundaries_with_swapped_axes_are_refused_before_any_service_is_asked(phytocast, tmp_path):
    swapped = boxes(-28.3, -52.4, wheat_ha=[1, 1])
    settings = write_region(tmp_path, districts=swapped, timezone="America/Sao_Paulo")

    for command in ("fetch", "check"):
        assert "longitude first" in phytocast("-c", settings, command).err
    settings.unlink()
    assert (
        "longitude first" in phytocast("-c", settings, "init", tmp_path / "districts.geojson").err
    )


def test_init_finds_the_column_of_names_and_sets_up_rice(phytocast, tmp_path):
    columns = {"CD_MUN": ["43001", "43002"], "UF": ["RS"] * 2, "NM_MUN": ["Itaqui", "Alegrete"]}
    boxes(-56, -29.5, **columns).to_file(tmp_path / "m.gpkg")
    crop = ["--kind", "rice", "--sowing", "10-20"]

    result = phytocast("-c", tmp_path / "s.toml", "init", tmp_path / "m.gpkg", *crop)

    workspace = Workspace.open(tmp_path / "s.toml")
    assert "named by the column 'NM_MUN', around 29." in result.err
    assert list(workspace.region.districts["name"]) == ["Itaqui", "Alegrete"]
    assert list(workspace.settings.disease) == ["leaf_blast", "sheath_blight"]


def test_a_station_that_lost_its_zeros_is_still_corrected(tmp_path):
    row = {"date": [date(2024, 9, 1)], "lat": -35, "lon": -20}
    settings = write_region(tmp_path, weather=pd.DataFrame(row | {"station": "007", "tmean_c": 10}))
    pd.DataFrame(row | {"station": 7, "tmean_c": 14}).to_csv(
        tmp_path / "stations2.csv", index=False
    )
    settings.write_text(settings.read_text().replace("stations.csv", "stations*.csv"))
    workspace = Workspace.open(settings)

    days = workspace.history(workspace.sources.known(workspace.now())).days

    assert days[["station", "tmean_c"]].to_numpy().tolist() == [["007", 14]]


def test_check_names_the_columns_that_are_not_read(phytocast, tmp_path):
    weather = stations().tail(50).rename(columns={"rain_mm": "chuva"})

    said = phytocast("-c", write_region(tmp_path, weather=weather), "check").out

    assert "Columns of stations.csv that are not read: chuva." in said
    assert "No source has any rain, on any date." in said


def test_init_prefers_names_to_codes_and_guesses_no_season_for_maize(phytocast, tmp_path):
    boxes(6, 53, statcode=["PV20", "PV21"], statnaam=["Groningen", "Fryslân"]).to_file(
        tmp_path / "p.gpkg"
    )
    start = "-c", tmp_path / "s.toml", "init", tmp_path / "p.gpkg", "--kind", "maize"

    assert "Maize has no usual season" in phytocast(*start).err
    assert "'statnaam'" in phytocast(*start, "--sowing", "05-01").err
    assert set(Workspace.open(tmp_path / "s.toml").settings.disease) == {
        "tar_spot",
        "gray_leaf_spot",
    }
