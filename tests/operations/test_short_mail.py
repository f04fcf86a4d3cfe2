"""A grower with four fields reads what to do in a few words, whatever the season or language."""

import re
from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest

from jobs.workspace import Workspace
from reports.languages.wording import Wording
from reports.mail.letter import Letter, Sender, compose
from reports.mail.news import ArchivedBulletin, Interests
from tests.support.bulletins import undrawn
from tests.support.crops import CROPS, steady_hours, write_crops
from tests.support.mail import html, plain

TODAY = date(2025, 7, 10)
WHEAT = '[[crop]]\nkind = "spring_wheat"\nsowing = "04-20"\nflowering = "07-05"\n'
FIELDS = """name,lat,lon,crop,flowering,variety,previous_crop
Home field,43.0,-89.0,wheat,2025-07-04,S,maize
Long acre,43.01,-89.01,wheat,2025-07-05,MR,soybean
Mill meadow,43.02,-89.0,wheat,,MS,
Far side,42.99,-88.99,{crop},{flowering},,
"""
DISEASES = {
    "one": (["fhb"], "wheat", "2025-07-09"),
    "five": (["fhb", "septoria", "tar_spot", "gray_leaf_spot", "late_blight"], "maize", ""),
}


@pytest.fixture(scope="module", params=["dry one", "dry five", "wet one", "wet five"])
def morning(request, tmp_path_factory):
    """The season, and its bulletin."""
    season, count = request.param.split()
    folder, (diseases, crop, flowering) = tmp_path_factory.mktemp("short"), DISEASES[count]
    hours = steady_hours("2025-04-01", "2025-07-24")
    stamp, wet = hours["time"].dt, season == "wet"
    hours["rh_pct"] += (22 if wet else -8) + 14 * (stamp.hour < 9) + 3 * np.sin(stamp.day)
    hours["tmean_c"] += 2 + np.cos(stamp.day)
    hours["rain_mm"] = (
        (3.0 + stamp.day % 5) * (stamp.hour == 3) * (stamp.day % (2 if wet else 15) == 0)
    )
    ahead, hours = hours[hours["time"] >= "2025-07-10"], hours[hours["time"] < "2025-07-10 06:00"]
    members = [
        ahead.assign(member=n, rh_pct=ahead["rh_pct"] - n, issue_date=TODAY) for n in range(5)
    ]
    pd.concat(members).drop(columns="station").to_csv(folder / "forecasts.csv", index=False)
    (folder / "fields.csv").write_text(FIELDS.format(crop=crop, flowering=flowering))
    more = '[fields]\npath = "fields.csv"\n[[forecasts]]\npath = "forecasts.csv"\n'
    more += "".join(f"[disease.{key}]\n" for key in diseases)
    settings = write_crops(folder, hours, WHEAT + CROPS * (count == "five"), more)
    revision = undrawn(Workspace.open(settings), now=datetime(2025, 7, 10, 6))
    revision.bulletin.with_suffix(".pdf").write_bytes(b"%PDF")  # its drawing is not at stake
    return season, ArchivedBulletin(revision)


def message(bulletin, language="en"):
    interests = Interests(fields=frozenset(bulletin.fields["field_id"]))
    link = "https://example.org/my/secret"
    letter = Letter(bulletin, "a@example.org", interests, "daily", Wording(language), link=link)
    return compose(letter, Sender("Service", "b@example.org"), TODAY)


@pytest.mark.parametrize("language", ["en", "pt", "es"])
def test_the_opening_is_under_120_words_and_the_whole_under_300(morning, language):
    mail = message(morning[1], language)

    text = plain(mail)
    opening = re.search(r"\n\n(.*\n(?:\* .*\n)+)", text)[1]
    shown = re.sub(r"<title>.*</title>|<[^>]*>", " ", html(mail))
    assert opening.startswith(Wording(language)("page.overview"))
    assert opening.count("\n* ") == 4
    assert len(opening.split()) < 120
    assert len(text.split()) < 300
    assert len(shown.split()) < 300


def test_each_line_has_the_answer_its_last_day_and_its_reason(morning):
    season, bulletin = morning
    blight = bulletin.fields.query("disease == 'fhb'").set_index("field")

    lines = dict(re.findall(r"^\* (.*?): (.*)", plain(message(bulletin)), re.MULTILINE))

    if season == "wet":
        chance = blight.loc["Home field", "probability"]
        assert re.match("Spray .*11 Jul", lines["Home field"])  # the seventh day from 4 July
        assert f"{chance:.0%} chance of an epidemic" in lines["Home field"]
    else:
        assert "No spray needed" in lines["Long acre"]
        assert "A spray may still pay against others" in plain(message(bulletin))
