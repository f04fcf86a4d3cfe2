"""One archive for all these tests: two diseases, three seasons, and every status."""

import shutil
from datetime import date, datetime

import pandas as pd
import pytest

from forecast import synthetic
from jobs.run import run
from jobs.surveys import train, verify
from jobs.workspace import Workspace
from reports.archive import Archive
from reports.bulletin.comments import save_comment
from reports.web.site import refresh_pages
from tests.support.bulletins import undrawn
from tests.support.pages import (
    MORNINGS,
    SIZES,
    WEEK,
    chromium,
    follow,
    opened,
    served,
    settled,
    watched,
)
from tests.support.region import SURVEYS, forecasts, stations, write_region

MORE = f"""
[[forecasts]]
path = "forecasts.csv"
{SURVEYS}
model = "ridge"
variables = ["rh_pct"]
stages = ["flowering"]

[disease.fhb.spray]
cost_kg_ha = 400

[disease.sheath_blight]
crop_area_column = "wheat_ha"

[disease.sheath_blight.crop]
kind = "rice"
"""

COSTLY = f"""
[[forecasts]]
path = "forecasts.csv"

[fields]
path = "fields.csv"
{SURVEYS}
model = "ridge"
variables = ["rh_pct"]
stages = ["flowering"]

[disease.fhb.spray]
cost_kg_ha = 350
"""

SOYBEAN = """
[[forecasts]]
path = "forecasts.csv"

[disease.fhb]
model = "us-humidity"

[disease.white_mold.crop]
kind = "soybean"
sowing = "10-10"
flowering = "01-05"
"""

PAST_MORNINGS = pd.date_range("2024-09-01", "2024-10-20", freq="2D").strftime("%m-%d")


REGISTER = """name,lat,lon,flowering,email
Secret Acre,-34.951234,-20.051234,2024-09-15,grower@example.org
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
        undrawn(workspace, date.fromisoformat(day))
    run(workspace, now=datetime(2024, 9, 20, 6))
    # Without that morning's weather forecast, the hindcast differs from what was issued.
    forecasts("2024-09-13").to_csv(folder / "forecasts.csv", index=False)
    for day in ("2024-09-20", "2024-10-25", "2025-09-20"):  # the stations end in 2024
        undrawn(Workspace.open(settings), date.fromisoformat(day))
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
    with served(home) as address:
        yield address


@pytest.fixture(scope="session")
def week(tmp_path_factory):
    """A replayed week with its PDFs. A costly spray mixes the decisions, and the stations fall
    silent. For the last two days, no weather forecast can fill their gap."""
    folder = tmp_path_factory.mktemp("week")
    districts = synthetic.districts()
    districts.loc[4, "wheat_ha"] = 0
    settings = write_region(
        folder,
        districts=districts,
        weather=stations().query("date <= '2024-09-17'"),
        resolution=4000,
        more=COSTLY,
    )
    past = [f"{year}-{day}" for year in (2021, 2022, 2023) for day in PAST_MORNINGS]
    forecasts(*past, *WEEK[:4]).query("member < 3").to_csv(folder / "forecasts.csv", index=False)
    (folder / "fields.csv").write_text(REGISTER)
    train(Workspace.open(settings), date(2024, 9, 1))
    forecasts(*WEEK[:4]).to_csv(folder / "forecasts.csv", index=False)
    workspace = Workspace.open(settings)
    for day in WEEK[:5]:
        run(workspace, date.fromisoformat(day))
    forecasts("2023-09-20").to_csv(folder / "forecasts.csv", index=False)
    for day in WEEK[5:]:
        run(Workspace.open(settings), date.fromisoformat(day))
    refresh_pages(folder)
    return folder


@pytest.fixture(scope="session")
def week_address(week):
    with served(week) as address:
        yield address


@pytest.fixture(scope="session")
def mornings(tmp_path_factory):
    """A service for wheat and soybean, whose seasons differ. Beside its archive is its site as it
    was on each of the ``MORNINGS``. The first has a comment."""
    folder, districts = tmp_path_factory.mktemp("mornings"), synthetic.districts()
    districts.loc[:2, "name"] = ["Sant' Ana do Livramento", "Passo Fundo", "Passo do Sobrado"]
    districts.loc[4, "wheat_ha"] = 0
    settings = write_region(folder, districts=districts, resolution=4000, more=SOYBEAN)
    forecasts(*MORNINGS[:3]).query("member < 3").to_csv(folder / "forecasts.csv", index=False)
    save_comment(folder, date.fromisoformat(MORNINGS[0]), "Rain is coming early.", "Duty")
    workspace = Workspace.open(settings)
    for day in MORNINGS:
        undrawn(workspace, now=datetime.fromisoformat(f"{day}T06:00"))
        shutil.copytree(refresh_pages(folder), folder / day)
    return folder


@pytest.fixture(scope="package")
def tab(browser, mornings):
    """One for many tests, since a new tab takes longer than most of them."""
    with served(mornings) as root, opened(browser, root, size="phone", at=MORNINGS[0]) as page:
        yield page, root


@pytest.fixture
def phone(tab, mornings):
    """A grower's phone with nothing saved, at noon after the first of those mornings."""
    page, root = tab
    shutil.copytree(mornings / MORNINGS[0], mornings / "web", dirs_exist_ok=True)
    page.clock.set_system_time(f"{MORNINGS[0]}T12:00Z")
    page.evaluate("localStorage.clear()")
    with watched(page, root):
        yield follow(page, "index.html")
    page.unroute_all()


@pytest.fixture
def later(phone, mornings):
    """Moves the phone on to a day, with that morning's forecast if there was one. Its page stays
    open, and is returned once it has been drawn again."""

    def wake(day):
        if day in MORNINGS:
            shutil.copytree(mornings / day, mornings / "web", dirs_exist_ok=True)
        settled(phone).eval_on_selector("main", "main => main.ariaBusy = 'true'")
        phone.clock.set_system_time(f"{day}T12:00Z")
        phone.clock.fast_forward(61_000)
        return settled(phone)

    return wake


@pytest.fixture(params=SIZES)
def size(request):
    return request.param


@pytest.fixture
def page(browser, address):
    """The map of the shared archive, on a desktop."""
    with opened(browser, address, "map.html") as page:
        yield page


@pytest.fixture(scope="package")
def browser():
    """It closes after this folder's tests, since others cannot run beside its event loop."""
    with chromium() as browser:
        yield browser
