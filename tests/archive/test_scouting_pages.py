"""The pages of a disease that calls only for scouting."""

import phytocast
from reports.web.site import refresh_pages
from tests.support.crops import steady_hours, write_crops
from tests.support.pages import link, opened, served


def test_a_chance_of_spores_is_named_and_needs_only_the_district(browser, tmp_path):
    hours = steady_hours("2025-06-01", "2025-07-12")
    project = phytocast.Project.open(write_crops(tmp_path, hours, more="[disease.tar_spot]"))
    project.archive(project.forecast("2025-07-10"))
    refresh_pages(tmp_path)

    with served(tmp_path) as root:
        with opened(browser, root, link(district="Home")) as page:
            answer = page.inner_text("#answer")
        with opened(browser, root, link("map.pt.html", district="Home")) as page:
            district = page.inner_text("#detail")

    for words in ("Scout", "Chance of spores", "High 99%", "no reason to skip a spray"):
        assert words in answer
    assert "epidemic" not in answer
    assert "Chance de esporos" in district
