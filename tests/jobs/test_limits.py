"""Past a limit, a command refuses before it takes the memory."""

import gzip
import subprocess
import sys
import zipfile
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from data_sources.tables.sheets import read_sheet
from forecast.errors import InputError
from tests.support.region import stations, write_region

resource = pytest.importorskip("resource")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux keeps to the cap")
CAP = 900 * 2**20  # less than the files below hold
ROW = b"SYN01,2024-09-01,-35.0,-20.0,15.5\n"


def capped(settings):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))

    program = Path(sys.executable).with_name("phytocast")
    command = [program, "-c", settings, "run", "--date", "2024-09-20"]
    return subprocess.run(command, preexec_fn=cap, capture_output=True, text=True, timeout=300)


def assert_refused(settings, message):
    result = capped(settings)
    assert (result.returncode, "Traceback" in result.stderr) == (1, False)
    assert message in result.stderr


def region_with(folder, name):
    settings = write_region(folder, weather=stations().tail(5))
    settings.write_text(settings.read_text().replace("stations.csv", name))
    return settings


def scattered(count, seed):
    lat, lon = np.random.default_rng(seed).uniform(-3, 3, (2, count))
    return pd.DataFrame({"date": "2024-09-19", "lat": lat - 35, "lon": lon - 20, "tmean_c": 15})


def test_an_ordinary_run_fits_under_the_cap(tmp_path):
    result = capped(write_region(tmp_path, more="[compute]\nthreads = 2"))

    assert result.returncode == 0, result.stderr


def test_kilometres_typed_for_metres(tmp_path):
    assert_refused(write_region(tmp_path, resolution=0.25), "in metres: 250 is usual")


def test_a_grid_of_too_many_cells(tmp_path):
    country = gpd.GeoDataFrame(
        {"wheat_ha": [1]}, geometry=[shapely.box(-25, -40, -15, -30)], crs=4326
    )

    assert_refused(write_region(tmp_path, districts=country, resolution=25), "limit is 400,000,000")


def test_a_file_too_large(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(50 * 10**9)

    assert_refused(region_with(tmp_path, "huge.csv"), "huge.csv holds over 1 GB")


def test_a_small_file_that_unpacks_too_large(tmp_path):
    (tmp_path / "huge.csv.gz").write_bytes(gzip.compress(ROW * 300_000) * 300)

    assert_refused(region_with(tmp_path, "huge.csv.gz"), "huge.csv.gz holds over 1 GB")


@pytest.mark.parametrize("name", ["huge.zip", "huge.xlsx"])
def test_an_archive_is_judged_by_its_unpacked_size(tmp_path, name):
    with zipfile.ZipFile(tmp_path / name, "w") as archive:
        archive.writestr("table.csv", ROW * 1000)
        archive.filelist[0].file_size = 2 * 10**9

    with pytest.raises(InputError, match="holds over 1 GB"):
        read_sheet(tmp_path / name, ())


def test_too_many_stations_in_one_source(tmp_path):
    assert_refused(write_region(tmp_path, weather=scattered(50_000, 0)), "limit is 3,000")


def test_too_many_stations_together(tmp_path):
    settings = write_region(
        tmp_path, weather=scattered(2000, 0), more='[[stations]]\npath = "b.csv"'
    )
    scattered(2000, 1).to_csv(tmp_path / "b.csv", index=False)

    assert_refused(settings, "Together, the stations have 4,000 positions")
