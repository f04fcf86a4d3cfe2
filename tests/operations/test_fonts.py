"""With no font for a script, the archive, the text and the mail still go out."""

from pathlib import Path

import pytest

from forecast import synthetic
from reports.archive.query import query
from tests.support.bulletins import text_of
from tests.support.mail import plain
from tests.support.region import write_region


@pytest.fixture
def morning(phytocast, tmp_path, server, clock):
    """Check, run, send and make the pages. Returns what the first two printed, and the letter."""

    def work(**region):
        (tmp_path / "recipients.csv").write_text("email\na@example.org")
        settings = write_region(tmp_path, more=server.settings(), **region)
        done = [phytocast("-c", settings, command) for command in ("check", "run", "send", "pages")]
        assert [each.status for each in done] == [0] * 4, done
        assert query(tmp_path, "FROM district_risk")["probability"].notna().all()
        return done[0].out, Path(done[1].out.strip()), server.to("a")[0]

    return work


def attachments(letter):
    return [part.get_content_type() for part in letter.iter_attachments()]


def test_a_name_that_no_font_shows_costs_only_its_letters_in_the_pdf(morning):
    districts = synthetic.districts()[:2].assign(name=["定远县", "Elm Ford"])

    checked, bulletin, letter = morning(districts=districts)

    assert "fonts-noto-cjk. Until then the PDF shows boxes in '定远县'" in checked
    assert "Elm Ford" in text_of(bulletin)
    assert "定远县" in bulletin.with_suffix(".txt").read_text(encoding="utf-8")
    assert "定远县" in plain(letter)
    assert attachments(letter) == ["application/pdf"]


def test_a_language_that_no_font_shows_goes_out_without_its_pdf(morning, tmp_path):
    checked, bulletin, letter = morning(region='language = "zh"')

    assert "without its PDF" in checked
    assert "小麦赤霉病" in bulletin.read_text(encoding="utf-8")
    assert "小麦赤霉病" in plain(letter)
    assert attachments(letter) == []
    assert not list(tmp_path.rglob("*.pdf"))
    assert ".pdf" not in "".join(p.read_text("utf-8") for p in tmp_path.glob("web/*.html"))
