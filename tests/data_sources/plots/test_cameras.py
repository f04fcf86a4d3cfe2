import numpy as np
import pandas as pd
import pytest

from data_sources.plots.bands import name_bands, parse_bands
from forecast.errors import InputError
from tests.data_sources.plots.rasters import LEAF, box, leaves, write_image, write_plots

DUAL = "Blue-444,Blue,Green-531,Green,Red-650,Red,Red edge-705,Red edge,Red edge-740,NIR"
OURS = "blue_444,blue,green_531,green,red_650,red,red_edge_705,red_edge,red_edge_740,nir"
ALTUM = ("Blue", "Green", "Red", "Red edge", "NIR", "LWIR")


@pytest.mark.parametrize(
    ("texts", "names"),
    [
        ("Green,Red,RedEdge,NIR", "green,red,red_edge,nir"),
        (DUAL, OURS),
        (OURS, OURS),
        ("444,475,531 nm,560,650,668,705,717,740,842", OURS),
        ("Panchro,NIR (842 nm),Thermal (8-14 µm),1610", "pan,nir,thermal,band_1610"),
    ],
)
def test_bands_are_named_by_kind_or_wavelength(texts, names):
    assert parse_bands(texts) == tuple(names.split(","))


def test_a_name_that_says_nothing_is_no_band():
    assert name_bands(["Band 1", None, "DSM"]) == [None] * 3
    with pytest.raises(InputError, match="names red_edge twice"):
        parse_bands("red_edge,re")


@pytest.fixture
def features(phytocast, tmp_path):
    def measured(pixels, names):
        write_plots(tmp_path / "p.gpkg", {f"p{n}": box(n, 0, n + 1, 1) for n in range(3)})
        write_image(tmp_path / "m.tif", pixels, 0.1, tags={"descriptions": names})
        options = ["--plots", tmp_path / "p.gpkg", "--out", tmp_path / "f.csv"]
        done = phytocast("plots", "features", tmp_path / "m.tif", *options)
        return done.err if done.status else pd.read_csv(tmp_path / "f.csv")

    return measured


def test_all_ten_bands_are_measured_and_indices_use_the_usual_five(features):
    pixels = (np.arange(1, 11)[:, None, None] * np.full((10, 40, 40), 500)).astype("uint16")

    found = features(pixels, DUAL.split(",")).iloc[0]

    assert found[OURS.split(",")].tolist() == pytest.approx(np.arange(1, 11) / 20)
    assert found["ndre"] == pytest.approx((10 - 8) / (10 + 8))
    assert "red_edge_740_contrast_d1_a0" in found


@pytest.mark.parametrize(
    ("dtype", "light", "heat"),
    [("float32", 1e-4, (1, 0)), ("float32", 1e-4, (1, 273.15)), ("uint16", 1, (100, 27315))],
)
def test_thermal_is_in_celsius_whatever_it_was_stored_in(features, dtype, light, heat):
    celsius = np.repeat([[27, 28, 31, 40]], 10, axis=1).repeat(40, axis=0)
    pixels = np.array([*leaves() * light, celsius * heat[0] + heat[1]]).astype(dtype)

    found = features(pixels, ALTUM)

    assert found["thermal"].tolist() == pytest.approx([27, 28, 31], abs=1e-3)
    assert found["thermal_offset"].tolist() == pytest.approx([-1, 0, 3], abs=1e-3)
    assert found.loc[0, "blue":"nir"].tolist() == pytest.approx(LEAF / 1e4)


def test_a_thermal_band_that_is_no_temperature_is_refused(features):
    pixels = np.array([*leaves() / 1e4, np.full((40, 40), 0.92)], "float32")

    assert "the thermal band reads 0.92 °C" in features(pixels, ALTUM)
