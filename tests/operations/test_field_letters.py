"""Growers and advisers are mailed their own fields, and nobody else's."""

import io

import pandas as pd
import pytest

from jobs.workspace import Workspace
from tests.support.bulletins import undrawn
from tests.support.mail import html, plain
from tests.support.region import write_region

FIELDS = """name,lat,lon,flowering,variety,email
North,-35.02,-20.1,2024-09-18,S,a@example.org; adviser@example.org
North,-34.95,-19.95,2024-10-05,MR,b@example.org; adviser@example.org
<i>=Pond</i>,-35.05,-20.0,2024-09-02,S,adviser@example.org
Mill,-35.0,-20.05,2024-09-14,S,adviser@example.org
Kiln,-34.97,-20.02,2024-09-24,S,adviser@example.org
Unknown,-34.98,-20.03,,Sossego,b@example.org
"""


@pytest.fixture
def morning(phytocast, tmp_path, server, clock):
    """Run with one register, and send with that or another."""

    def work(fields=FIELDS, when_sent=None, **mail):
        (tmp_path / "fields.csv").write_text(fields)
        more = '[fields]\npath = "fields.csv"\n' + server.settings(**{"recipients": None} | mail)
        settings = write_region(tmp_path, resolution=8000, more=more)
        undrawn(Workspace.open(settings))
        (tmp_path / "fields.csv").write_text(when_sent or fields)
        return phytocast("-c", settings, "send")

    return work


def whole(message):
    return message["Subject"] + plain(message) + html(message)


def test_a_grower_reads_their_own_fields_first_and_nobody_elses(morning, server, tmp_path):
    (tmp_path / "recipients.csv").write_text("email\noffice@example.org\nB@example.org")

    morning(recipients="recipients.csv")

    assert server.counts() == {"office": 1, "a": 1, "b": 1, "adviser": 1}
    (a,), (b,), (office,) = map(server.to, ["a", "b", "office"])
    assert a["Subject"].endswith("Spray: North.")
    assert "* North: Spray by 25 Sep." in plain(a)
    assert "Across the region" not in plain(a)
    assert plain(b).index("* North: Wait.") < plain(b).index(
        "Across the region: Head blight: Spray"
    )
    assert b["Subject"].endswith("No advice: Unknown. Wait: North.")
    assert "needs correcting" in plain(b)
    for other in ("Pond", "Mill", "Kiln", "adviser@", "Sossego"):
        assert other not in whole(a) + whole(b) + whole(office)
    assert "North" not in whole(office)
    assert "Unknown" not in whole(a)


def test_an_adviser_gets_a_map_and_a_table_most_urgent_first(morning, server):
    morning()

    (message,) = server.to("adviser")
    parts = {part.get_content_type(): part for part in message.walk()}
    table = pd.read_csv(io.BytesIO(parts["text/csv"].get_payload(decode=True)))
    assert list(table["field"]) == ["Mill", "North", "Kiln", "North (2)", "<i>=Pond</i>"]
    assert parts["image/png"].get_content().startswith(b"\x89PNG")
    assert "<i>" not in html(message)
    assert len(message.as_bytes()) < 200_000


def test_a_row_removed_since_the_run_hands_its_field_to_no_namesake(morning, server):
    header, _, *rest = FIELDS.splitlines()

    morning(when_sent="\n".join([header, *rest]))

    assert server.counts() == {"b": 1, "adviser": 1}
    assert server.to("b")[0]["Subject"].endswith("No advice: Unknown. Wait: North.")
    assert "Spray: North" not in whole(server.to("adviser")[0])


def test_sorting_the_register_after_the_run_changes_nobodys_message(morning, server):
    twins = """Twin,-35.0,-20.0,2024-09-15,VS,c@example.org
Twin,-35.0,-20.0,2024-09-05,R,d@example.org
"""
    header, *rows = (FIELDS + twins).splitlines()

    done = morning(FIELDS + twins, "\n".join([header, *rows[::-1]]))

    assert done.status == 0
    assert [server.to(name)[0]["Subject"].split(": ", 2)[2] for name in "abcd"] == [
        "Spray: North.",
        "No advice: Unknown. Wait: North.",
        "Spray: Twin.",
        "Too late to spray: Twin.",
    ]
    morning("\n".join([header, *rows[::-1]]))
    assert set(server.counts().values()) == {1}


def test_a_field_added_since_the_run_is_named_to_the_operator(morning):
    done = morning(when_sent=FIELDS + "New,-35.1,-20.1,,S,c@example.org")

    assert "No mail for 'New': added or moved since today's run" in done.err


def test_a_changed_field_is_corrected_only_for_its_owners(morning, server):
    morning()

    morning(FIELDS.replace("2024-09-18", "2024-09-10"))

    assert server.counts() == {"a": 2, "b": 1, "adviser": 2}
    assert "Correction" in server.to("a")[1]["Subject"]


def test_a_bad_address_is_reported_and_costs_nobody_else(morning, server):
    done = morning(FIELDS.replace("a@example.org;", "a@@example.org;"))

    assert "No mail for 'North': Its email 'a@@example.org'" in done.err
    assert server.counts() == {"b": 1, "adviser": 1}
