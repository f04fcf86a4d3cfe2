"""The private page, from the link in a real message to the audit."""

import csv
import logging
import os
import re
import socket
import sqlite3
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import geopandas as gpd
import httpx
import numpy as np
import pytest
import rasterio
import shapely
from axe_playwright_python.sync_playwright import Axe
from rasterio.features import geometry_mask

from data_sources.storage import locked
from data_sources.storage.diary import DiaryStore
from jobs.serving.desk import Desk
from phytocast import Archive, Project
from tests.support.bulletins import undrawn
from tests.support.mail import html, plain
from tests.support.pages import ALL_TEXT, SIZES, chromium, in_view, our_english, served
from tests.support.region import forecasts, write_region

FIELDS = """id,name,lat,lon,sowing,flowering,variety,previous_crop,email
1,Mill,-35.02,-19.95,2024-07-01,,VS,maize,a@example.org
2,Secret Acre,-35.02,-19.96,,2024-09-16,VS,maize,b@example.org; adviser@example.org
"<i>3","=1+1 <img src=x onerror=alert(1)>",-35.1,-20.1,,2024-09-16,R,soy,adviser@example.org
"""


@dataclass
class Service:
    """A region whose ``serve`` is running."""

    home: Path
    phytocast: object

    def __call__(self, *arguments):
        done = self.phytocast("-c", self.home / "phytocast.toml", *arguments)
        assert done.status == 0, done.err
        return done

    def morning(self, day=None):
        return undrawn(Project.open(self.home / "phytocast.toml").workspace, day).read("fields")

    def link(self, name):
        self("links", "--out", self.home / "links.csv")
        with (self.home / "links.csv").open() as file:
            return {row["email"]: row["url"] for row in csv.DictReader(file)}[f"{name}@example.org"]

    def diary(self):
        (self.home / "archive").mkdir(exist_ok=True)
        return Archive(self.home).query("FROM diary ORDER BY entry")


def write_settings(folder, url, more="", fields=FIELDS):
    (folder / "fields.csv").write_text(fields)
    forecasts("2024-09-20", "2024-09-21").query("member < 3").to_csv(
        folder / "ahead.csv", index=False
    )
    sections = '[[forecasts]]\npath = "ahead.csv"\n[fields]\npath = "fields.csv"\n'
    more = f'{sections}[diary]\nurl = "{url}"\n{more}'
    return write_region(folder, resolution=8000, more=more, model="us-brazil")


@pytest.fixture
def service(tmp_path, server, clock, phytocast):
    with ExitStack() as stack:
        desk = Desk(Project.open(write_settings(tmp_path, "http://127.0.0.1/advice")))
        address = stack.enter_context(served(tmp_path, desk=desk))
        write_settings(tmp_path, f"{address}/advice", server.settings(recipients=None))
        yield Service(tmp_path, phytocast)


@pytest.fixture
def web():
    with httpx.Client(trust_env=False, follow_redirects=True, timeout=60) as client:
        yield client


def test_from_the_mail_to_a_spray_and_its_audit(service, server, clock):
    service.morning()
    service("send")
    (first,) = server.to("a")
    (link,) = re.findall(r'href="(.*?)"', html(first))
    assert link in plain(first)
    assert "Spray: Mill" not in first["Subject"]

    with chromium() as browser:
        page, asked = browser.new_page(**SIZES["phone"]), []
        page.set_default_timeout(60_000)
        page.on("request", lambda request: asked.append(request.url))

        def tap(name, expected="Saved."):
            page.get_by_role("button", name=name).tap()
            page.get_by_role("status").get_by_text(expected).wait_for()
            return page.inner_text("[data-advice] b")

        page.goto(link)
        assert in_view(page, "button[value=spray]")
        page.get_by_text("It was not today").first.tap()
        page.locator("[name=date]").first.fill("2024-09-16")
        assert tap("Flowering began") == "Spray"
        assert in_view(page, "[data-advice]")

        page.context.set_offline(True)
        assert tap("I sprayed", "nothing was saved") == "Spray"
        page.context.set_offline(False)
        assert tap("I sprayed") == "Sprayed"

        clock("2024-09-21T07:00Z")
        service.morning()
        service("send")
        assert server.to("a")[1]["Subject"].endswith("Sprayed: Mill.")
        assert "Gain from a spray" not in plain(server.to("a")[1]).split("Other fields")[0]
        assert server.to("b")[1]["Subject"].endswith("Spray: Secret Acre.")

        clock("2024-10-10T15:00Z")
        page.reload()
        page.get_by_text("Disease found").tap()
        page.get_by_label("How much").fill("6,3")
        tap("Save: Fusarium")
        service("verify")
        page.reload()
        said = page.inner_text("main")
        page.eval_on_selector_all("details", "all => all.forEach(each => each.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert Axe().run(page, options={"preload": False}).response["violations"] == []

        page.get_by_label("Language of this page").select_option("zh")
        page.locator("#language button").tap()
        page.wait_for_selector("html[lang=zh]")
        assert our_english(page.evaluate(ALL_TEXT), "zh") == []

    (row,) = Archive(service.home).query("FROM advice_record WHERE field = 'Mill'").itertuples()
    assert (row.advice, row.sprayed, row.epidemic) == ("spray", True, True)
    assert row.net_return_kg_ha == pytest.approx(0.55 * 46 * 6.3 / 0.45 - 200)
    assert "Following the advice: +154 kg/ha" in said
    assert "Secret" not in said
    assert all(url.startswith(link) for url in asked)
    replayed = service.morning(date(2024, 9, 20)).set_index("field").loc["Mill"]
    assert (replayed["flowering_basis"], replayed["advice"]) == ("thermal_time", "prepare")


def test_a_link_opens_its_readers_fields_and_no_others(service, web):
    mine, theirs = service.link("a"), service.link("b")
    web.post(theirs, data={"field": "2", "event": "spray"})

    page = web.get(mine, params={"field": "2"})
    posts = [
        {"field": "2", "event": "flowering"},
        {"field": "1", "withdraw": "1"},
        {"event": "spray"},
    ]

    assert ("Mill" in page.text, "Secret Acre" in page.text, "@example" in page.text) == (
        True,
        False,
        False,
    )
    assert [web.post(mine, data=data).status_code for data in posts] == [404] * 3
    assert service.diary()[["field_id", "event"]].to_numpy().tolist() == [["2", "spray"]]
    assert service.diary()["withdrawn_at"].isna().all()
    assert (page.headers["Referrer-Policy"], page.headers["Cache-Control"]) == (
        "no-referrer",
        "no-store",
    )
    assert "Sprayed on 20 Sep" in web.get(service.link("adviser")).text


def test_a_wrong_or_revoked_link_opens_nothing_and_no_link_is_kept_elsewhere(
    service, web, caplog, monkeypatch
):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.WARNING, "mail.log")  # the test's own server and client
    caplog.set_level(logging.WARNING, "httpx")
    caplog.set_level(logging.WARNING, "httpcore")
    old = service.link("a")
    web.post(old, data={"field": "1", "event": "spray"})
    service.morning()
    service("links", "--revoke", "A@example.org")
    new = service.link("a")
    for command in ("send", "verify", "pages"):
        service(command)

    for wrong in (old, new[:-1], new.upper(), f"{new}/", new.rpartition("/")[0], f"{new[:-32]}%25"):
        assert web.get(wrong).status_code == 404
        assert web.post(wrong, data={"field": "1", "event": "flowering"}).status_code in (404, 405)
    assert web.get(new).status_code == 200
    monkeypatch.setattr(Desk, "page", lambda *_: 1 / 0)
    assert web.get(new).status_code == 503
    assert "ZeroDivisionError" in caplog.text
    files = [path for path in service.home.rglob("*") if path.is_file()]
    holding = {path.name for path in files if new[-32:].encode() in path.read_bytes()}
    assert holding == {"diary.sqlite", "links.csv"}
    assert old[-32:] not in caplog.text
    assert new[-32:] not in caplog.text
    assert len(service.diary()) == 1
    if os.name == "posix":
        assert {path.stat().st_mode & 0o077 for path in files if path.name in holding} == {0}


def test_a_get_changes_nothing(service, web):
    link = service.link("a")
    before = DiaryStore(service.home).path.read_bytes()

    for query in (
        {},
        {"field": "1", "event": "spray"},
        {"mail": "stop"},
        {"page": "x"},
        {"page": 99},
    ):
        assert (
            web.get(link, params=query).status_code
            == web.head(link, params=query).status_code
            == 200
        )

    assert DiaryStore(service.home).path.read_bytes() == before


def test_a_double_tap_makes_one_entry_even_while_a_run_holds_the_home(service, web):
    link = service.link("b")

    with locked(service.home), ThreadPoolExecutor(6) as pool:
        replies = list(
            pool.map(lambda _: web.post(link, data={"field": "2", "event": "spray"}), range(6))
        )

    assert all('data-advice="sprayed"><' in reply.text for reply in replies)
    assert len(service.diary()) == 1


def test_an_entry_is_withdrawn_but_never_erased(service, web, clock):
    link = service.link("b")
    web.post(link, data={"field": "2", "event": "spray"})
    clock("2024-09-21T07:00Z")
    service.morning()

    undone = web.post(link, data={"field": "2", "withdraw": "1"})

    assert 'data-advice="spray"><' in undone.text
    (entry,) = service.diary().itertuples()
    assert (entry.made_by, entry.known_at.day, entry.withdrawn_at.day) == ("reader 2", 20, 21)
    assert 'data-advice="sprayed"><' in web.post(link, data={"field": "2", "event": "spray"}).text
    service("withdraw", 2)
    assert 'data-advice="spray"><' in web.get(link).text
    clock("2024-09-22T07:00Z")
    assert "sprayed" in set(service.morning(date(2024, 9, 21))["advice"])  # as it then stood
    with (
        closing(sqlite3.connect(DiaryStore(service.home).path)) as database,
        pytest.raises(sqlite3.IntegrityError),
    ):
        database.execute("DELETE FROM entries")


def test_advice_that_a_stray_tap_brought_about_is_not_audited(service, web):
    link = service.link("a")
    service.morning()
    web.post(link, data={"field": "1", "event": "flowering", "date": "2024-09-16"})
    web.post(link, data={"field": "1", "withdraw": "1"})

    service("verify")

    record = Archive(service.home).query("FROM advice_record WHERE field = 'Mill'")
    assert list(record["advice"]) == ["prepare"]


def test_bad_entries_are_refused_with_the_cause_and_nothing_is_saved(service, web):
    link, rating = service.link("a"), {"event": "rating", "disease": "fhb"}
    texts = [
        "<script>alert(1)</script>",
        "=1+1",
        "'; DROP TABLE entries; --",
        "{{ 7 * 7 }}",
        "\0",
        "nan",
    ]
    forms = [
        *(
            {"event": event, "value": text}
            for event in ("variety", "previous_crop", "yield")
            for text in texts
        ),
        *(
            {**rating, name: text}
            for name in ("event", "disease", "value", "date")
            for text in texts[:2]
        ),
        *({**rating, "value": value} for value in ("101", "-1", "1e2")),
        *({"event": "spray", "date": day} for day in ("2024-09-21", "2022-09-20", "0001-01-01")),
        {"event": "flowering", "date": "2024-06-20"},
        {"event": "yield", "value": "3.5"},
    ]

    replies = [web.post(link, data={"field": "1", **form}) for form in forms]

    assert {reply.status_code for reply in replies} == {400}
    assert all(
        "Nothing was saved" in reply.text and "alert(1)" not in reply.text for reply in replies
    )
    assert service.diary().empty


def test_markup_and_formulas_stay_text(service, web, server):
    link = service.link("adviser")
    page = web.post(link, data={"field": "<i>3", "event": "spray"})
    service.morning()
    service("send")

    assert "=1+1 &lt;img src=x" in page.text
    assert "<img src=x" not in page.text + html(server.to("adviser")[0])
    assert "<i>3" not in page.text
    assert ",'=1+1 <img" in service("query", "FROM diary", "--format", "csv").out


def test_posts_past_the_limits_of_size_and_rate_are_refused(service, web):
    link, spray = service.link("a"), {"field": "1", "event": "spray"}

    assert web.post(link, data=spray | {"value": "x" * 5000}).status_code == 413
    assert {web.post(link, data={}).status_code for _ in range(60)} == {404}
    assert web.post(link, data=spray).status_code == 429
    assert web.post(service.link("b"), data=spray | {"field": "2"}).status_code == 200
    assert list(service.diary()["field_id"]) == ["2"]


def test_a_reader_stops_their_mail_and_starts_it_again(service, web, server):
    service.morning()

    assert "Start my mail again" in web.post(service.link("a"), data={"mail": "stop"}).text
    service("send")
    assert server.counts() == {"b": 1, "adviser": 1}
    web.post(service.link("a"), data={"mail": "start"})
    service("send")
    assert server.counts() == {"a": 1, "b": 1, "adviser": 1}


def test_a_readers_own_choice_of_language_outranks_the_table_for_page_and_mail(
    service, web, server
):
    (service.home / "recipients.csv").write_text("email,language\na@example.org,es")
    write_settings(service.home, service.link("a").split("/my/")[0], server.settings())
    link = service.link("a")

    assert '<html lang="es"' in web.get(link).text
    assert "No se guardó nada" in web.post(link, data={"language": "xx"}).text
    assert '<html lang="pt"' in web.post(link, data={"language": "pt"}).text
    assert '<html lang="en"' in web.get(service.link("b")).text
    service.morning()
    service("send")
    assert '<html lang="pt"' in html(server.to("a")[0])


def test_a_field_with_last_seasons_dates_adds_no_advice_to_the_next_audit(service, web, clock):
    clock("2025-03-01T12:00Z")

    web.post(service.link("b"), data={"field": "2", "event": "yield", "value": "4000"})

    assert len(service.diary()) == 1
    assert DiaryStore(service.home).answers().empty


def test_only_a_trusted_readers_entries_move_anyone_elses_advice(service, web, server, clock):
    link, settings = service.link("a"), service.home / "phytocast.toml"
    clock("2024-09-21T07:00Z")
    before = Project.open(settings).forecast()
    web.post(link, data={"field": "1", "event": "flowering", "date": "2024-09-08"})
    web.post(link, data={"field": "1", "event": "rating", "disease": "fhb"})

    after = Project.open(settings).forecast()
    settings.write_text(
        settings.read_text().replace("[diary]", '[diary]\ntrusted = ["a@example.org"]')
    )
    trusted = Project.open(settings).forecast()

    assert after.districts.equals(before.districts)
    assert list(after.fields["found_on"].dropna()) == [date(2024, 9, 21)]
    assert "scouts" in set(trusted.districts["flowering_basis"])
    assert trusted.districts["recent_finds"].sum() == 1
    assert (
        "a@example"
        not in service.morning().to_csv() + Archive(service.home).query("FROM runs").to_csv()
    )


def test_a_damaged_diary_stops_no_mail_and_takes_no_entry(service, web, server, phytocast):
    link = service.link("a")
    DiaryStore(service.home).path.write_bytes(b"damaged" * 1000)

    reply, fields = web.post(link, data={"field": "1", "event": "spray"}), service.morning()
    sent = phytocast("-c", service.home / "phytocast.toml", "send")

    assert (reply.status_code, "Nothing was saved" in reply.text) == (503, True)
    assert fields["note"].str.contains("diary").all()
    assert server.counts() == {"a": 1, "b": 1, "adviser": 1}
    assert "diary.sqlite is damaged" in sent.err


def test_every_confirmed_entry_survives_a_kill(tmp_path, phytocast, web):
    """Eight readers write at once, on the real clock, until the server is killed under them."""
    rows = "".join(f"{n},F{n},-35,-20.0{n},r{n}@example.org\n" for n in range(8))
    with socket.create_server(("127.0.0.1", 0)) as free:
        url = f"http://127.0.0.1:{free.getsockname()[1]}"
    settings = write_settings(tmp_path, url, fields="id,name,lat,lon,email\n" + rows)
    service, confirmed, enough = Service(tmp_path, phytocast), [], threading.Event()
    links = [service.link(f"r{n}") for n in range(8)]

    def write(reader):
        with suppress(httpx.TransportError):
            for back in range(2, 60):
                day = date.today() - timedelta(days=back)
                form = {"field": reader, "event": "spray", "date": str(day)}
                if web.post(links[reader], data=form, follow_redirects=False).status_code == 303:
                    confirmed.append((str(reader), day))
                if len(confirmed) >= 30:
                    enough.set()

    command = [sys.executable, "-m", "phytocast", "-c", settings, "serve"]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process,
        ThreadPoolExecutor(8) as pool,
    ):
        try:
            assert process.stdout.readline().strip() == f"{url}/"
            writers = [pool.submit(write, reader) for reader in range(8)]
            assert enough.wait(300)
        finally:
            process.kill()
    assert [writer.result() for writer in writers] == [None] * 8

    kept = list(service.diary()[["field_id", "date"]].itertuples(index=False, name=None))
    assert set(confirmed) <= set(kept)
    assert len(kept) == len(set(kept)) <= len(confirmed) + 8


def write_scenes(folder, outlines, thin):
    """Three views of wheat with an NDVI of 0.8, in the last of which one outline has 0.4."""
    (folder / "scenes").mkdir()
    west, south, east, north = outlines.total_bounds + np.array([-400, -400, 400, 400])
    shape = round((north - south) / 20), round((east - west) / 20)
    transform = rasterio.transform.from_origin(west, north, 20, 20)
    profile = {"driver": "GTiff", "count": 1, "dtype": "float32", "crs": outlines.crs}
    for day in ("2024-08-20", "2024-09-01", "2024-09-12"):
        ndvi = np.full(shape, 0.8, "float32")
        if day == "2024-09-12":
            ndvi[~geometry_mask([outlines.geometry[thin]], shape, transform)] = 0.4
        with rasterio.open(
            folder / "scenes" / f"{day}.tif",
            "w",
            height=shape[0],
            width=shape[1],
            transform=transform,
            **profile,
        ) as raster:
            raster.write(ndvi, 1)
            raster.set_band_description(1, "ndvi")


def test_a_thin_canopy_reaches_its_grower_with_no_neighbour_named(service, server, web):
    west = 595_000 + 500 * np.arange(7)
    outlines = gpd.GeoDataFrame(
        {
            "name": [f"Plot {letter}" for letter in "abcdefg"],
            "email": [f"{letter}@example.org" for letter in "abcdefg"],
        },
        geometry=shapely.box(west, 6_124_000, west + 300, 6_124_300),
        crs=32727,
    )
    outlines.to_file(service.home / "fields.gpkg")
    write_scenes(service.home, outlines, thin=0)
    settings = service.home / "phytocast.toml"
    text = settings.read_text().replace("fields.csv", "fields.gpkg")
    settings.write_text(f'{text}\n[[imagery]]\nsource = "files"\npath = "scenes"\n')

    service.morning()
    service("send")

    views = Archive(service.home).query("FROM field_canopy WHERE field = 'Plot a' ORDER BY date")
    assert list(views["ndvi"]) == pytest.approx([0.8, 0.8, 0.4], abs=0.001)
    assert list(views["nearby_median"]) == [0.8] * 3
    assert list(views["verdict"]) == ["neither", "neither", "thin"]
    news = "On 12 Sep, a satellite saw a much thinner canopy here"
    pages = [web.get(service.link(name)).text for name in "ab"]
    assert [news in plain(server.to(name)[0]) for name in "ab"] == [True, False]
    assert [(news in page, page.count("<circle")) for page in pages] == [(True, 3), (False, 3)]
    assert "Plot b" not in pages[0]


def test_a_detected_rating_reaches_its_fields_advice(service):
    """As ``--ratings`` writes it. A 0 is no find."""
    (service.home / "detected.csv").write_text(
        "field,date,event,value,disease,source,value_low,value_high,uncorrected,judged,not_judged\n"
        "Mill,2024-09-18,rating,35.0,fhb,detected,12.1,60.3,48.0,100,0\n"
        "Secret Acre,2024-09-18,rating,0.0,fhb,detected,0.0,31.0,22.0,100,0\n"
    )
    settings = service.home / "phytocast.toml"
    settings.write_text(settings.read_text().replace("[diary]", '[diary]\npath = "detected.csv"'))

    rows = service.morning().set_index("field")

    assert rows["found_on"].dropna().to_dict() == {"Mill": date(2024, 9, 18)}
    assert rows["note"].isna().all()
    assert set(service.diary()["source"]) == {"detected"}
