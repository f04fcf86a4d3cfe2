"""A disease or a service is one new file, and a crop's facts stay with that crop."""

import os
import re
import shutil
import subprocess
import sys
from datetime import date

import pytest

from jobs.workspace import Workspace
from reports.archive.query import query
from tests.services.server import Services
from tests.support.bulletins import content_of, undrawn
from tests.support.manual import ROOT
from tests.support.region import write_region

(DISEASE,) = re.findall(
    r"```py\n(.*?)```", (ROOT / "docs/diseases.md").read_text("utf-8"), re.DOTALL
)
SERVICE = """
import json

import numpy as np
import pandas as pd

from data_sources.services.stations import StationService


class Loggers(StationService):
    SOURCE, TITLE, CREDIT = "loggers", "The loggers", "Invented loggers."
    LAG = pd.Timedelta(hours=1)

    warm_from: int

    def stations(self, http):
        return pd.DataFrame(json.loads(http.request(self.url).body))

    def hours(self, http, wanted):
        time = pd.date_range(wanted.start, wanted.end, freq="h")
        warm = 10 * (time.hour >= self.warm_from) + np.sin(np.arange(len(time)))
        weather = {"tmean_c": 10 + warm, "rh_pct": 70 - warm}
        return pd.DataFrame(weather, time) if wanted.year >= 2024 else None
"""


def test_a_new_disease_and_a_new_service_each_take_one_file(tmp_path):
    source = tmp_path / "source"
    for package in ("forecast", "data_sources", "reports", "jobs", "phytocast"):
        shutil.copytree(ROOT / package, source / package)
    (source / "forecast/diseases/mildew.py").write_text(DISEASE)
    (source / "data_sources/services/loggers.py").write_text(SERVICE)
    script = """if True:
        import phytocast, jobs.fetch
        project = phytocast.Project.open()
        jobs.fetch.fetch(project.workspace)
        project.archive(project.forecast("2024-09-10"))"""

    with Services() as services:
        logger = {"id": "1", "name": "A", "lat": -35, "lon": -20, "elevation_m": 50}
        services.fail("loggers", [logger])
        entry = services.entry("stations", "loggers", "warm_from = 19\nyears = 30")
        settings = write_region(tmp_path, more=entry + "[disease.mildew]")
        own_stations = '[[stations]]\npath = "stations.csv"'
        settings.write_text(settings.read_text().replace(own_stations, ""))
        environment = os.environ | {"PYTHONPATH": str(source)}
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)

    rows, said = query(tmp_path, "FROM district_risk"), content_of(tmp_path, "2024-09-10")
    assert rows["index"].to_numpy() == pytest.approx([25] * 12)  # five hours on each of five days
    assert said["diseases"][0]["name"] == "Invented mildew"
    assert said["credits"] == ["Invented loggers."]


def test_wheats_scouts_flowering_and_variety_never_reach_rice(tmp_path):
    (tmp_path / "scouts.csv").write_text("district,flowering\nOak Rise,2024-09-09\n")
    more = '[disease.fhb]\n[disease.sheath_blight.crop]\nkind = "rice"\nsowing = "07-01"'
    settings = write_region(tmp_path, crop='scouts = "scouts.csv"', more=more)

    undrawn(Workspace.open(settings), date(2024, 9, 20))

    rows = query(tmp_path, "FROM district_risk WHERE district = 'Oak Rise'").set_index("disease")
    assert rows["flowering"].notna().to_dict() == {"fhb": True, "sheath_blight": False}
    assert rows["flowering_basis"]["fhb"] == "scouts"
    assert rows["variety"].to_dict() == {"fhb": "MS", "sheath_blight": "S"}


def test_the_science_names_no_option_of_a_command():
    texts = {path: path.read_text(encoding="utf-8") for path in (ROOT / "forecast").rglob("*.py")}

    assert len(texts) > 40
    assert [path for path, text in texts.items() if re.search(r"(?<![\w-])--[a-z]", text)] == []
