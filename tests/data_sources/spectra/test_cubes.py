import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
from shapely import box

from data_sources.spectra.collection import Reading
from data_sources.spectra.cubes import open_cube
from data_sources.spectra.files import read_spectra
from forecast.errors import InputError
from tests.forecast.spectra.canopies import NM, UTM_22S, bump, canopies, write_cube

FIELD = canopies(48).X.values.reshape(6, 8, -1).astype("float32")
SUN = 3000 * bump(NM, 650, 400) * (1 - 0.5 * bump(NM, 761, 5))


def read(path, regions=None, **options):
    return read_spectra([path], Reading(**options), regions)


@pytest.mark.parametrize("interleave", ["bil", "bip", "bsq"])
def test_blocks_cover_a_cube_once(tmp_path, monkeypatch, interleave):
    monkeypatch.setattr("data_sources.spectra.cubes._BLOCK_VALUES", 5 * len(NM))
    found = np.zeros(FIELD.shape)

    with open_cube(write_cube(tmp_path / "c.hdr", FIELD, NM, interleave), Reading()) as cube:
        for window in cube.blocks(multiple=2):
            assert (window.row_off % 2, window.col_off % 2) == (0, 0)
            found[window.toslices()] += cube.read(window).values.reshape(window.height, -1, len(NM))

    assert len(cube.blocks(multiple=2)) > 3
    assert found == pytest.approx(FIELD)


def counts():
    scene = FIELD.copy()
    scene[:2, :2] = 0.5
    return (100 + scene * SUN).round().astype("uint16")


def test_a_white_panel_and_a_dark_frame_turn_counts_into_reflectance(tmp_path):
    path = write_cube(tmp_path / "c.hdr", counts())
    dark = write_cube(tmp_path / "d.hdr", np.full((2, 8, len(NM)), 100, "uint16"))

    found = read(path, panel="0,0,2,2", panel_reflectance=0.5, dark=dark)

    assert found.spectra.values.reshape(FIELD.shape)[2:] == pytest.approx(FIELD[2:], abs=1e-3)
    with pytest.raises(InputError, match="counts or radiance"):
        read(path)


@pytest.mark.parametrize(
    ("panel", "message"),
    [("0,0,2,2", "saturated"), ("7,0,2,2", "marks no pixels"), ("3,3,2,2", "not a white panel")],
)
def test_a_useless_panel_is_refused(tmp_path, panel, message):
    scene = counts()
    scene[:2, :2, 30:50] = 4095

    with pytest.raises(InputError, match=message):
        read(write_cube(tmp_path / "c.hdr", scene), panel=panel)


def test_region_means_leave_out_soil_and_empty_pixels(tmp_path):
    scene = FIELD.copy()
    scene[0, 0], scene[0, 1] = NM / 3000, -1
    path = write_cube(tmp_path / "c.hdr", scene, map_info=UTM_22S, data_ignore_value=-1)
    outlines = [box(360000, 6879998, 360003, 6880000), box(361000, 6879998, 361003, 6880000)]
    plots = gpd.GeoDataFrame({"plot": [7, 8]}, geometry=outlines, crs=32722).to_crs(4326)
    plots.to_file(tmp_path / "plots.geojson")

    found = read(path, tmp_path / "plots.geojson")

    expected = FIELD[:2, :3].reshape(6, -1)[2:].mean(axis=0)
    assert found.spectra.values[0] == pytest.approx(expected, abs=1e-6)
    assert np.isnan(found.spectra.values[1]).all()
    assert found.columns[["plot", "pixels"]].to_numpy().tolist() == [["7", "4"], ["8", "0"]]
    assert float(found.text("lat")[0]) == pytest.approx(plots.total_bounds[3], abs=2e-4)


@pytest.mark.parametrize(
    ("fields", "message"),
    [({"nm": None}, "no wavelengths"), ({"data_units": "Radiance"}, "holds no reflectance")],
)
def test_a_header_that_rules_out_reflectance(tmp_path, fields, message):
    with pytest.raises(InputError, match=message):
        read(write_cube(tmp_path / "c.hdr", FIELD, **fields))


def test_a_cube_cut_short_is_refused(tmp_path):
    path = write_cube(tmp_path / "c.hdr", FIELD)
    path.write_bytes(path.read_bytes()[:-100])

    with pytest.raises(InputError, match="Copy it again"):
        read(path)


@pytest.mark.parametrize(
    ("name", "scale", "first_nm"),
    [("wheat_rust_9chips", 1, 450), ("avirisng_10x10", 1, 381.36), ("enmap_berlin_10x7", 1e4, 460)],
)
def test_real_cubes_agree_with_spectral(real_data, name, scale, first_nm):
    from spectral.io import envi

    header = real_data / "envi-cubes" / f"{name}.hdr"
    theirs = envi.open(str(header))
    good = np.array(theirs.metadata.get("bbl", [1] * theirs.nbands), bool)

    found = read(header).spectra

    expected = theirs[:, :, :].reshape(-1, theirs.nbands)[:, good] / scale
    np.testing.assert_allclose(found.values, expected, atol=1e-6)
    assert found.nm[0] == pytest.approx(first_nm, abs=0.01)


def test_a_geotiff_chip_averages_to_its_published_mean(real_data):
    folder = real_data / "wheat-rust-uav"
    expected = pd.read_csv(folder / "mean_spectra.csv").iloc[0, 4:].to_numpy(float)

    found = read(folder / "hs" / "Health_hyper_1.tif", wavelengths="450:946:4")

    assert found.spectra.values.mean(axis=0) == pytest.approx(expected, abs=1e-5)


def test_a_header_saved_on_windows(tmp_path):
    path, header = write_cube(tmp_path / "c.hdr", FIELD), tmp_path / "c.hdr"
    header.write_text(header.read_text() + "Temperature = 21 °C\n", "cp1252", newline="\r\n")

    assert read(path).spectra.values == pytest.approx(FIELD.reshape(48, -1))


def test_a_projection_in_a_damaged_header_is_refused(tmp_path):
    path, header = write_cube(tmp_path / "c.hdr", FIELD, map_info=UTM_22S), tmp_path / "c.hdr"
    projection = rasterio.CRS.from_epsg(32722).to_wkt().replace("UTM", "Região", 1)
    header.write_text(
        f"{header.read_text()}coordinate system string = {{{projection}}}\n", "cp1252"
    )

    with pytest.raises(InputError, match="Save its header as UTF-8"):
        read(path)
