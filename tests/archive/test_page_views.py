"""What Map, Compare and Track record show on a phone, and what their addresses hold."""

import re

import pytest

from tests.support.pages import (
    MORNINGS,
    day,
    follow,
    in_view,
    link,
    opened,
    reading,
    settled,
    table,
    visit,
)

SMALLEST_TEXT = """() => Math.min(...[...document.querySelectorAll("main *")]
    .filter(element => element.checkVisibility() && element.tagName !== "title")
    .filter(element => [...element.childNodes].some(node => node.data?.trim()))
    .map(element => parseFloat(getComputedStyle(element).fontSize)
        * (element.getScreenCTM?.().a ?? 1)))"""


@pytest.fixture(scope="module")
def reader(browser, address):
    """A phone on the archive of three seasons."""
    with opened(browser, address, "record.html", "phone") as page:
        yield page


def test_an_address_and_an_open_page_keep_their_disease(phone, later):
    copied = [follow(phone, f"{name}.html").url for name in ("index", "compare", "map")]

    later(MORNINGS[-1])

    assert "29 Dec" in phone.inner_text("#dateline")
    assert phone.input_value("#disease") == "fhb"
    assert [follow(phone, url).input_value("#disease") for url in copied] == ["fhb"] * 3
    assert follow(phone, "map.html").input_value("#disease") == "white_mold"  # it now leads


def test_a_comparison_can_be_shared(phone, later):
    follow(phone, "compare.html").tap("#submit")
    settled(phone).tap("#share")
    shared, days = phone.input_value("#link"), table(phone, "#days")
    assert "disease=fhb" in shared
    assert "line=2024" in shared

    follow(later(MORNINGS[-1]), shared)

    assert phone.input_value("#disease") == "fhb"
    assert table(phone, "#days")[: len(days)] == days != []


def test_compare_opens_on_the_diseases_own_newest_season(phone):
    follow(phone, "compare.html")
    assert phone.locator("#season option").all_inner_texts() == ["2024"]
    phone.select_option("#disease", "white_mold")
    assert settled(phone).input_value("#season") == "2025"


def test_a_compared_line_breaks_at_days_with_no_forecast(phone, later):
    follow(later("2024-09-20"), link("compare.html", line="2024:Elm Ford"))

    path = phone.get_attribute("#chart path[stroke-dasharray]", "d")

    assert re.findall("[ML]", path) == ["M", "L", "M"]  # 17 and 18 September, then the 20th


def test_an_outlooks_class_is_in_words(reader, archive):
    rows = archive.query(
        "FROM district_risk WHERE issue_date = '2024-09-13' AND status = 'outlook'"
    ).drop_duplicates("risk")
    assert set(rows["risk"]) == {"high", "low"}

    follow(reader, link("map.html", date="2024-09-13"))
    on_map = {name: usual for name, _, _, usual, _ in table(reader, "#districts")}
    follow(reader, link("compare.html", line=[f"2024:{name}" for name in rows["district"]]))
    compared = {date: cells for date, *cells in table(reader, "#days")}["13 Sep"]

    for row, cell in zip(rows.itertuples(), compared, strict=True):
        assert re.fullmatch(r"Outlook: (High|Uncertain) \d+%", on_map[row.district])
        assert reading(row) in cell


def test_a_link_to_an_unknown_disease_or_date_says_so(phone):
    field = {"district": "Elm Ford", "variety": "S", "flowering": MORNINGS[0]}
    for name in ("compare.html", "map.html", "index.html"):
        follow(phone, link(name, disease="rust", **field))
        assert "The disease in this link is not forecast here" in phone.inner_text("#missing")
        assert in_view(phone, "#missing")
    assert not phone.is_visible("#answer")  # it would pass for the answer that was asked for
    phone.tap("#submit")
    assert not settled(phone).is_visible("#missing")

    for name in ("map.html", "index.html"):
        follow(phone, link(name, date="2024-09-19", **field))
        assert "no forecast of 19 Sep 2024. This is that of 17 Sep" in phone.inner_text("#missing")
        visit(phone, phone.url.replace("2024-09-19", "2024-19-09"))
        phone.wait_for_selector("#missing:has-text('cannot be read')")


def test_the_track_record_gives_its_date_and_years(reader, archive):
    rows = archive.query("FROM verification")
    follow(reader, "record.html")

    assert f"known by {day(rows['known_at'].max())} 2024" in reader.inner_text("main")
    assert "2 seasons (2023 to 2024)" in reader.inner_text("[data-kind=hindcast] [data-lead='0']")
    assert "1 season (2024)" in reader.inner_text("[data-kind=issued] [data-lead='7']")


def test_labels_are_legible_on_a_phone(reader):
    assert follow(reader, "record.html").evaluate(SMALLEST_TEXT) >= 14
    for view in (link("map.html", district="Elm Ford"), link("compare.html", line="2024:Elm Ford")):
        assert follow(reader, view).evaluate(SMALLEST_TEXT) >= 12


def test_a_districts_advice_names_its_variety_wherever_it_stands(phone):
    for view, places in {
        "map.html": ["#advice", "#table-variety"],
        link("map.html", district="Elm Ford"): ["#card", "#table-variety"],
        link("compare.html", line="2024:Elm Ford"): ["#compared"],
        "bulletins.html": [".bulletins"],
    }.items():
        follow(phone, view)
        for place in places:
            assert "variety that is moderately susceptible (MS)" in phone.inner_text(place)
