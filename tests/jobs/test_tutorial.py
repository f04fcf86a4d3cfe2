"""The tutorial's commands, on a user's own files."""

import re
import shlex
from pathlib import Path

from forecast import synthetic
from tests.support.region import stations, world

DOCS = Path(__file__).parents[2] / "docs"


def test_the_tutorial_leads_from_a_boundary_file_to_verified_forecasts(
    phytocast, tmp_path, monkeypatch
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

    for kind, block in re.findall(
        r"```(\w+)\n(.*?)```", (DOCS / "tutorial.md").read_text(), re.DOTALL
    ):
        if kind == "toml":  # without the services, which a test cannot reach
            tables = re.split(r"(?m)^(?=\[)", settings.read_text())
            kept = (
                t for t in tables if not t.startswith(("[[", "[disease")) or '"stations.csv"' in t
            )
            settings.write_text("".join(kept) + block + 'model = "ridge"\n' * ("[disease" in block))
        for line in block.splitlines() if kind == "sh" else ():
            result = phytocast(*shlex.split(line)[1:])
            assert result.status == 0, f"{line}: {result.err}"
            printed += result.out

    for phrase in (
        "bulletins/2024-09-22/bulletin.pdf",
        "Skill by days before",
        "false_alarms",
        "Alder Vale",
    ):
        assert phrase in printed


def test_every_link_in_the_manual_leads_somewhere():
    for page in [DOCS.parent / "README.md", *DOCS.glob("*.md")]:
        for file, anchor in re.findall(
            r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
        ):
            text = (page.parent / file if file else page).read_text(encoding="utf-8")
            headings = (
                re.sub(r"[^\w -]", "", h).lower().replace(" ", "-")
                for h in re.findall(r"(?m)^#+ (.*)", text)
            )
            assert not anchor or anchor in headings, f"{page.name}: {file}#{anchor}"
