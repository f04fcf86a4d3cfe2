"""The commands that the topic pages show, on files with the names that they use.

Options are added only to make a command quick. The archive's are in tests/archive.
"""

import shutil
from datetime import UTC, datetime
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import time_machine

from forecast.plots.synthetic import SyntheticTrial
from jobs.settings.sections import PASSWORD_VARIABLE
from tests.data_sources.plots.rasters import write_image
from tests.forecast.spectra.canopies import asd_file, canopies, table, write_cube
from tests.services.server import Services
from tests.services.site import follow_clock, write_boundaries
from tests.support.mail import PASSWORD, MailServer
from tests.support.manual import blocks, editions, shown
from tests.support.region import write_region


@pytest.fixture
def run(phytocast, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(words, *more):
        result = phytocast(*words, *more)
        assert result.status == 0, f"{words}: {result.out}{result.err}"
        return result.out

    return command


@pytest.mark.parametrize("manual", editions("sources"))
def test_sources(manual, run, tmp_path, monkeypatch):
    write_boundaries(tmp_path)
    init, *others = shown(manual)
    settings = Path(run(init).strip())

    with Services() as services:
        follow_clock(monkeypatch, services)
        text = services.point(settings.read_text())
        settings.write_text(text.replace("\n[[reanalysis]]", "\n[[reanalysis]]\nyears = 1"))
        printed = [run(words) for words in others]

    assert "Distinct stations within 100 km: 3." in printed[1]
    assert Path(printed[2].strip()).read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("manual", editions("operations"))
def test_operations(manual, run, tmp_path, monkeypatch):
    monkeypatch.setenv(PASSWORD_VARIABLE, PASSWORD)
    (_, mail), (_, readers) = blocks(manual, "toml|csv")
    Path("recipients.csv").write_text(readers)

    with MailServer(tmp_path) as server, time_machine.travel(datetime(2024, 9, 20, 7, tzinfo=UTC)):
        here = f'"127.0.0.1"\nport = {server.port}\nca_file = "{server.ca_file.name}"'
        write_region(tmp_path, more=mail.replace('"smtp.example.org"', here))
        for words in shown(manual):
            run(words, *["--once"] * (words == ["schedule"]))

    assert server.counts() == {"operator": 1, "office": 1, "cooperative": 1, "grower": 1}


@pytest.mark.parametrize("manual", editions("spectra"))
def test_spectra(manual, run):
    nm = np.arange(400.0, 1001, 10)
    old, new = (canopies(24, depth=0.08, nm=nm, seed=seed) for seed in (0, 1))
    Path("field").mkdir()
    for number, values in enumerate(old.X.values):
        Path(f"field/{number:02}.asd").write_bytes(asd_file(nm, values))
    about = table(old, plot=np.arange(24) // 4, cultivar="a").rename(columns={"class": "stress"})
    about.iloc[:, :3].to_csv("plots.csv", index_label="name")
    table(new).rename(columns={"class": "stress"}).to_csv("2025.csv", index=False)
    table(new).drop(columns="class").to_csv("new.csv", index=False)
    write_cube(Path("flight.hdr"), new.X.values.reshape(4, 6, -1), nm)

    for words in shown(manual):
        run(words, *["--folds", 2, "--jobs", 1] * (words[1] == "fit"))

    assert (pd.read_csv("predicted.csv")["predicted"] == table(new)["class"]).mean() > 0.8
    with rasterio.open("map.tif") as classes:
        assert (classes.read(1).ravel() == new.y + 1).mean() > 0.8


@pytest.mark.parametrize("manual", editions("plots"))
def test_plots(manual, run):
    quick, commands = ["--models", "svm", "--folds", 3], shown(manual)
    run(next(commands), *quick)
    for path in Path("trial").glob("*.tif"):
        shutil.copy(path, path.name)
    shutil.copy("2021-10-07.tif", "2022-10-05.tif")
    gpd.read_file("trial/plots.geojson").to_file("plots.gpkg")
    grades = pd.read_csv("trial/synthetic-trial.csv").assign(field=np.arange(160) % 5)
    grades.to_csv("grades.csv", index=False)
    trial = SyntheticTrial.grow(8, 20)
    for plot, name in enumerate(grades["id"][:70]):
        pixels = (trial.chip(plot, 1, (20, 20)) * 10_000).astype("uint16")
        write_image(Path("chips" if plot < 60 else "new-chips", f"{name}.tif"), pixels)

    for words in commands:
        run(words, *quick * (words[1] == "fit"))

    assert len(pd.read_csv("features.csv")) == 3 * 160
    assert pd.read_csv("grades-2022.csv")["predicted"].count() > 150
    assert (pd.read_csv("predicted.csv")["predicted"] == grades["rust"][60:70].array).mean() > 0.6
