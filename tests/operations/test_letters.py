"""Who is sent what, and what the message says."""

import copy
import re
from datetime import date
from pathlib import Path

import pandas as pd
import pytest

from jobs.operations.send import send
from tests.support.mail import html, plain

DAY = "Test Island, 20 Sep 2024"


def subjects(server, name):
    return [message["Subject"].removeprefix("SYNTHETIC: ") for message in server.to(name)]


def test_a_message_has_text_and_html_with_any_map_inline_and_the_pdf(service, server):
    folder = service.issue(advice={"Oak Rise": "no_spray_needed"}).folder

    service("send")

    (message,) = server.to("a")
    parts = {part.get_content_type(): part for part in message.walk()}
    assert list(parts) == [
        *("multipart/mixed", "multipart/alternative", "text/plain"),
        *("multipart/related", "text/html", "image/png", "application/pdf"),
    ]
    assert parts["application/pdf"].get_content() == (folder / "bulletin.pdf").read_bytes()
    assert len(parts["multipart/alternative"].as_bytes()) < 200_000
    assert re.findall(r'src="(.*?)"', html(message)) == [
        f"cid:{parts['image/png']['Content-ID'].strip('<>')}"
    ]
    assert message["From"] == "Plant Protection <bulletin@example.org>"
    assert message["Subject"].startswith(f"SYNTHETIC: {DAY}: Spray wheat in all 12 districts if")
    for body in (plain(message), html(message)):
        for phrase in ("Spray wheat in", "Fern Ridge", "untested here", "no weather forecast"):
            assert phrase in body
    assert server.received[0][1].isascii()


def test_advice_that_is_the_same_everywhere_has_no_map(service, server):
    service.issue()

    service("send")

    assert "<img" not in html(server.to("a")[0])


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"\0" * 4096)])
def test_lost_shapes_cost_the_readers_only_their_map(service, server, damage, caplog):
    service.issue(advice={"Oak Rise": "no_spray_needed"})
    damage(next((service.home / "archive" / "shapes").iterdir()))

    service("send")

    assert server.counts() == {"a": 1, "b": 1, "c": 1}
    assert "<img" not in html(server.to("a")[0])
    assert caplog.text.count("is missing or damaged. Restore it") == 1


def test_a_follower_reads_their_own_advice_and_not_the_regions(service, server):
    service.readers("a@example.org,oak rise")
    service.issue(advice={"Oak Rise": "no_spray_needed"})

    service("send")

    text = plain(server.to("a")[0])
    assert subjects(server, "a") == [f"{DAY}: No spray needed: Oak Rise."]
    assert "No spray needed: Oak Rise." in text
    assert "Spray wheat in all" not in text
    assert "Elm Ford" not in text + html(server.to("a")[0])


def test_a_follower_gets_their_districts_table_of_varieties_and_dates(service, server):
    service.readers("a@example.org,Oak Rise")
    cases = service.issue().read("cases").query("district == 'Oak Rise' and fields == 'in_window'")
    chance = cases.set_index(["flowering", "variety"])["probability"]

    service("send")

    (message,) = server.to("a")
    head, *rows = (
        line.strip().split(" | ") for line in plain(message).splitlines() if " | " in line
    )
    assert [name[name.index("(") :] for name in head[2:]] == ["(S)", "(MS)", "(MR)"]
    assert [row[:2] for row in rows[:2]] == [["13 Sep", "Today"], ["14 Sep", "21 Sep"]]
    assert [row[2:] for row in rows] == [
        [f"Spray ({chance[date(2024, 9, day), variety]:.0%})" for variety in ("S", "MS", "MR")]
        for day in range(13, 21)
    ]
    assert html(message).count("<tr>") == 1 + len(rows)


def test_each_disease_is_named_and_an_index_is_not_called_a_chance(service, server):
    def add_rust(text, table):
        rust = copy.deepcopy(text["diseases"][0]) | {"key": "rust", "name": "Yellow rust"}
        rust |= {"output": "index", "scouting": True, "short_name": "Yellow rust"}
        for row in rust["districts"]:
            row["advice"]["text"], row["chance"] = "Wait", "0.42"
        text["diseases"].append(rust)

    revision = service.issue(advice={"Fern Ridge": "prepare"}, edit=add_rust)
    table = revision.read("districts")
    rust = table.assign(disease="rust", probability=None, index=0.42, advice_risk=None)
    rust["advice"] = rust["district"].map({"Fern Ridge": "scout"}).fillna("wait")
    revision.write({"districts": pd.concat([table, rust])})
    service.readers("a@example.org,Elm Ford; Oak Rise")

    service("send")

    (message,) = server.to("a")
    assert subjects(server, "a") == [f"{DAY}: Head blight: Spray; Yellow rust: Wait"]
    assert (
        plain(message).count("Index: 0.42") == plain(message).count("Chance of an epidemic: ") == 2
    )
    assert (
        len({p["Content-ID"] for p in message.walk() if p.get_content_type() == "image/png"}) == 2
    )


def test_a_long_table_is_cut_for_the_region_but_never_for_a_follower(service, server, monkeypatch):
    monkeypatch.setattr("reports.mail.districts.MOST_NAMES", 1)
    service.readers("a", "b@example.org,Elm Ford; Oak Rise")
    service.issue()

    service("send")

    assert "and 11 more: Spray" in plain(server.to("a")[0])
    assert plain(server.to("b")[0]).count("Last day to spray:") == 2


def test_a_correction_goes_only_to_those_whose_advice_changed(service, server):
    service.readers("a", "b@example.org,Elm Ford", "c@example.org,Oak Rise")
    for advice in ("spray", "spray", "prepare"):
        service.issue(advice={"Elm Ford": advice})
        send(service.workspace)

    assert server.counts() == {"a": 2, "b": 2, "c": 1}
    assert subjects(server, "b")[1] == f"Correction: {DAY}: Prepare: Elm Ford."
    assert "replaces the bulletin sent to you earlier" in plain(server.to("b")[1])


def test_a_changed_figure_with_the_same_advice_is_sent_only_by_hand(service, server):
    service.issue()
    send(service.workspace)
    service.issue(
        edit=lambda text, _: text["diseases"][0]["districts"][0].update(chance="High 40%")
    )

    assert send(service.workspace)[0] == 0
    service("send")
    assert subjects(server, "a")[1].startswith("Correction: ")


@pytest.mark.parametrize(
    "days",
    [
        [(("wait", "high"), None), ("prepare", "Risk has risen"), ("prepare", None)],
        [("no_spray_needed", None), ("spray", "Risk has risen"), ("prepare", None)],
        [("spray", "Risk has risen"), ("no_spray_needed", "Advice changed")],
        [("no_spray_needed", None), ("no_spray_needed", None), ("spray", "Risk has risen")],
        [(("prepare", "low"), "Risk has risen"), (("prepare", "moderate"), "Risk has risen")],
        [(("watch", "low"), None), (("scout", "moderate"), "Risk has risen")],
        [(("prepare", None), "Risk has risen"), (("prepare", None), None)],
        [("no_spray_needed", None), (("window_closed", "high"), None)],
        [("decide_later", "Risk has risen"), ("decide_later", None), ("spray", "Risk has risen")],
        [("decide_later", "Risk has risen"), ("no_spray_needed", "Decision")],
        [("no_spray_needed", None), ("no_advice", "No advice"), ("no_advice", None)],
    ],
)
def test_rises_are_sent_while_a_spray_can_help_and_so_is_a_lost_forecast(
    service, server, clock, days
):
    service.readers("a@example.org,Oak Rise,rises")
    for day, (advice, label) in enumerate(days, start=20):
        clock(f"2024-09-{day}T07:00Z")
        service.issue(f"2024-09-{day}", {"Oak Rise": advice})
        server.received.clear()

        assert service("send").status == service("send").status == 0

        assert [each.split(":")[0] for each in subjects(server, "a")] == ([label] if label else [])


@pytest.mark.parametrize("first", ["spray", "no_spray_needed"])
@pytest.mark.parametrize("added_on", [20, 21])
def test_a_reader_of_rises_who_adds_a_district_at_spray_is_told_once(
    service, server, clock, first, added_on
):
    service.readers("a@example.org,Oak Rise,rises")
    service.issue(advice={"Oak Rise": first, "Elm Ford": "spray"})
    send(service.workspace)
    before = server.to("a")
    if added_on == 21:
        clock("2024-09-21T07:00Z")
        service.issue("2024-09-21", {"Oak Rise": first, "Elm Ford": "spray"})

    service.readers("a@example.org,Oak Rise; Elm Ford,rises")
    sent = [send(service.workspace)[0] for _ in range(2)]

    assert sent == [1, 0]
    assert "Elm Ford" in subjects(server, "a")[-1]
    assert server.to("a")[-1]["Message-ID"] not in [each["Message-ID"] for each in before]


def test_a_rise_that_failed_to_go_is_still_news_the_next_day(service, server, clock):
    service.readers("a@example.org,Oak Rise,rises")
    server.replies["a@example.org"] = ["451 Try later"]
    for day in (20, 21):
        clock(f"2024-09-{day}T07:00Z")
        service.issue(f"2024-09-{day}", {"Oak Rise": "spray"})
        service("send")

    assert subjects(server, "a") == ["Risk has risen: Test Island, 21 Sep 2024: Spray: Oak Rise."]


def test_a_rise_that_is_withdrawn_is_corrected(service, server):
    service.readers("a@example.org,Oak Rise,rises")
    for advice in ("spray", "no_spray_needed"):
        service.issue(advice={"Oak Rise": advice})
        send(service.workspace)

    assert subjects(server, "a")[1] == f"Correction: {DAY}: No spray needed: Oak Rise."


@pytest.mark.parametrize(("kind", "label"), [("issued", "Past bulletin"), ("hindcast", "Hindcast")])
def test_an_old_bulletin_goes_only_by_its_date_and_says_so(service, server, kind, label):
    service.readers("a", "b@example.org,,rises")
    service.issue("2024-09-19", kind=kind)

    assert "There is no bulletin for 2024-09-20" in service("send").err
    assert server.received == []
    service("send", "--date", "2024-09-19")
    assert server.counts() == {"a": 1}
    assert subjects(server, "a")[0].startswith(f"{label}: ")
    assert "not today's advice" in plain(server.to("a")[0])


def test_unattended_sending_stops_at_midnight(service, server, clock):
    service.issue()
    server.after_keeping = lambda: clock("2024-09-21T01:00:01Z")

    send(service.workspace)

    assert server.counts() == {"a": 1}


def test_a_bad_row_is_reported_and_the_others_are_served(service, server):
    service.readers("a", "b@@example.org", "c@example.org,Oak Rize")
    service.issue()

    result = service("send")

    assert result.status == 1
    assert "line 3, column 'email'" in result.err
    assert "Did you mean 'Oak Rise'?" in result.err
    assert server.counts() == {"a": 1, "c": 1}


@pytest.mark.parametrize("when", ["daily", "rises"])
def test_a_message_says_first_that_the_advice_has_turned(service, server, clock, when):
    service.readers(f"a@example.org,Oak Rise,{when}")
    for day, advice in enumerate(["spray", "no_spray_needed", "window_closed"], start=20):
        clock(f"2024-09-{day}T07:00Z")
        service.issue(f"2024-09-{day}", {"Oak Rise": advice})
        assert service("send").status == service("send").status == 0

    turned = [each.startswith("Advice changed") for each in subjects(server, "a")]
    assert turned == [False, True, False][: 3 if when == "daily" else 2]
    text = plain(server.to("a")[1])
    assert 0 < text.index("Oak Rise: was “Spray”, and is now “No spray needed”.") < text.index("==")
