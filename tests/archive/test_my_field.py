"""My field, as a grower uses it."""

import json
import re
import tarfile
from datetime import timedelta

import geopandas as gpd
import pytest

from reports.archive import Archive
from reports.web.site import refresh_pages
from tests.support.pages import (
    WEEK,
    ask_for,
    day,
    decisions,
    facts,
    in_view,
    link,
    opened,
    settled,
    visit,
)


@pytest.fixture(scope="module")
def cases(week):
    """Those of the week's first day."""
    rows = decisions(Archive(week))
    return rows[rows["issue_date"].astype(str) == WEEK[0]]


@pytest.fixture
def spray(cases):
    return cases[cases["advice"] == "spray"].iloc[0]


@pytest.fixture
def field(browser, week_address):
    with opened(browser, week_address, link(date=WEEK[0]), "phone", at=f"{WEEK[0]}T12:00Z") as page:
        yield page


def test_three_answers_give_the_decision_and_its_days_on_one_screen(
    browser, week_address, spray, size
):
    with opened(browser, week_address, link(date=WEEK[0]), size) as page:
        ask_for(page, spray.district.upper(), spray.variety, spray.flowering)

        assert page.inner_text("#decision") == "Spray"
        assert facts(page)["from"] == day(spray.flowering)
        assert facts(page)["until"] == day(spray.flowering + timedelta(7))
        assert all(in_view(page, part) for part in ("#decision", "[data-fact=until]"))
        assert "A spray pays on average from" in page.inner_text("#reasons")
        page.go_back()
        assert not settled(page).is_visible("#answer")
        page.go_forward()
        page.reload()
        assert settled(page).input_value("#district") == spray.district
        assert in_view(page, "#decision")


def test_the_whole_question_is_on_a_phones_first_screen(browser, week_address):
    with opened(browser, week_address, size="phone", at=f"{WEEK[-1]}T12:00Z") as page:
        assert all(in_view(page, part) for part in ("#district", "#flowering", "#submit"))


def test_it_works_by_keyboard_alone(browser, address, archive):
    expected = decisions(archive).query("district == 'São João' and variety == 'S'")
    expected = expected[expected["issue_date"].astype(str) == "2024-09-20"].iloc[0]

    with opened(browser, address, link(date="2024-09-20"), locale="en-US") as page:
        while page.evaluate("document.activeElement.id") != "district":
            page.keyboard.press("Tab")
        page.keyboard.type("sao j")
        for key in ("Tab", "Enter", "Home", "Tab"):
            page.keyboard.press(key)
        page.keyboard.type(f"{expected.flowering:%m%d%Y}\n")

        assert settled(page).evaluate("document.activeElement.textContent") == "São João"
        assert f"susceptible (S) · began flowering on {day(expected.flowering)}" in page.inner_text(
            "#about"
        )


def test_a_date_without_a_decision_never_borrows_one(field, cases, spray):
    ahead = max(cases["flowering"]) + timedelta(1)
    for flowering, label, words in [
        (ahead, "Not in flower yet", "does not mean low risk"),
        (min(cases["flowering"]) - timedelta(9), "Too late to spray", "The last day to spray was"),
        ("2023-09-17", "Too late to spray", "For a new season, give the new date"),
    ]:
        ask_for(field, spray.district, "S", flowering)

        assert field.inner_text("#decision") == label
        assert words in field.inner_text("#meaning")
        assert "chance" not in facts(field)


def test_a_district_without_the_crop_has_no_decision(field, week):
    bare = Archive(week).query("FROM district_risk WHERE status = 'no_crop'")["district"][0]

    assert ask_for(field, bare, "S", WEEK[0]).inner_text("#decision") == "No crop"
    assert facts(field) == {}


def test_a_field_in_flower_out_of_season_is_not_told_that_it_is_safe(browser, address):
    view = link(date="2024-08-20", district="Elm Ford", variety="R", flowering="2024-08-18")

    with opened(browser, address, view) as page:
        assert page.inner_text("#decision") == "No advice"
        assert "does not mean low risk" in page.inner_text("#meaning")
        page.select_option("#disease", "sheath_blight")
        assert not settled(page).is_visible("#flowering")
        assert "no reason to skip a spray" in page.inner_text("#reasons")


def test_an_unclear_question_is_asked_again_and_an_edited_one_loses_its_answer(field, spray):
    for district, flowering, wrong in [
        ("e", WEEK[0], "district"),
        (spray.district, "", "flowering"),
    ]:
        ask_for(field, district, "S", flowering)
        assert field.evaluate("document.activeElement.matches('[aria-invalid=true]')")
        assert field.evaluate("document.activeElement.id") == wrong
        assert not field.is_visible("#answer")

    assert ask_for(field, spray.district, "S", WEEK[0]).is_visible("#answer")
    field.select_option("#variety", "MR")
    assert not field.is_visible("#answer")


def test_advice_whose_last_day_has_gone_says_so(field, spray):
    ask_for(field, spray.district, spray.variety, spray.flowering)
    assert "has passed" not in field.inner_text("#late")

    field.clock.fast_forward(8 * 86_400_000)

    field.wait_for_selector("#late:has-text('Its last day to spray has passed')")


def test_a_district_is_found_on_the_map_or_by_position(field, week):
    shapes = gpd.read_file(week / "districts.geojson")
    field.tap("#pick")
    field.tap("#map [data-district='Elm Ford']")
    assert field.input_value("#district") == "Elm Ford"

    field.context.grant_permissions(["geolocation"])
    for name, point in zip(shapes["name"][::3], shapes.representative_point()[::3], strict=True):
        field.context.set_geolocation({"latitude": point.y, "longitude": point.x})
        field.tap("#locate")
        field.wait_for_selector(f"#found:has-text('You are in {name}')")
        assert field.input_value("#district") == name
    field.context.set_geolocation({"latitude": point.y, "longitude": point.x + 180})
    field.tap("#locate")
    field.wait_for_selector("#found:has-text('in none of the districts')")


def test_a_tap_among_hundreds_of_districts_offers_the_neighbours(field):
    grid = [
        {"name": f"{x} {y}", "path": f"M{x * 20},{y * 20}h20v20h-20Z", "centre": [x * 20, y * 20]}
        for x in range(20)
        for y in range(20)
    ]
    shapes = {"width": 400, "height": 400, "bar": {"length": 9, "label": ""}, "districts": grid}

    def answer(route):
        name = re.search(r"data/(.*)\.js", route.request.url)[1]
        route.fulfill(
            body=f"received['{name}'] = {json.dumps(shapes)}", content_type="text/javascript"
        )

    field.route("**/*-outlines-*", answer)
    field.tap("#pick")
    field.tap("#map [data-district='7 7']")

    field.wait_for_selector("#matches button")
    offered = field.locator("#matches button").all_inner_texts()
    assert offered[0] == field.input_value("#district") == "7 7"
    assert set(offered[1:5]) == {"6 7", "8 7", "7 6", "7 8"}


def test_fields_are_remembered_and_nothing_is_sent(field, week, week_address, spray):
    requests, name = [], "<img src=x> North"
    field.on("request", lambda asked: requests.append((asked.method, asked.url.split("#")[0])))
    for variety, typed in [("S", name), ("MR", ""), ("MS", "")]:
        ask_for(field, spray.district, variety, WEEK[0]).fill("#name", typed)
        field.click("#keep button")
        settled(field)

    visit(field, f"{week_address}/index.html")

    names = field.locator("#fields a").all_inner_texts()
    assert names == [name, spray.district, f"{spray.district} (2)"]
    assert f"forecast of {day(WEEK[-1])}" in field.inner_text("#fields li >> nth=0")
    listed = field.inner_text("#fields b >> nth=0")
    field.click("#fields a >> nth=0")
    assert settled(field).inner_text("#decision") == listed
    assert field.input_value("#variety") == "S"
    field.click("#fields button >> nth=0")
    assert settled(field).locator("#fields a").all_inner_texts() == names[1:]
    assert {method for method, _ in requests} == {"GET"}
    assert [url for _, url in requests if spray.district[:4] in url or "North" in url] == []
    assert field.context.cookies() == []


def test_a_forecast_of_the_last_release_gives_its_districts_advice(browser, real_data, tmp_path):
    with tarfile.open(real_data.parent / "released" / "fac98b7.tar.xz") as files:
        files.extractall(tmp_path, filter="data")
    home = tmp_path / "region"
    row = Archive(home).query("FROM district_risk WHERE advice = 'spray' ORDER BY ALL DESC").iloc[0]
    view = link(district=row.district, variety="MS", flowering=row.spray_from)

    with opened(browser, refresh_pages(home).as_uri(), view) as page:
        assert page.inner_text("#decision") == "No decision for this field"
        assert "Here it said: Spray" in page.inner_text("#meaning")
        assert f"to {day(row.spray_until)}" in page.inner_text("#meaning")
        page.click("#pages >> text=Map")
        assert settled(page).inner_text("#headline").startswith("Spray wheat")
