"""The tutorial's commands, on a user's own files."""

import re
from pathlib import Path

import pytest

from forecast import synthetic
from tests.support.manual import blocks, commands, editions
from tests.support.region import stations, world


@pytest.mark.parametrize("manual", editions("tutorial"))
def test_the_tutorial_leads_from_a_boundary_file_to_verified_forecasts(
    manual, phytocast, tmp_path, monkeypatch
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
        if kind == "toml":  # without the services, which a test cannot reach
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
