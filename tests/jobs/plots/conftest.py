from importlib.util import find_spec

import numpy as np
import pytest

from forecast.plots.synthetic import SyntheticTrial
from tests.data_sources.plots.rasters import write_image
from tests.support.needs import lacking


@pytest.fixture(scope="session")
def with_torch():
    if find_spec("torch") is None:
        lacking("torch")


@pytest.fixture(scope="session")
def chips(tmp_path_factory):
    """Plainly healthy and plainly severe chips: 24 in train, and 8 and an empty one in new."""
    folder, y = tmp_path_factory.mktemp("chips"), np.arange(32) % 2
    trial = SyntheticTrial(0.8 * y, np.ones(32), y, np.ones(32))
    for plot in range(32):
        pixels = (trial.chip(plot, 1, (20, 20)) * 10_000).astype("uint16")
        write_image(folder / ("train" if plot < 24 else "new") / f"c{plot}.tif", pixels)
    write_image(folder / "new" / "c99.tif", 0 * pixels)
    rows = [f"c{plot},{('healthy', '=severe')[y[plot]]}\n" for plot in range(24)]
    (folder / "labels.csv").write_text("id,rust\n" + "".join(rows))
    return folder


@pytest.fixture
def fit(phytocast, chips, tmp_path):
    def run(*options, images=chips / "train"):
        common = ["--bands", "blue,green,red,red_edge,nir", "--labels", chips / "labels.csv"]
        common += ["--label", "rust", "--folds", 3, "--models", "svm", "--out", tmp_path / "m"]
        return phytocast("plots", "fit", images, *common, *options)

    return run


@pytest.fixture
def new_grades():
    """The apostrophe keeps a spreadsheet from running the class's name."""
    rows = [f"c{plot},healthy\nc{plot + 1},'=severe\n" for plot in range(24, 32, 2)]
    return "id,predicted\n" + "".join(rows) + "c99,\n"
