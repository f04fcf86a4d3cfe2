"""Open tabs and shared links, on a phone and a desktop, while the service goes on forecasting."""

import shutil
from contextlib import ExitStack
from datetime import UTC, datetime

import pytest
import time_machine

from tests.support.pages import SIZES, WEEK, link, opened, served, settled, visit
from tests.support.region import stations

FIELD = link(district="Elm Ford", variety="S", flowering="2024-09-22")
MINUTE = 61_000


@pytest.fixture
def service(week, tmp_path, phytocast, no_pictures):
    """Runs a command on the morning after the week."""
    shutil.copytree(week, tmp_path / "home")

    def command(*words):
        with time_machine.travel(datetime(2024, 9, 24, 8, tzinfo=UTC)):
            done = phytocast("-c", tmp_path / "home" / "phytocast.toml", *words)
        assert done.status == 0, done.err

    return command


@pytest.fixture
def tabs(service, browser, tmp_path):
    """Opens a page on a phone and on a desktop."""
    with ExitStack() as stack:
        root = stack.enter_context(served(tmp_path / "home"))
        yield lambda path: [
            stack.enter_context(opened(browser, root, path, size, at="2024-09-24T08:00Z"))
            for size in SIZES
        ]


def news(tab, words):
    tab.clock.fast_forward(MINUTE)
    tab.wait_for_selector(f"#news:has-text('{words}')")
    return settled(tab)


def test_a_shared_link_keeps_its_date_and_a_bookmark_follows_each_morning(service, tabs):
    pages, links = tabs(FIELD), []
    for page in pages:
        page.click("#share")
        links.append((page.input_value("#link"), page.url, page.inner_text("#facts")))
    assert f"date={WEEK[-1]}" in links[0][0]

    service("run")

    for page, (shared, bookmark, answer) in zip(pages, links, strict=True):
        assert "24 Sep 2024" in news(page, "The forecast of 24 Sep has arrived").inner_text(
            "#dateline"
        )
        page.goto("about:blank")
        assert "23 Sep 2024" in visit(page, shared).inner_text("#dateline")
        assert page.inner_text("#facts") == answer
        assert "There is a newer one, of 24 Sep 2024" in page.inner_text("#past")
        assert "There is a newer forecast" in page.inner_text("#card")
        page.goto("about:blank")
        assert "24 Sep 2024" in visit(page, bookmark).inner_text("#dateline")
        assert not page.is_visible("#past")
        assert not page.is_visible("#late")


def test_the_site_follows_a_comment_and_its_withdrawal(service, tabs):
    text, signed = "<script>alert(1)</script> Look <b>now</b>", "<i>Duty</i>"
    service("run")
    pages = tabs("map.html")

    service("comment", text, "--signed", signed)
    for page in pages:
        assert news(page, "revision 2").inner_text("#comment") == f"{text}\n— {signed}"
        assert page.locator("#comment *").count() == 0

    service("comment", "--remove")
    for page in pages:
        page.reload()
        assert "revision 3" in settled(page).inner_text("#dateline")
        assert not page.is_visible("#comment")


def test_an_open_tab_notices_a_correction_and_shows_it(service, tabs, tmp_path):
    service("run")
    pages = tabs(FIELD)
    before = pages[0].inner_text("#facts")
    pages[0].clock.fast_forward(MINUTE)
    assert "No data" in before
    assert not pages[0].is_visible("#news")

    stations().to_csv(tmp_path / "home" / "stations.csv", index=False)  # the late readings arrive
    service("run")

    for page in pages:
        assert "%" in news(page, "was revised while this page was open").inner_text("#facts")
        assert "Correction: revision 2" in page.inner_text("#dateline")
        page.click("#news-seen")
        assert not page.is_visible("#news")
