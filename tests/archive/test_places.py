"""Districts, points, the cube and the exports."""

import json
import shutil
import unicodedata
from datetime import date

import netCDF4
import numpy as np
import pytest
import rasterio
import rasterio.warp
import shapely

from forecast import synthetic
from forecast.errors import InputError
from forecast.grid import Region
from reports.archive import Archive
from reports.archive.cube import write_netcdf
from reports.archive.grids import read_window, store_shapes
from tests.support.archive import CURRENT, folder_of, stored


def grid(home, day, name="risk-fhb"):
    with rasterio.open(folder_of(home, day) / f"{name}.tif") as raster:
        return raster.read(1)


@pytest.mark.parametrize(
    "name", ["São João", " sao  JOAO ", unicodedata.normalize("NFD", "São João")]
)
def test_a_district_is_found_however_it_is_typed(archive, name):
    rows = archive.district(name, "fhb", first="2024-09-13", last=date(2024, 10, 25))

    assert set(rows["district"]) == {"São João"}
    assert list(map(str, rows["issue_date"])) == ["2024-09-13", "2024-09-20", "2024-10-25"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["history", "Elm Fort"], "Did you mean 'Elm Ford'"),
        (["history", "x' OR '1'='1"], "There is no district"),
        (["history", "Elm Ford", "--disease", "fbh"], "Did you mean 'fhb'"),
        (["history", "Elm Ford", "--from", "2024-09-02", "--to", "2024-09-01"], "Swap them"),
        (["history", "--lat", "-35"], "both --lat and --lon"),
        (["history", "--lat", "-20", "--lon", "-35"], "if they were swapped"),
        (["history", "--lat", "35", "--lon", "160"], "outside every district"),
        (["history", "--lat", "nan", "--lon", "0"], "not a position"),
        (["compare", "2024-09-13", "2024-09-14"], "runs from 2023-09-20 to 2025-09-20"),
        (["compare", "13/09/2024", "2024-09-20"], "Write it as 2024-09-20"),
        (["compare", "2024-09-133", "2024-09-20"], "Write it as 2024-09-20"),
        (["export", "a.nc"], "Choose from: fhb, sheath_blight"),
        (["export", "a.shp"], ".nc or .geojson"),
        (["export", "a.nc", "--disease", "fhb", "--date", "2020-01-01"], "no forecast"),
    ],
)
def test_a_mistake_is_named(ask, arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    failed = ask(*arguments)

    assert (failed.status, failed.out, list(tmp_path.iterdir())) == (1, "", [])
    assert message in failed.err


def test_a_printed_outlook_is_never_called_low(ask, home):
    rows = stored(home, days=["2024-09-13"]).query("status == 'outlook' and risk == 'low'")

    day = ["--from", "2024-09-13", "--to", "2024-09-13", "--disease", "fhb"]
    words = ask("history", rows["district"].iloc[-1], *day).out.split()

    assert "uncertain" in words
    assert "low" not in words


def test_no_data_is_no_change(archive):
    table = archive.compare("2024-09-20", "2025-09-20")

    assert len(table) == 24
    assert table["change"].isna().all()


def test_a_point_without_crop_or_data_has_no_risk(archive):
    inside = synthetic.districts().representative_point()

    barren = archive.point(inside[4].y, inside[4].x)
    silent = archive.point(inside[3].y, inside[3].x, season=2025)

    assert (set(barren["status"]), set(silent["status"])) == ({"no_crop"}, {"no_data"})
    assert list(silent["district"]) == ["Elm Ford"] * 2
    for rows in (barren, silent):
        assert rows[["probability", "index", "risk"]].isna().all(axis=None)


@pytest.mark.parametrize("dask", [True, False])
def test_the_cube_is_lazy_and_equals_the_geotiffs(archive, home, dask, monkeypatch):
    windows = []

    def watched(path, window):
        windows.append((window.height, window.width))
        return read_window(path, window)

    monkeypatch.setattr("reports.archive.cube.read_window", watched)
    cube = archive.cube("fhb", dask=dask)
    assert windows == []

    expected = np.array([grid(home, day) for day in CURRENT])
    np.testing.assert_array_equal(cube.probability[:, 12, 15], expected[:, 12, 15])
    assert dask or windows == [(1, 1)] * len(CURRENT)
    np.testing.assert_array_equal(cube.probability, expected)
    np.testing.assert_array_equal(
        cube.probability[[3, 1], 20:2:-3, [9, 20, 5]], expected[[3, 1]][:, 20:2:-3][..., [9, 20, 5]]
    )
    assert list(cube.hindcast.values) == [1, 1, 1, 0, 1, 1]
    assert "probability" not in archive.cube("sheath_blight", dask=dask)


def test_writing_netcdf_reads_each_file_once(archive, tmp_path, monkeypatch):
    read = []

    def watched(path, window):
        read.append(path)
        return read_window(path, window)

    monkeypatch.setattr("reports.archive.cube.read_window", watched)
    write_netcdf(archive.cube("fhb"), tmp_path / "cube.nc")

    assert len(read) == len(set(read)) == 2 * len(CURRENT)


def test_shapes_are_stored_once_and_a_cube_refuses_two_grids(copy):
    assert len(list(copy.glob("archive/shapes/*"))) == 1

    coarser = Region.from_districts(synthetic.districts(), 5000)
    store_shapes(copy, coarser, folder_of(copy, "2024-08-20"))

    assert len(list(copy.glob("archive/shapes/*"))) == 2
    with pytest.raises(InputError, match="changed after 2024-08-20"):
        Archive(copy).cube("fhb")
    assert Archive(copy).cube("fhb", first="2024-08-21").sizes["issue_date"] == 4


def test_a_lost_grid_is_an_error_and_not_a_gap(copy):
    (folder_of(copy, "2024-09-13") / "cells-fhb.tif").unlink()
    (folder_of(copy, "2024-08-20") / "risk-fhb.tif").unlink()

    for day in ("2024-09-13", "2024-08-20"):
        with pytest.raises(InputError, match="missing or damaged"):
            Archive(copy).point(-35.02, -19.95, "fhb", first=day, last=day)


def test_netcdf_opens_in_gdal_where_the_geotiff_does(ask, home, tmp_path):
    out = tmp_path / "fhb.nc"

    assert ask("export", out, "--disease", "fhb", "--from", "2024-09-13").status == 0

    with (
        rasterio.open(f"netcdf:{out}:probability") as exported,
        rasterio.open(folder_of(home, "2024-09-20") / "risk-fhb.tif") as original,
    ):
        assert exported.transform == original.transform
        corner = [[original.bounds.left], [original.bounds.top]]
        moved = rasterio.warp.transform(exported.crs, original.crs, *corner)
        np.testing.assert_allclose(moved, corner, atol=0.01)
        np.testing.assert_array_equal(exported.read(2), original.read(1))
    with netCDF4.Dataset(out) as file:
        assert (file.Conventions, file.title[:14]) == ("CF-1.8", "SYNTHETIC DATA")
        days = netCDF4.num2date(file["issue_date"][:], file["issue_date"].units)
        assert [day.strftime("%Y-%m-%d") for day in days] == list(CURRENT)[2:]
        status = file["status"]
        assert status.dtype == status.flag_values.dtype
        meanings = np.array(status.flag_meanings.split())
        assert set(meanings[status[-1].compressed()]) == {"no_data", "no_crop"}


def test_geojson_needs_no_settings_and_holds_the_users_shapes(copy, phytocast, tmp_path):
    for file in ("phytocast.toml", "districts.geojson"):
        shutil.move(copy / file, tmp_path)
    out, day = tmp_path / "out.geojson", "2024-09-20"

    phytocast("--home", copy, "export", out, "--disease", "fhb", "--date", day)

    given = json.loads((tmp_path / "districts.geojson").read_text())["features"]
    shapes = {f["properties"]["name"]: shapely.geometry.shape(f["geometry"]) for f in given}
    rows = stored(copy, days=[day]).set_index("district")
    features = json.loads(out.read_bytes())["features"]
    assert len(features) == 12
    for feature in features:
        facts, shape = feature["properties"], shapely.geometry.shape(feature["geometry"])
        assert shape.hausdorff_distance(shapes[facts["district"]]) < 1e-6
        row = rows.loc[facts["district"]]
        assert (facts["issue_date"], facts["status"], facts["synthetic"]) == (day, row.status, True)
        if row.status == "no_crop":
            assert (facts["probability"], facts["risk"], facts["spray_from"]) == (None,) * 3
        else:
            assert facts["probability"] == pytest.approx(row.probability)
            assert facts["spray_from"] == str(row.spray_from)
