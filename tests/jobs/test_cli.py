import io
import subprocess
import sys

import pandas as pd
import pytest

from tests.support.region import stations, write_region


def test_help_imports_none_of_the_scientific_stack():
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-c",
        "import jobs.cli; jobs.cli.main()",
        "--help",
    ]

    result = subprocess.run(command, capture_output=True, text=True, check=True)

    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert imported.isdisjoint({"numpy", "pandas", "scipy", "sklearn", "matplotlib", "rasterio"})


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "timezone",
            "timezon",
            "region: 'timezon' is not a setting here. Did you mean 'timezone'?",
        ),
        ("Etc/GMT+1", "Europe/Berln", "Did you mean 'Europe/Berlin'?"),
        ('sowing = "06-20"', "", "crop.sowing is missing"),
        ("06-20", "20-06", "crop.sowing: '20-06' is not a month and day"),
        ("09-22", "06-22", "2 days after sowing"),
        ('"MS"', '"XS"', "crop.variety: 'XS' is not a variety class"),
        ("spring_wheat", "barley", "crop.kind"),
        ("[[stations]]", "[stations]", "double brackets"),
        ("[crop]", "[crop", "not valid TOML"),
        ("districts.geojson", "none.geojson", "none.geojson does not exist"),
        ('"stations.csv"', '"none*.csv"', "No table was found"),
        ('"stations.csv"', '"stations.csv"\nunits = { tmax_c = "F" }', "not a unit of tmax_c"),
        ('"stations.csv"', '"stations.csv"\ncolumns = { lat = "lon", lon = "lat" }', "Swap them"),
    ],
)
def test_bad_settings_give_one_message_and_write_nothing(phytocast, tmp_path, old, new, message):
    path = write_region(tmp_path, weather=stations().tail(50))
    path.write_text(path.read_text().replace(old, new))

    result = phytocast("-c", path, "--home", tmp_path / "home", "run", "--date", "2024-09-20")

    assert (result.status, result.out, result.err.count("Error: ")) == (1, "", 1)
    assert message in result.err
    assert str(tmp_path) in result.err
    assert not (tmp_path / "home" / "archive").exists()


def test_weather_at_needs_no_crop_and_returns_a_stations_own_readings(phytocast, tmp_path):
    path, out = write_region(tmp_path), tmp_path / "out.csv"
    text = path.read_text()
    path.write_text(text[: text.index("[crop]")] + text[text.index("[[stations]]") :])
    own = stations().query("station == 'SYN03' and '2024-09-01' <= date <= '2024-09-10'")
    lat, lon, height = own.iloc[0][["lat", "lon", "elevation_m"]]
    (tmp_path / "p.csv").write_text(
        f"name,lat,lon,elevation_m\n=here,{lat},{lon},{height}\nfar,-38,-20,\n"
    )
    days = ["--from", "2024-09-01", "--to", "2024-09-10"]

    result = phytocast(
        "-c", path, "weather", "at", tmp_path / "p.csv", *days, "--out", out, "--variance"
    )

    table = pd.read_csv(out, parse_dates=["date"]).set_index(["name", "date"])
    assert "10 of 20 rows are empty" in result.err
    assert table.loc["far"].isna().all(axis=None)
    for name in ("tmean_c", "rh_pct"):
        assert table.loc["'=here"].loc[own["date"], name].tolist() == own[name].tolist()


def test_weather_skill_shows_what_height_adds_to_pykrige(phytocast, tmp_path):
    weather = stations().query("date >= '2024-09-01'")
    bumps = weather["station"].str[-1].astype(int) % 2 * 800
    weather = weather.assign(
        elevation_m=weather["elevation_m"] + bumps, tmean_c=weather["tmean_c"] - bumps / 250
    )
    days = ["--from", "2024-09-01", "--to", "2024-09-05", "--format", "csv"]

    result = phytocast("-c", write_region(tmp_path, weather=weather), "weather", "skill", *days)

    rmse = pd.read_csv(io.StringIO(result.out)).set_index(["variable", "method"])["rmse"]
    assert rmse["tmean_c", "phytocast"] < rmse["tmean_c", "pykrige"] / 2


def test_query_reads_the_archive_and_nothing_else(phytocast, tmp_path):
    path = write_region(tmp_path)

    def query(sql):
        return phytocast("-c", path, "query", sql, "--format", "csv")

    count = "SELECT count(*) AS n, max(issue_date) AS last FROM district_risk"
    assert query(count).out == "n,last\n0,\n"
    assert phytocast("-c", path, "run", "--from", "2024-09-19", "--to", "2024-09-20").status == 0
    assert query(count).out == "n,last\n24,2024-09-20\n"
    assert query("SELECT '=1+1' AS text, -1 AS number").out == "text,number\n'=1+1,-1\n"
    for refused in (
        f"COPY (SELECT 1) TO '{tmp_path}/archive/x.csv'",
        f"SELECT * FROM '{tmp_path}/stations.csv'",
        "SELECT 1; DROP VIEW runs",
        "SELECT nothing FROM district_risk",
    ):
        assert query(refused).status == 1


def test_a_query_imports_none_of_the_science():
    code = "import sys, jobs.outputs, reports.archive.query; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, check=True, text=True
    )

    heavy = {"scipy", "geopandas", "rasterio", "matplotlib", "sklearn", "dask"}
    assert "duckdb" in loaded.stdout.split()
    assert not heavy & set(loaded.stdout.split())
