"""My field, as a grower uses it."""

import json
import re
import tarfile
from datetime import timedelta

import geopandas as gpd
import pandas as pd
import pytest

from reports.archive import Archive
from reports.outlines import hatch_strokes
from reports.web.site import refresh_pages
from tests.support.pages import (
    MORNINGS,
    WEEK,
    ask_for,
    day,
    decisions,
    facts,
    follow,
    in_view,
    link,
    opened,
    percent,
    save_as,
    saved,
    settled,
)

TODAY = MORNINGS[0]


@pytest.fixture(scope="module")
def cases(mornings):
    """Those of the first morning."""
    rows = decisions(Archive(mornings))
    return rows[rows["issue_date"].astype(str) == TODAY]


@pytest.fixture
def spray(cases):
    return cases[cases["advice"] == "spray"].iloc[1]


def test_three_answers_give_the_decision_and_its_days_on_one_screen(browser, mornings, spray, size):
    with opened(browser, (mornings / TODAY).as_uri(), size=size, at=f"{TODAY}T12:00Z") as page:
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
        assert all(in_view(page, part) for part in ("#district", "#unknown", "#submit"))


def test_it_works_by_keyboard_alone(browser, address):
    with opened(browser, address, link(disease="fhb"), locale="en-US") as page:
        while page.evaluate("document.activeElement.id") != "district":
            page.keyboard.press("Tab")
        page.keyboard.type("sao j")
        for key in ("Tab", "Enter", "Home", "Tab"):
            page.keyboard.press(key)
        page.keyboard.type("09182025\n")

        assert settled(page).evaluate("document.activeElement.textContent") == "São João"
        assert "susceptible (S) · began flowering on 18 Sep" in page.inner_text("#about")


def test_an_unknown_date_gets_the_usual_one_and_its_advice(phone, mornings):
    sowings = Archive(mornings).query(
        """FROM district_cases WHERE issue_date = ? AND disease = 'fhb' AND district = 'Elm Ford'
            AND variety = 'S' AND fields IN ('early', 'usual')""",
        [TODAY],
    )
    early, usual = sowings.sort_values("fields").itertuples()
    assert (early.advice, usual.advice) == ("spray", "prepare")

    ask_for(phone, "Elm Ford", "S", "")
    assert phone.inner_text("#decision") == "Prepare"
    assert f"usual start of flowering, about {day(usual.flowering)}" in phone.inner_text("#card")
    assert facts(phone)["chance"] == percent(usual.probability)
    assert "Prepare" in saved(save_as(phone, "North"))["North"]

    phone.select_option("#sowing", "early")
    phone.click("#submit")
    assert settled(phone).inner_text("#decision") == "Spray"
    assert phone.inner_text("#meaning").startswith("If your field is in flower")
    assert facts(phone)["from"] == day(early.flowering)

    ask_for(phone, "Elm Ford", "S", TODAY).click("#unknown")
    assert facts(settled(phone))["from"] == day(usual.flowering)


def test_every_day_up_to_two_weeks_ahead_has_its_answer(phone, cases):
    own = cases.query("district == 'Elm Ford' and variety == 'S'").set_index("flowering")
    ask_for(phone, "Elm Ford", "S", TODAY)

    for flowering in pd.date_range(TODAY, periods=15).date[1:]:
        phone.fill("#flowering", str(flowering))
        phone.press("#flowering", "Enter")

        case = own.loc[flowering]
        assert settled(phone).inner_text("#decision") == case.advice.title()
        assert facts(phone)["from"] == day(flowering)
        assert facts(phone)["chance"].endswith(percent(case.probability))


def test_a_date_without_a_decision_never_borrows_one(phone, cases, spray):
    ahead = max(cases["flowering"]) + timedelta(1)
    for flowering, label, words in [
        (ahead, "Not in flower yet", "does not mean low risk.*Most fields here begin flowering"),
        (min(cases["flowering"]) - timedelta(9), "Too late to spray", "The last day to spray was"),
    ]:
        ask_for(phone, spray.district, "S", flowering)

        assert phone.inner_text("#decision") == label
        assert re.search(words, phone.inner_text("#meaning"))
        assert "chance" not in facts(phone)


def test_a_district_without_the_crop_has_no_decision(phone, mornings):
    bare = Archive(mornings).query("FROM district_risk WHERE status = 'no_crop'")["district"][0]

    assert ask_for(phone, bare, "S", TODAY).inner_text("#decision") == "No crop"
    assert facts(phone) == {}


def test_a_field_in_flower_out_of_season_is_not_told_that_it_is_safe(browser, address):
    view = link(date="2024-08-20", district="Elm Ford", variety="R", flowering="2024-08-18")

    with opened(browser, address, view) as page:
        assert page.inner_text("#decision") == "No advice"
        mark = "label => getComputedStyle(label, '::before').content"
        assert "?" in page.eval_on_selector("#decision .marked", mark)
        assert page.get_attribute("#advice-no_advice path", "d") != hatch_strokes("x")
        assert "does not mean low risk" in page.inner_text("#meaning")
        page.select_option("#disease", "sheath_blight")
        assert not settled(page).is_visible("#flowering")
        assert "no reason to skip a spray" in page.inner_text("#reasons")


def test_an_unclear_question_is_asked_again_and_an_edited_one_loses_its_answer(phone):
    def complaint():
        assert not phone.is_visible("#answer")
        return phone.evaluate("document.activeElement.closest('[aria-invalid=true]')?.id")

    ask_for(phone, "e", "S", TODAY)
    assert complaint() == "district"
    phone.fill("#district", "Elm Ford")
    phone.press("#flowering", "Backspace")  # half a date is not "I don't know"
    phone.click("#submit")
    assert complaint() == "flowering"

    assert ask_for(phone, "Elm Ford", "S", TODAY).is_visible("#answer")
    phone.select_option("#variety", "MR")
    assert not phone.is_visible("#answer")


def test_a_new_question_from_an_old_link_is_put_to_the_newest_forecast(phone, later):
    ask_for(phone, "Elm Ford", "S", TODAY).click("#share")
    shared = phone.input_value("#link")
    later("2024-09-20")
    assert "17 Sep" in follow(phone, shared).inner_text("#dateline")

    ask_for(phone, "Passo Fundo", "S", "2024-09-19")

    assert "20 Sep" in phone.inner_text("#dateline")
    assert phone.inner_text("#decision") == "Spray"  # the old forecast said "Prepare"


def test_the_question_outlasts_a_switch_of_disease(phone):
    def there_and_back():
        phone.select_option("#disease", "white_mold")
        settled(phone).click("#submit")
        settled(phone).select_option("#disease", "fhb")
        settled(phone)
        return [phone.input_value(f"#{name}") for name in ("district", "variety", "flowering")]

    phone.fill("#district", "Passo")
    phone.select_option("#variety", "MR")
    assert there_and_back() == ["Passo", "MR", ""]
    ask_for(phone, "Elm Ford", "S", TODAY)
    assert there_and_back() == ["Elm Ford", "S", TODAY]


def test_a_late_position_does_not_replace_a_typed_district(phone, mornings):
    point = gpd.read_file(mornings / "districts.geojson").representative_point()[3]
    phone.evaluate("() => { navigator.geolocation.getCurrentPosition = f => window.arrive = f }")
    phone.tap("#locate")
    phone.fill("#district", "Passo Fundo")

    phone.evaluate(
        "async coords => { await shapesOf(shown, 'borders'); arrive({ coords }) }",
        {"latitude": point.y, "longitude": point.x},
    )

    assert phone.input_value("#district") == "Passo Fundo"


def test_the_last_day_to_spray_is_pointed_out(phone):
    assert not ask_for(phone, "Elm Ford", "S", "2024-09-11").is_visible("#late")

    ask_for(phone, "Elm Ford", "S", "2024-09-10")

    assert phone.inner_text("#late") == "Today is the last day to spray."
    assert in_view(phone, "#late")
    assert "Today is the last day" in saved(save_as(phone, "North"))["North"]


def test_a_mistyped_year_is_pointed_out_and_mended_in_one_tap(phone):
    for year in ("2023", "2025", "2042", "0024"):
        ask_for(phone, "Elm Ford", "S", f"{year}-09-15")
        assert phone.inner_text("#decision") == "Check the year"
        assert facts(phone) == {}

    phone.tap("text=I meant 15 Sep 2024")

    assert settled(phone).inner_text("#decision") == "Spray"


def test_a_stale_forecast_does_not_say_spray_after_the_last_day(phone, later):
    save_as(ask_for(phone, "Elm Ford", "S", "2024-09-11"), "North")

    later("2024-09-19")  # a day with no forecast

    assert phone.inner_text("#decision") == "Too late to spray"
    for text in (phone.inner_text("#card"), saved(phone)["North"]):
        assert "The last day to spray, 18 Sep, has passed" in text
        assert "Spray" not in text
    ask_for(phone, "Elm Ford", "S", "2024-09-18")  # nor "do not spray yet" to a field in flower
    assert phone.inner_text("#decision") == "No advice"
    later("2024-09-25")
    follow(phone, link("map.html", district="Elm Ford"))
    assert "24 Sep, has passed" in phone.inner_text("#late")


def test_a_district_is_found_as_people_write_it(phone):
    for typed, name in [
        ("Santana do Livramento", "Sant' Ana do Livramento"),
        ("sant’ana do livramento/RS", "Sant' Ana do Livramento"),
        ("Passo Fundo - RS", "Passo Fundo"),
        ("passo fundo rs", "Passo Fundo"),
        ("Passo Fundo, Rio Grande do Sul, Brasil", "Passo Fundo"),
    ]:
        phone.fill("#district", typed)
        assert phone.locator("#matches button").all_inner_texts() == [name]
        assert phone.inner_text("#found") == "1 district matches."
    phone.click("#submit")
    assert settled(phone).inner_text("#answer-title") == "Passo Fundo"

    for other in ("Paso Fundo", "Passo Fundo do Norte"):  # may be another place, so only offered
        assert not ask_for(phone, other, "S", TODAY).is_visible("#answer")
        assert phone.inner_text("#matches button >> nth=0") == "Passo Fundo"


def test_a_district_is_found_on_the_map_or_by_position(phone, mornings):
    shapes = gpd.read_file(mornings / "districts.geojson")
    phone.tap("#pick")
    phone.tap("#map [data-district='Elm Ford']")
    assert phone.input_value("#district") == "Elm Ford"

    phone.context.grant_permissions(["geolocation"])
    for name, point in zip(shapes["name"][::3], shapes.representative_point()[::3], strict=True):
        phone.context.set_geolocation({"latitude": point.y, "longitude": point.x})
        phone.tap("#locate")
        phone.wait_for_selector(f'#found:has-text("You are in {name}")')
        assert phone.input_value("#district") == name
    phone.context.set_geolocation({"latitude": point.y, "longitude": point.x + 180})
    phone.tap("#locate")
    phone.wait_for_selector("#found:has-text('in none of the districts')")


def test_a_tap_among_hundreds_of_districts_offers_the_neighbours(phone):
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

    phone.route("**/*-outlines-*", answer)
    phone.tap("#pick")
    phone.tap("#map [data-district='7 7']")

    phone.wait_for_selector("#matches button")
    offered = phone.locator("#matches button").all_inner_texts()
    assert offered[0] == phone.input_value("#district") == "7 7"
    assert set(offered[1:5]) == {"6 7", "8 7", "7 6", "7 8"}


def test_no_note_on_one_variety_stands_under_the_answer_for_another(phone, later):
    ask_for(later(MORNINGS[-1]), "Elm Ford", "MS", "2024-09-20")
    assert "Test grain for toxin first" in phone.inner_text("#notes")  # with the chances for MS

    ask_for(phone, "Elm Ford", "S", "2024-09-20")

    assert not re.search(r"\(MS\)|Test grain", phone.inner_text("#answer"))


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
        assert "(MS). Sprays work" not in page.inner_text("#answer")
        page.click("#pages >> text=Map")
        assert settled(page).inner_text("#headline").startswith("Spray wheat")
