"""The fields that a grower's phone remembers."""

import re

from tests.support.pages import MORNINGS, ask_for, facts, follow, in_view, save_as, saved, settled

TODAY = MORNINGS[0]


def test_fields_are_remembered_and_nothing_is_sent(phone, later):
    requests, name = [], "<img src=x> North"
    phone.route("**", lambda route: (requests.append(route.request), route.continue_()))
    for variety, typed in [("S", name), ("MR", ""), ("MS", "")]:
        save_as(ask_for(phone, "Elm Ford", variety, TODAY), typed)

    follow(later("2024-09-20"), "index.html")

    assert list(saved(phone)) == [name, "Elm Ford", "Elm Ford (2)"]
    assert "forecast of 20 Sep" in saved(phone)[name]
    listed = phone.inner_text("#fields b >> nth=0")
    phone.click("#fields a >> nth=0")
    assert settled(phone).inner_text("#decision") == listed
    assert phone.input_value("#variety") == "S"
    assert {request.method for request in requests} == {"GET"}
    assert not re.search("Elm|North", " ".join(request.url.split("#")[0] for request in requests))
    assert "North" not in phone.url
    assert phone.context.cookies() == []


def test_the_forecasters_comment_comes_first_in_the_list(phone, later):
    for name, variety in [("North", "S"), ("South", "MR")]:
        save_as(ask_for(phone, "Elm Ford", variety, TODAY), name)

    text = follow(phone, "index.html").inner_text("#saved")

    assert text.count("Rain is coming early.\n— Duty") == 1
    assert text.index("Rain is coming") < text.index("North")
    assert in_view(phone, "#saved blockquote")
    assert "Rain is coming" not in later("2024-09-18").inner_text("#saved")


def test_a_corrected_date_updates_the_field(phone):
    save_as(ask_for(phone, "Elm Ford", "S", "2024-09-01"), "North")
    follow(phone, "index.html").tap("#fields a")

    ask_for(settled(phone), "Elm Ford", "S", "2024-09-15")
    assert in_view(phone, "#update")
    phone.tap("#update")
    assert list(saved(phone)) == ["North"]
    assert "Last day to spray: 22 Sep" in saved(phone)["North"]

    ask_for(phone, "Elm Ford", "S", "2024-09-16").tap("#save")  # the form's own button too
    assert list(saved(phone)) == ["North"]
    assert "Last day to spray: 23 Sep" in saved(phone)["North"]
    phone.tap("#undo")
    assert "Last day to spray: 22 Sep" in saved(phone)["North"]


def test_another_fields_name_is_taken_only_after_asking(phone):
    before = saved(save_as(ask_for(phone, "Elm Ford", "S", TODAY), "North"))

    save_as(ask_for(phone, "Passo Fundo", "S", TODAY), "north")
    assert "You already have a field called “North”" in phone.inner_text("#kept")
    assert saved(phone) == before
    phone.tap("text=Keep both")
    assert list(saved(phone)) == ["North", "north (2)"]

    save_as(ask_for(phone, "Oak Rise", "S", TODAY), "North").tap("#choices >> text=Replace")
    assert len(saved(phone)) == 2
    assert "Oak Rise" in saved(phone)["North"]


def test_each_removal_can_be_undone(phone):
    for name in ("Elm Ford", "Oak Rise"):
        before = saved(save_as(ask_for(phone, name, "S", TODAY), name))

    for _ in before:
        settled(phone).tap("#fields button >> nth=0")
    assert saved(phone) == {}
    assert in_view(phone, "#undo")
    for _ in before:
        settled(phone).tap("#undo")

    assert saved(phone) == before
    assert not phone.is_visible("#undo")


def test_the_grower_is_asked_whether_an_expected_date_came_true(phone, later):
    for name, district in [("A", "Elm Ford"), ("B", "Oak Rise"), ("C", "Passo Fundo")]:
        save_as(ask_for(phone, district, "S", "2024-09-19"), name)
    bookmark = phone.url

    follow(later("2024-09-20"), bookmark)

    assert phone.inner_text("#decision") == "Has it begun to flower?"
    for text in (phone.inner_text("#card"), *saved(phone).values()):
        assert "Has it begun to flower?" in text
        assert "began flowering" not in text
        assert "Spray" not in text
    phone.tap("text=Not yet")
    assert settled(phone).inner_text("#decision") == "Prepare"
    phone.tap("#fields a:text-is('A')")
    settled(phone).tap("text=Yes, on 19 Sep")
    assert settled(phone).inner_text("#decision") == "Spray"
    phone.tap("#fields a:text-is('B')")
    settled(phone).tap("text=Yes, on another day")
    phone.fill("#flowering", "2024-09-18")
    phone.tap("#submit")
    assert facts(settled(phone))["until"] == "25 Sep"

    fields = saved(follow(phone, "index.html"))
    assert "began flowering on 19 Sep" in fields["A"]
    assert "began flowering on 18 Sep" in fields["B"]
    assert "expected to flower on 21 Sep" in fields["C"]


def test_a_field_saved_by_the_last_release_opens_and_is_asked_about_once(phone):
    field = {"disease": "fhb", "district": "Elm Ford", "variety": "S", "flowering": "2024-09-15"}
    store = "fields => localStorage.setItem('phytocast fields /', JSON.stringify(fields))"
    phone.evaluate(store, [{"name": "North", **field}])

    follow(phone, "index.html").tap("#fields a")
    settled(phone).tap("text=Yes, on 15 Sep")

    assert "Last day to spray: 22 Sep" in saved(phone)["North"]
    assert "Last day to spray: 22 Sep" in saved(follow(phone, "index.html"))["North"]
