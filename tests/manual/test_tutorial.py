"""The tutorial's commands, on a user's own files."""

import re
from pathlib import Path

import pandas as pd
import pytest

from forecast import synthetic
from tests.support.mail import MailServer
from tests.support.manual import blocks, commands, editions, page, shown
from tests.support.region import stations, world


@pytest.fixture
def relay(tmp_path):
    with MailServer(tmp_path, security="none") as server:
        yield server


@pytest.mark.parametrize("manual", editions("tutorial"))
def test_the_tutorial_leads_from_a_boundary_file_to_verified_forecasts(
    manual, phytocast, relay, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Path("districts.geojson").write_text(synthetic.districts()[:4].to_json())
    stations().to_csv("stations.csv", index=False)
    surveys = world().surveys(range(2021, 2025))
    surveys.loc[95, ["lat", "lon", "flowering"]] = [
        -34.88,
        -20.05,
        surveys["flowering"][95].replace(month=9, day=21),
    ]
    surveys.to_csv("surveys.csv", index=False)
    settings, printed = Path("phytocast.toml"), ""

    for kind, block in blocks(manual):
        if kind == "csv":
            Path("fields.csv").write_text(block)
        elif "[mail]" in block:
            here = block.replace("port = 25", f"port = {relay.port}")
            settings.write_text(settings.read_text() + here.replace("localhost", "127.0.0.1"))
        elif kind == "toml":  # without the services, which a test cannot reach
            tables = re.split(r"(?m)^(?=\[)", settings.read_text())
            kept = (
                t for t in tables if not t.startswith(("[[", "[disease")) or '"stations.csv"' in t
            )
            settings.write_text("".join(kept) + block + 'model = "ridge"\n' * ("[disease" in block))
        for words in commands(block) if kind == "sh" else ():
            result = phytocast(*words)
            assert result.status == 0, f"{words}: {result.err}"
            printed += result.out

    for phrase in (
        "bulletins/2024-09-22/bulletin.pdf",
        "Skill by days before",
        "false_alarms",
        "Alder Vale",
    ):
        assert phrase in printed
    if "phytocast send" in manual:  # the released tutorial stops short of fields, mail and pages
        assert pd.read_csv("decisions.csv")["probability"].between(0, 1).tolist() == [True]
        assert relay.counts() == {"grower": 1}
        assert Path("web/index.html").exists()


def test_the_web_pages_commands_are_among_the_tutorials():
    tutorial = list(shown(page("tutorial")))

    assert [words for words in shown(page("web")) if words not in tutorial] == []
