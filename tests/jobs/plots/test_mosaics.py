import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
from pypdf import PdfReader
from rasterio.mask import mask

from tests.data_sources.plots.rasters import box, leaves, write_image, write_plots

BANDS = ["--bands", "blue,green,red,red_edge,nir"]


def test_soybean_plots_on_three_dates(phytocast, real_data, tmp_path):
    data = real_data / "soybean-ortho-rgb"
    grid, out = data / "Labmert_test_grid.geojson", tmp_path / "f.csv"

    done = phytocast("plots", "features", data, "--plots", grid, "--out", out)

    table = pd.read_csv(out)
    assert table[table["cover"] == "ok"].groupby("flight").size().to_dict() == {
        "2018-08-15": 40,
        "2018-09-05": 40,
        "2018-09-25": 40,
    }
    # A plot's area in the coarsest flight's pixels, to within one of its 59 rows.
    assert list(table["pixels"]) == pytest.approx([1.592 * 5.2725 / 0.02686**2] * 120, rel=1 / 59)
    assert list(table.columns[10:15]) == ["rgvi", "npci", "srpi", "nexg", "ngrdi"]
    assert "cannot give these 38 indices: ndvi, gndvi," in done.err
    with rasterio.open(data / "20180815_Lamberton_clipped.tif") as file:
        first, _ = mask(file, gpd.read_file(grid).geometry[:1], crop=True, filled=False)
    expected = list(first[:3].mean(axis=(1, 2)) / 255)
    assert list(table.loc[0, ["red", "green", "blue"]]) == pytest.approx(expected, rel=0.01)


def test_plots_without_enough_data_are_reported(phytocast, tmp_path):
    pixels = leaves(80)
    pixels[:, 40:] = 0
    shapes = {
        "whole": box(0, 0, 2, 2),
        "blank": box(0, 5, 2, 7),
        "edge": box(7, 0, 11, 2),
        "away": box(20, 0, 22, 2),
        "dot": box(3, 0, 3.3, 0.3),
    }
    arguments = [write_image(tmp_path / "m.tif", pixels, 0.1), *BANDS, "--out", tmp_path / "f.csv"]

    done = phytocast(
        "plots", "features", *arguments, "--plots", write_plots(tmp_path / "p.gpkg", shapes, 4326)
    )

    table = pd.read_csv(tmp_path / "f.csv")
    assert list(table["cover"]) == ["ok", "empty", "partly covered", "uncovered", "too small"]
    assert list(table["ndvi"].notna()) == [True, False, False, False, False]
    assert "left out as uncovered: away" in done.err
    assert "too coarse" in (
        phytocast(
            "plots", "features", *arguments, "--plots", tmp_path / "p.gpkg", "--resolution", 5
        ).err
    )


def test_the_demo_runs_from_mosaics_to_the_report_and_grades_again(phytocast, tmp_path):
    done = phytocast("plots", "demo", tmp_path, "--models", "svm", "--folds", 3)

    report = tmp_path / "report"
    assert done.out.splitlines()[-1] == str(report / "report.pdf")
    pages = [page.extract_text() for page in PdfReader(report / "report.pdf").pages]
    assert all("SYNTHETIC" in page for page in pages)
    assert "left out as uncovered: P160" in "".join(pages)
    scores = pd.read_csv(report / "scores.csv", index_col="flight")
    assert (
        scores.loc["2021-08-30", "accuracy"] < 0.55 < 0.75 < scores.loc["all flights", "accuracy"]
    )
    assert pd.read_csv(report / "importance.csv")["flight"][0] != "2021-08-30"

    plots = gpd.read_file(report / "plot-map.geojson").set_index("id")
    assert plots.geom_equals_exact(
        gpd.read_file(tmp_path / "plots.geojson").set_index("id").orient_polygons(), 1e-9
    ).all()
    assert pd.isna(plots.loc["P160", "predicted"])
    assert pd.notna(plots.loc["P012", "predicted"])
    tested = plots.dropna(subset="fold")
    assert (tested["predicted"] == tested["surveyed"]).mean() == pytest.approx(
        scores.loc["all flights", "accuracy"]
    )

    means, severe = plots.groupby("surveyed")["yield"].mean(), plots["surveyed"] == "severe"
    recalls = (tested["predicted_2021-11-17"] != "healthy").groupby(tested["surveyed"]).mean()
    shares, losses = plots["surveyed"].value_counts(normalize=True), means["healthy"] - means
    kept = pd.read_csv(report / "yield-kept.csv")["kept"]
    assert kept[2] == pytest.approx((recalls * shares * losses.clip(lower=0)).sum(), rel=1e-4)
    assert np.isnan(kept[0])

    late = (tmp_path / "2021-11-17.tif").rename(tmp_path / "2022-11-15.tif")
    predict = ["plots", "predict", tmp_path / "rust.model", late, "--out", tmp_path / "p.csv"]
    predict += ["--plots", tmp_path / "plots.geojson"]
    assert "learnt from 3 flights" in phytocast(*predict).err
    assert "growth stage" in phytocast(*predict, "--flight", "2021-08-30").err
    assert phytocast(*predict, "--flight", "2021-11-17", "--map", tmp_path / "new").status == 0
    again = gpd.read_file(tmp_path / "new.geojson").set_index("id")
    assert (again["predicted"][severe] == "severe").mean() > 0.9
    assert again.loc["P160", "note"] == "uncovered on 2022-11-15"


def test_the_demo_leaves_a_folder_of_other_files_alone(phytocast, tmp_path):
    (tmp_path / "plots.geojson").write_text("mine")

    assert "holds other files" in phytocast("plots", "demo", tmp_path).err
    assert (tmp_path / "plots.geojson").read_text() == "mine"
