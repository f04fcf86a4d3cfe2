import io
import shutil
import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest
import rasterio
from affine import Affine
from pypdf import PdfReader

from reports.models import ModelFile
from tests.data_sources.plots.rasters import CRS, NORTH, WEST, leaves, write_image

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


def rewritten(source, target, change):
    for path in source.iterdir():
        with rasterio.open(path) as file:
            write_image(target / path.name, change(file.read()))
    return target


@pytest.fixture
def predict(phytocast, tmp_path):
    return lambda *more: phytocast(
        "plots", "predict", tmp_path / "m", *more, "--out", tmp_path / "p"
    )


def test_fit_then_predict(fit, predict, chips, tmp_path, graded_rightly):
    fitted = fit("--models", "svm,rf,mlp", "--format", "csv")
    predicted = predict(chips / "new")

    scores = pd.read_csv(io.StringIO(fitted.out))
    assert list(scores["model"]) == ["svm", "rf", "mlp", "best"]
    assert scores["accuracy"].min() > 0.9
    assert "dealt at random" in fitted.err
    assert graded_rightly()
    assert "left out as empty: c99" in predicted.err


def test_other_encodings_give_the_same_grades_or_a_message(
    fit, predict, chips, tmp_path, graded_rightly
):
    fit()
    floats = rewritten(chips / "new", tmp_path / "f", lambda p: (p / 1e4).astype("float32"))
    backwards = rewritten(chips / "new", tmp_path / "b", lambda p: p[::-1])
    brighter = rewritten(chips / "new", tmp_path / "s", lambda p: p * 4)

    assert "unlike any that the model learnt from" in predict(backwards).err
    assert "--scale 32768" in predict(brighter).err
    assert not (tmp_path / "p").exists()
    for arguments in (
        [floats],
        [backwards, "--bands", "nir,re,red,green,blue"],
        [brighter, "--scale", 40_000],
    ):
        assert predict(*arguments).status == 0
        assert graded_rightly()


def test_a_model_that_no_longer_gives_its_answers_is_refused(fit, predict, chips, tmp_path):
    fit()
    with ModelFile.opened(tmp_path / "m", "plots") as file:
        replace(file, arrays={**file.arrays, "0-y": 1 - file.arrays["0-y"]}).save(tmp_path / "m")

    assert "no longer gives the predictions" in predict(chips / "new").err


def test_meaningless_grades_are_reported_as_no_skill_and_names_stay_text(fit, tmp_path):
    names = ["#panic() *a*", r"$\bad$"]
    rows = [f"c{plot},{names[plot // 2 % 2]}\n" for plot in range(24)]
    (tmp_path / "noise.csv").write_text("id,rust\n" + "".join(rows))

    done = fit("--labels", tmp_path / "noise.csv", report=True)

    assert "no better than chance" in done.err
    page = PdfReader(tmp_path / "m-report" / "report.pdf").pages[0].extract_text()
    assert all(name in page for name in names)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--label", "rsut"], "Did you mean 'rust'?"),
        (["--bands", "blue,green,red,rededg,nir"], "Did you mean 'red_edge'?"),
        (["--models", "svn"], "Did you mean 'svm'?"),
        (["--scale", "100"], "not a crop's reflectance"),
        (["--scale", "nan"], "--scale"),
    ],
)
def test_mistakes_are_explained(fit, tmp_path, options, message):
    done = fit(*options)

    assert done.status != 0
    assert message in done.err
    assert not list(tmp_path.iterdir())


def test_an_input_is_never_overwritten(fit, chips):
    before = (chips / "labels.csv").read_bytes()

    assert "would replace" in fit("--out", chips / "labels.csv").err
    assert (chips / "labels.csv").read_bytes() == before


def test_without_torch_the_cnn_says_how_to_install_it(fit, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)

    assert "pip install '.[cnn]'" in fit("--models", "cnn").err


def test_the_extras_are_imported_only_when_needed():
    code = "import sys, jobs.plots; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout

    assert "sklearn" in loaded.split()
    assert {"torch", "statsmodels", "skimage"}.isdisjoint(loaded.split())


def test_real_rust_chips(fit, real_data):
    """The published 0.675 is the benchmark's to meet. This catches a fall to well below it."""
    data = real_data / "wheat-rust-uav"
    options = ["--labels", data / "labels.csv", "--label", "label", "--group", "overlap_group"]

    done = fit(*options, "--format", "csv", images=data / "ms")

    score = pd.read_csv(io.StringIO(done.out)).iloc[0]
    assert score["plots"] == 577
    assert score["accuracy"] > 0.64
    assert "23 of 600 plots left out as empty" in done.err


def test_a_flight_that_misses_a_class_is_refused(fit, chips, tmp_path):
    """Its model could never answer with that class."""
    for plot in range(0, 24, 2):
        write_image(tmp_path / "early" / f"c{plot}.tif", leaves())

    assert (
        "in early are too few to test a model: 0 of class '=severe'" in fit(tmp_path / "early").err
    )


def test_unreadable_chips_are_skipped_on_request_and_listed(fit, chips, tmp_path):
    folder = shutil.copytree(chips / "train", tmp_path / "damaged")
    (folder / "c0.tif").write_bytes(b"not an image")
    (folder / "c5.tif").write_bytes((folder / "c5.tif").read_bytes()[:2000])

    stopped, done = fit(images=folder), fit("--skip-unreadable", images=folder)

    assert (stopped.status, done.status) == (1, 0)
    assert "--skip-unreadable" in stopped.err
    assert "left out as unreadable: c0, c5" in done.err
    assert "of 22 held-out plots" in done.err


def test_chips_of_one_plot_are_held_out_together(fit, tmp_path):
    rows = [f"c{chip},{('healthy', 'severe')[chip % 2]},{chip % 8}\n" for chip in range(24)]
    (tmp_path / "t.csv").write_text("id,rust,Plot No\n" + "".join(rows))

    assert "hold out whole groups of Plot No" in fit("--labels", tmp_path / "t.csv").err


def test_tonnes_are_not_reported_as_kilograms(fit, tmp_path):
    rows = [f"c{plot},{('healthy', 'severe')[plot % 2]},{4 - plot / 50}\n" for plot in range(24)]
    (tmp_path / "t.csv").write_text("id,rust,yield\n" + "".join(rows))

    assert "--yield-unit t/ha" in fit("--labels", tmp_path / "t.csv", "--yield", "yield").err


def test_chips_that_know_their_place_get_blocks_a_map_and_one_resolution(fit, chips, tmp_path):
    for plot in range(24):
        with rasterio.open(chips / "train" / f"c{plot}.tif") as file:
            finer = 1 + plot // 12
            pixels = file.read().repeat(finer, axis=1).repeat(finer, axis=2)
        place = Affine(0.1 / finer, 0, WEST + 3 * plot, 0, -0.1 / finer, NORTH)
        write_image(tmp_path / "placed" / f"c{plot}.tif", pixels, crs=CRS, transform=place)
    fit()
    with ModelFile.opened(tmp_path / "m", "plots") as file:
        unplaced = file.arrays["0-table"]

    done = fit(images=tmp_path / "placed", report=True)

    assert "hold out blocks of the field" in done.err
    assert (tmp_path / "m-report" / "class-map.png").exists()
    with ModelFile.opened(tmp_path / "m", "plots") as file:
        placed = file.arrays["0-table"]
    assert placed == pytest.approx(unplaced, rel=0.02, abs=0.01)
