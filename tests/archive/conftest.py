"""One archive for all these tests: two diseases, three seasons, and every status."""

import shutil
import threading
from datetime import date, datetime

import pytest

from forecast import synthetic
from jobs.run import run
from jobs.surveys import train, verify
from jobs.workspace import Workspace
from reports.archive import Archive
from reports.web.server import page_server
from reports.web.site import refresh_pages
from tests.support.needs import lacking
from tests.support.region import SURVEYS, forecasts, write_region

MORE = f"""
[[forecasts]]
path = "forecasts.csv"
{SURVEYS}
model = "ridge"
variables = ["rh_pct"]
stages = ["flowering"]

[disease.sheath_blight]
crop_area_column = "wheat_ha"

[disease.sheath_blight.crop]
kind = "rice"
"""


@pytest.fixture(scope="session")
def home(tmp_path_factory):
    """Tests that change it take a ``copy``. Its name would trip a careless reader of paths."""
    fill(folder := tmp_path_factory.mktemp("archive") / "o'neill [a]=1")
    refresh_pages(folder)
    return folder


def fill(folder):
    districts = synthetic.districts().astype({"wheat_ha": float})
    districts.loc[:2, "name"] = ["São João", "</script><i>Low", "=Cedar 河南"]
    districts.loc[[4, 5], "wheat_ha"] = [0, float("nan")]
    settings = write_region(folder, districts=districts, more=MORE)
    forecasts("2024-09-13", "2024-09-20").to_csv(folder / "forecasts.csv", index=False)
    workspace = Workspace.open(settings)
    train(workspace, date(2024, 9, 1))
    for day in ("2023-09-20", "2024-08-20", "2024-09-13"):
        run(workspace, date.fromisoformat(day))
    run(workspace, now=datetime(2024, 9, 20, 6))
    # Without that morning's weather forecast, the hindcast differs from what was issued.
    forecasts("2024-09-13").to_csv(folder / "forecasts.csv", index=False)
    for day in ("2024-09-20", "2024-10-25", "2025-09-20"):  # the stations end in 2024
        run(Workspace.open(settings), date.fromisoformat(day))
    verify(workspace)


@pytest.fixture
def copy(home, tmp_path):
    return shutil.copytree(home, tmp_path / "home")


@pytest.fixture
def archive(home):
    return Archive(home)


@pytest.fixture
def ask(home, phytocast):
    """The command line, without the settings."""
    return lambda *arguments: phytocast("--home", home, *arguments)


@pytest.fixture(scope="session")
def address(home):
    with page_server(home / "web", 0) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        lacking("chromium")
    flags = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=flags)
