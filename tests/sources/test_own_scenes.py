"""`canopy at` on scenes as users save them."""

import numpy as np
import pandas as pd
import pytest
import rasterio
from affine import Affine
from pyproj import Transformer

from data_sources.imagery.files import ImageFiles, find_scenes
from tests.services.imagery import UTM, WHEAT, WHEAT_NDVI, geotiff
from tests.services.site import open_site

X, Y = Transformer.from_crs(4326, UTM, always_xy=True).transform(-52.4, -28.25)
PLACE = Affine(10, 0, round(X) - 400, 0, -10, round(Y) + 400)
ONES = np.ones((80, 80))
NAMES = [*WHEAT, "SCL"]
STRIPES = np.arange(80) % 8


def stack(scale=1, added=0, dtype="float32", scl=4):
    return np.array([*(ONES * (v * scale + added) for v in WHEAT.values()), ONES * scl], dtype)


@pytest.fixture
def export(tmp_path, phytocast):
    (tmp_path / "scenes").mkdir()
    (tmp_path / "points.csv").write_text("name,lat,lon\n=Field,-28.25,-52.4\nFar,-28.9,-52.4\n")

    def run(files, more="", region=""):
        for name, content in files.items():
            (tmp_path / "scenes" / name).write_bytes(content)
        path = open_site(tmp_path, f'[[imagery]]\nsource = "files"\npath = "scenes"\n{more}').path
        path.write_text(path.read_text().replace("[crop]", f"{region}\n[crop]"))
        period, out = ("--from", "2024-01-01", "--to", "2024-12-31"), tmp_path / "out.csv"
        done = phytocast("-c", path, "canopy", "at", tmp_path / "points.csv", *period, "--out", out)
        return (pd.read_csv(out) if done.status == 0 else None), done.err

    return run


def one(values, name="2024-09-01.tif", **options):
    return {name: geotiff(values, PLACE, **({"names": NAMES} | options))}


def per_band():
    bands = zip(NAMES, stack(10_000, 1000, "uint16"), strict=True)
    return {f"T22JCP_20240901T133001_{n}_10m.tif": geotiff(v, PLACE) for n, v in bands}


def with_fill(fill, scl_too=True):
    values = stack()
    values[: None if scl_too else -1, :, STRIPES < 5] = fill
    return one(values)


WORDS = ["Blue", "Green", "Red", "Red edge", "RedEdge2", "rededge3", "NIR", "scl"]
SAVED = {
    "reflectance": lambda: one(stack()),
    "with the offset": lambda: one(stack(added=0.1)),
    "integers": lambda: one(stack(10_000, 0, "uint16")),
    "integers with the offset": lambda: one(stack(10_000, 1000, "uint16")),
    "harmonised, named as raw": lambda: one(
        stack(10_000, 0, "uint16"), "S2A_MSIL2A_20240901T133001_N0511_R081_T22JCP.TIF"
    ),
    "integers as floats": lambda: one(stack(10_000)),
    "no classification": lambda: one(stack(added=0.1)[:-1], names=NAMES[:-1]),
    "bands in words": lambda: one(stack(), "scene 2024_09_01.tiff", names=WORDS),
    "bands in another order": lambda: one(stack()[::-1], names=NAMES[::-1]),
    "a file a band": per_band,
    "filled with 0": lambda: with_fill(0),
    "filled with NaN": lambda: with_fill(np.nan),
    "filled with 1e20": lambda: with_fill(1e20),
    "filled with -9999, bands only": lambda: with_fill(-9999, scl_too=False),
}


@pytest.mark.parametrize("saved", SAVED)
def test_every_way_of_saving_gives_the_same_indices(export, saved):
    table, said = export(SAVED[saved]())
    assert table[["name", "date"]].to_numpy().tolist() == [["'=Field", "2024-09-01"]]
    expected = [WHEAT_NDVI, 0.36, 0.01 / 0.3, (0.06 - 0.2 * 0.04) * 2.5]
    assert list(table[["ndvi", "dvi", "psri", "mcari"]].iloc[0]) == pytest.approx(
        expected, abs=1e-3
    )
    assert "such as Far" in said


@pytest.mark.parametrize("scl", [1, 2, 3, 6, 7, 8, 9, 10, 11])
def test_only_vegetation_and_soil_count(export, scl):
    assert export(one(stack(scl=scl)))[0].empty


def test_cloud_and_its_fringe_stay_out_of_a_cells_mean(export):
    values = stack()
    values[:-1, :, np.arange(80) % 24 < 6] = 0.5
    values[-1, :, np.isin(np.arange(80) % 24, (1, 2, 3, 4))] = 9
    assert export(one(values))[0]["ndvi"][0] == pytest.approx(WHEAT_NDVI, abs=1e-3)


def test_unflagged_cloud_is_no_clear_day(export):
    assert export(one(np.full((7, 80, 80), 0.4, "float32"), names=NAMES[:-1]))[0].empty


def test_only_crop_pixels_are_averaged(export, tmp_path):
    values, crop = stack(), ONES * (STRIPES < 4)
    values[2][crop == 0], values[-1][crop == 0] = 0.2, 5
    (tmp_path / "mask.tif").write_bytes(geotiff(crop.astype("uint8"), PLACE))
    assert export(one(values))[0]["ndvi"][0] < 0.6
    assert export({}, region='crop_mask = "mask.tif"')[0]["ndvi"][0] > 0.75


def test_bad_files_are_named_and_the_rest_are_read(export):
    files = one(stack()) | one(stack(), "undated.tif") | one(stack(), "2024-09-02.tif", names=())
    files |= {"2024-09-03.tif": b"broken"} | one(stack(), "2024-09-04.tif", crs=None)
    files |= one(stack(255, dtype="uint8"), "2024-09-05.tif")
    table, said = export(files)
    assert list(table["date"]) == ["2024-09-01"]
    for reason in ("no date", "not named", "cannot be read", "no projection", "8-bit"):
        assert reason in said


def test_unnamed_bands_need_the_settings(export):
    table, said = export(one(stack(), names=()))
    assert (table, "bands = [" in said) == (None, True)
    assert export({}, f"bands = {NAMES}")[0]["ndvi"][0] == pytest.approx(WHEAT_NDVI, abs=1e-3)


def test_changed_and_removed_files_are_noticed(export, tmp_path):
    assert len(export(one(stack()) | one(stack(), "2024-09-06.tif"))[0]) == 2
    (tmp_path / "scenes" / "2024-09-06.tif").unlink()
    assert export(one(stack(scl=9)))[0].empty


@pytest.mark.parametrize(("reliability", "rows"), [(0, 1), (2, 0), (3, 0), (255, 0), (-1, 0)])
def test_modis_files_with_an_inverted_scale_tag(export, tmp_path, reliability, rows):
    name = "MOD13Q1.A2024225.h13v11_250m_16_days_{}.tif".format
    path = tmp_path / "scenes" / name("NDVI")
    path.write_bytes(geotiff((7000 * ONES).astype("int16"), PLACE))
    with rasterio.open(path, "r+") as raster:
        raster.scales = (10_000,)
    flags = geotiff((reliability * ONES).astype("int16"), PLACE)
    table = export({name("pixel_reliability"): flags})[0]
    assert table[["date", "ndvi"]].to_numpy().tolist() == [["2024-08-20", 0.7]] * rows


def test_other_products_are_not_taken_for_surface_reflectance(export):
    table, said = export(one(stack(), "S2A_MSIL1C_20240901T133001_N0511.tif"))
    assert (table, "not Sentinel-2 L2A" in said) == (None, True)


@pytest.mark.parametrize(("reliability", "rows"), [(0, 1), (3, 0)])
def test_modistsp_keeps_each_layer_in_its_own_folder(export, tmp_path, reliability, rows):
    layers = {"b1_Red": 500, "b2_NIR": 4500, "EVI": 1, "Rely": reliability, "DOY": 230}
    files = {}
    for layer, value in layers.items():
        (tmp_path / "scenes" / layer).mkdir()
        content = geotiff((value * ONES).astype("int16"), PLACE)
        files[f"{layer}/MOD13Q1_{layer}_2024_225.tif"] = content

    table, said = export(files)

    assert table[["date", "ndvi"]].to_numpy().tolist() == [["2024-08-17", 0.8]] * rows
    assert "Skipped" not in said


def test_a_pattern_chooses_among_files_and_folders(tmp_path):
    for name in ("a_2024-09-01.tif", "b_2024-09-01.tif", "a_2024-09-06/B04.jp2"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    entry = ImageFiles.model_validate({"path": "a_*"}, context={"folder": tmp_path})

    found = [files[0].name for files in find_scenes(entry.path).values()]

    assert found == ["a_2024-09-01.tif", "B04.jp2"]
