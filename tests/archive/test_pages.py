"""The map, the comparison and the bulletins in Chromium, against the archive."""

import io
import re
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from reports import palette
from reports.archive import Archive
from tests.support import manual
from tests.support.archive import CURRENT, DISEASES, folder_of
from tests.support.pages import (
    day,
    downloaded,
    facts,
    hectares,
    in_view,
    link,
    opened,
    percent,
    reading,
    settled,
    table,
    visit,
)


@pytest.fixture
def asked(ask):
    def rows(where):
        out = ask("query", f"FROM district_risk WHERE {where} ORDER BY ALL", "--format", "csv").out
        return pd.read_csv(io.StringIO(out)).replace("^'=", "=", regex=True)

    return rows


def choose(page, disease, date):
    page.select_option("#disease", disease)
    settled(page).select_option("#season", date[:4])
    settled(page).fill("#date", str([each for each in CURRENT if each[:4] == date[:4]].index(date)))
    return settled(page)


def painted(page):
    """Each district's fill, and its colour under any hatching."""
    looks = """all => all.map(path => {
        const painted = document.querySelector(`pattern#${path.dataset.fill} rect`) ?? path;
        return [path.dataset.district, path.dataset.fill, painted.getAttribute("fill")];
    })"""
    found = page.eval_on_selector_all("#map [data-district]", looks)
    return {name: (fill, colour) for name, fill, colour in found}


def test_sliding_shows_each_dates_advice_class_and_hectares(page, asked):
    for disease in DISEASES:
        for date, rows in asked(f"disease = '{disease}'").groupby("issue_date"):
            shown = {name: rest for name, *rest in table(choose(page, disease, date), "#districts")}
            advice = painted(page)

            assert len(shown) == len(advice) == 12
            for row in rows.itertuples():
                assert shown[row.district][2:] == [reading(row), hectares(row)]
                key = "no_crop" if pd.isna(row.advice) else row.advice
                if key == "window_closed" and disease != "fhb":  # an index has no spray window
                    key = "season_over"
                fill = palette.ADVICE[key]
                assert advice[row.district] == (f"advice-{key}", fill.colour)
                if pd.notna(row.advice_probability):
                    assert shown[row.district][1].endswith(f" {percent(row.advice_probability)}")


def test_only_a_forecast_of_low_risk_is_drawn_as_low(page, asked):
    page.check("[value=risk]")
    seen = set()
    for date, rows in asked("disease = 'fhb'").groupby("issue_date"):
        fills = painted(choose(page, "fhb", date))
        for row in rows.itertuples():
            read = row.status if pd.isna(row.risk) else row.risk
            read = "uncertain" if (row.status, read) == ("outlook", "low") else read
            kind = "outlook" if row.status == "outlook" else "risk"
            assert fills[row.district] == (f"{kind}-{read}", palette.RISK[read].colour)
            seen.add(fills[row.district][0])
    assert seen >= {"outlook-uncertain", "risk-low", "risk-high", "risk-no_data", "risk-no_crop"}


def test_a_district_advised_to_spray_shows_both_dates_and_the_fields_they_hold_for(
    browser, week_address, week, size
):
    row = (
        Archive(week)
        .query("FROM district_risk WHERE advice = 'spray' AND flowering_since < spray_from")
        .iloc[0]
    )
    view = link("map.html", date=row.issue_date, district=row.district)

    with opened(browser, week_address, view, size) as page:
        assert page.inner_text("#decision") == "Spray"
        assert (
            f"began flowering {row.flowering_since.day}–{day(row.spray_from)}"
            in page.inner_text("#meaning")
        )
        assert page.locator("#windows li").all_inner_texts() == [
            f"First flowers on {day(on)}: spray from {day(on)} to {day(on + timedelta(7))}."
            for on in (row.flowering_since, row.spray_from)
        ]
        assert row.spray_until == row.spray_from + timedelta(7)
        assert in_view(page, "#windows")


def test_a_tapped_district_comes_into_view(browser, address, size):
    with opened(browser, address, link("map.html", date="2024-09-20"), size) as page:
        for district in ("#map [data-district='Elm Ford']", "#districts a >> nth=-1"):
            (page.tap if size == "phone" else page.click)(district)

            assert in_view(settled(page), "#detail-title")
            assert in_view(page, "#decision")
            assert page.evaluate("document.activeElement.id") == "detail-title"
            page.go_back()


def test_back_forward_and_reload_restore_each_view(browser, address, size):
    def view():
        settled(page)
        return page.input_value("#district"), page.inner_text("#day"), page.inner_text("#legend")

    with opened(browser, address, "map.html", size) as page:
        views = [view()]
        for step in (
            lambda: page.select_option("#district", "Elm Ford"),
            lambda: page.select_option("#season", "2024"),
            lambda: page.click("#earlier"),
            lambda: page.check("[value=risk]"),
        ):
            step()
            views.append(view())

        assert len(set(views)) == 5
        for expected in views[-2::-1]:
            page.go_back()
            assert view() == expected
        for expected in views[1:]:
            page.go_forward()
            assert view() == expected
        page.reload()
        assert view() == views[-1]


def test_a_districts_season_is_charted_and_listed(page, asked):
    rows = asked("disease = 'fhb' AND district = 'Elm Ford' AND season = 2024")

    choose(page, "fhb", "2024-09-20").select_option("#district", "Elm Ford")

    days = table(settled(page), "#days")[::-1]
    assert [each[3:] for each in days] == [[reading(r), hectares(r)] for r in rows.itertuples()]
    assert ["Hindcast" in each[0] for each in days] == list(rows["kind"] == "hindcast")
    heights = page.eval_on_selector_all("#chart rect", "all => all.map(r => r.getBBox().height)")
    axis = page.eval_on_selector_all("#chart line", "all => all.map(l => l.getBBox().y)")
    assert np.array(heights[::2]) / np.ptp(axis) == pytest.approx(rows["probability"], abs=0.0051)
    assert facts(page)["usual"] == reading(next(rows[2:].itertuples()))

    page.click("#chart rect[data-date='2024-09-13'] >> nth=0")
    assert settled(page).inner_text("#day") == "13 Sep 2024"


def test_an_outlook_is_explained_wherever_it_appears(browser, address, archive, size):
    outlook = archive.query(
        """FROM district_cases WHERE status = 'outlook' AND fields = 'dated' AND model = 'ridge'
            AND issue_date = '2024-08-20' ORDER BY ALL"""
    ).iloc[0]
    date, field = outlook.issue_date, dict(outlook[["district", "variety", "flowering"]])
    views = {
        link(date=date, **field): ["#card"],
        link("map.html", date=date, layer="risk"): ["#everywhere", ":has(> #legend)"],
        link("map.html", date=date, district=outlook.district): ["#card", "#history"],
        link("compare.html", line=f"2024:{outlook.district}"): ["#compared"],
    }

    with opened(browser, address, size=size) as page:
        for view, places in views.items():
            visit(page, f"{address}/{view}")
            for place in places:
                assert "past seasons stand in" in page.inner_text(f"{place} > .outlook")
                assert page.is_visible(f"{place} > .outlook")
        visit(page, f"{address}/map.html")  # a day without data
        assert "outlook" not in page.inner_text("main").lower()


def test_an_index_is_never_shown_as_a_percentage(page):
    choose(page, "sheath_blight", "2024-09-20").select_option("#district", "Elm Ford")

    text = settled(page).text_content("#facts") + page.text_content("#chart")
    assert "Index" in text
    assert "%" not in text + page.text_content("#days")
    assert page.inner_text("#caption").startswith("Simulated disease")


def test_an_old_forecast_says_so_by_the_regions_clock(page):
    for moment, stale in [("2025-09-21T00:30Z", False), ("2025-09-21T01:30Z", True)]:  # UTC−1
        page.clock.set_fixed_time(moment)
        page.reload()
        assert settled(page).is_visible("#stale") == stale
        assert not page.is_visible("#past")
    page.click("#earlier")
    assert settled(page).is_visible("#past")
    page.click("#newest")
    assert settled(page).inner_text("#day") == "20 Sep 2025"


def test_a_date_that_fails_to_load_hides_the_map(browser, address):
    with opened(browser, address, "map.html", may_fail=True) as page:
        page.route("**/data/2024-10-25.js*", lambda route: route.abort())

        page.click("#earlier")

        assert settled(page).is_visible("#failed")
        assert not page.is_visible("#map")
        page.click("#earlier")
        assert settled(page).is_visible("#map")
        assert not page.is_visible("#failed")


def test_a_download_holds_the_archives_values_under_a_name_of_its_own(browser, address, archive):
    files = {}
    views = {
        link("map.html", date="2024-09-13"): "issue_date = '2024-09-13'",
        link("map.html", date="2025-09-20"): "issue_date = '2025-09-20'",
        link("map.html", date="2024-09-13", district="Elm Ford"): "district = 'Elm Ford'",
        link("map.html", date="2024-09-13", district="São João"): "district = 'São João'",
        link("compare.html", line=["2024:Elm Ford", "2024:São João"]): "district ~ 'Elm.*|São.*'",
        link("compare.html", line=["2024:Elm Ford", "2024:Oak Rise"]): "district ~ 'Elm.*|Oak.*'",
    }

    with opened(browser, address, size="phone") as page:
        for view, where in views.items():
            name, saved = downloaded(visit(page, f"{address}/{view}"))
            files[name] = saved
            where += " AND season = 2024" * where.startswith("district")
            rows = archive.query(f"FROM district_risk WHERE disease = 'fhb' AND {where}")

            saved = saved.replace("^'=", "=", regex=True).drop(columns="district_id")
            assert cells(saved) == cells(rows[saved.columns]), view

    assert len(files) == len(views)
    assert all(name.startswith("synthetic-fhb") for name in files)
    first = next(iter(files.values()))
    assert "'=Cedar 河南" in list(first["district"])
    assert {"status", "risk", "probability", "hectares_at_risk", "variety"} < set(first)
    assert [name for name in first if f"`{name}`" not in manual.page("web")] == []


def cells(rows):
    """In no order, as text. A number keeps every digit."""
    return {
        tuple("" if pd.isna(cell) else str(cell).removesuffix(".0") for cell in row)
        for row in rows.itertuples(index=False)
    }


def test_an_adviser_compares_districts_and_seasons(page, address, asked):
    lines = [("Elm Ford", 2024), ("São João", 2024), ("Elm Ford", 2023), ("Elm Ford", 2025)]
    visit(page, f"{address}/compare.html")

    for district, season in lines:
        page.select_option("#district", district)
        page.select_option("#season", str(season))
        page.click("#submit")
        settled(page)

    shown, values = {date: cells for date, *cells in table(page, "#days")}, 0
    for column, (district, season) in enumerate(lines):
        rows = asked(f"disease = 'fhb' AND district = '{district}' AND season = {season}")
        values += rows["probability"].count()
        assert sum(cells[column] != "–" for cells in shown.values()) == len(rows) > 0
        for row in rows.itertuples():
            assert reading(row) in shown[day(row.issue_date)][column]
    assert page.locator("#chart .mark").count() == values  # a day without data has no point
    assert set(downloaded(page)[1][["district", "season"]].itertuples(index=False)) == set(lines)
    page.click("#lines button >> nth=0")
    assert settled(page).locator("#lines li").count() == 3


def test_the_bulletins_are_the_current_ones(page, address, home):
    page.goto(f"{address}/bulletins.html")

    links = page.eval_on_selector_all(".bulletins a", "all => all.map(a => a.href)")

    for href, date in zip(links, reversed(CURRENT), strict=True):
        name = "bulletin.pdf" if date == "2024-09-20" else "bulletin.txt"  # the one that was drawn
        body = page.request.get(href).body().removeprefix("\ufeff".encode())
        assert body == (folder_of(home, date) / name).read_bytes()


def test_the_track_record_shows_hits_and_false_alarms_and_claims_little(
    browser, address, archive, size
):
    records = archive.query(
        """SELECT kind, lead, count(*) AS surveys,
            count(DISTINCT (lat, lon, year(flowering))) AS fields,
            count(DISTINCT year(flowering)) AS seasons, avg(epidemic::INTEGER) AS base_rate,
            count(*) FILTER (epidemic AND risk != 'low') AS hits,
            count(*) FILTER (epidemic AND risk = 'low') AS misses,
            count(*) FILTER (NOT epidemic AND risk != 'low') AS false_alarms
        FROM verification GROUP BY ALL"""
    )

    assert set(records["kind"]) == {"issued", "hindcast"}
    with opened(browser, address, "record.html", size) as page:
        for row in records.itertuples():
            card = f"[data-kind={row.kind}] [data-lead='{row.lead}']"
            page.eval_on_selector(f"{card} .outcomes", "t => t.scrollIntoView({block: 'center'})")
            for name in ("hits", "misses", "false_alarms"):
                assert page.inner_text(f"{card} [data-count={name}] b") == str(getattr(row, name))
                assert in_view(page, f"{card} [data-count={name}]")
            text = page.inner_text(card)
            assert re.search(
                rf"{row.surveys} surveys? of {row.fields} fields? in {row.seasons} season", text
            )
            assert re.search(rf"Base rate.*\s+{row.base_rate:.0%} \(\d+% to \d+%\)", text)
            assert "Too little to judge by" in text
            assert "AUC" not in text
