"""The pages in Chromium, and their agreement with the PDF, the GeoTIFF and `query`."""

import io
import re
from contextlib import contextmanager

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import rasterio.features

from reports import palette
from tests.support.archive import CURRENT, DISEASES, folder_of
from tests.support.bulletins import text_of


@contextmanager
def opened(browser, root, **options):
    """Fails on a console error, or a request that leaves ``root``."""
    page, faults = browser.new_page(**options), []
    page.set_default_timeout(120_000)
    page.on("console", lambda said: said.type in ("error", "warning") and faults.append(said.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("request", lambda asked: asked.url.startswith(root) or faults.append(asked.url))
    page.goto(f"{root}/index.html")
    yield settled(page)
    page.close()
    assert faults == []


@pytest.fixture
def page(browser, address):
    with opened(browser, address) as page:
        yield page


@pytest.fixture
def asked(ask):
    def rows(where):
        out = ask("query", f"FROM district_risk WHERE {where} ORDER BY ALL", "--format", "csv").out
        return pd.read_csv(io.StringIO(out)).replace("^'=", "=", regex=True)

    return rows


def settled(page):
    page.wait_for_selector("#forecast[aria-busy=false]", state="attached")
    return page


def choose(page, disease, day):
    page.select_option("#disease", disease)
    page.select_option("#season", day[:4])
    page.fill("#date", str([each for each in CURRENT if each[:4] == day[:4]].index(day)))
    return settled(page)


def table(page, selector):
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    return page.eval_on_selector_all(f"{selector} tbody tr", cells)


def painted(page):
    facts = "all => all.map(p => [p.dataset.district, [p.dataset.fill, p.getAttribute('fill')]])"
    return dict(page.eval_on_selector_all("#map [data-district]", facts))


def reading(row):
    """How a row of `query` should be worded."""
    if row.status in ("no_data", "too_early", "no_crop"):
        return row.status.replace("_", " ").capitalize()
    if pd.isna(row.probability):
        return f"Index {row.index:.3g}"
    return f"{'Outlook' if row.status == 'outlook' else row.risk.title()} {row.probability:.0%}"


def hectares(row):
    unknown = "" if row.status == "no_crop" else "?"
    if row.status == "outlook" and row.hectares_at_risk == 0:
        return "?"
    return unknown if pd.isna(row.hectares_at_risk) else f"{row.hectares_at_risk:,.0f}"


def test_sliding_shows_each_dates_advice_class_and_hectares(page, asked):
    for disease in DISEASES:
        for day, rows in asked(f"disease = '{disease}'").groupby("issue_date"):
            shown = {name: rest for name, *rest in table(choose(page, disease, day), "#districts")}
            advice = painted(page)

            assert len(shown) == len(advice) == 12
            for row in rows.itertuples():
                assert shown[row.district][2:] == [reading(row), hectares(row)]
                key = "no_crop" if pd.isna(row.advice) else row.advice
                fill = palette.ADVICE[key]
                paint = f"url(#advice-{key})" if fill.hatch else fill.colour
                assert advice[row.district] == [f"advice-{key}", paint]
                if pd.notna(row.advice_probability):
                    assert shown[row.district][1].endswith(f" {row.advice_probability:.0%}")


def test_only_a_forecast_of_low_risk_is_drawn_as_low(page, asked):
    page.check("[value=risk]")
    seen = set()
    for day, rows in asked("disease = 'fhb'").groupby("issue_date"):
        fills = painted(choose(page, "fhb", day))
        for row in rows.itertuples():
            name, paint = fills[row.district]
            seen.add(name)
            if row.status == "outlook":
                assert paint == f"url(#outlook-{'uncertain' if row.risk == 'low' else row.risk})"
            elif pd.isna(row.risk):
                assert paint == f"url(#risk-{row.status})"
            else:
                assert paint == palette.RISK[row.risk].colour
    assert seen >= {"outlook-uncertain", "risk-low", "risk-high", "risk-no_data", "risk-no_crop"}
    behind = page.get_attribute("#outlook-uncertain rect", "fill")
    assert behind == palette.RISK["uncertain"].colour != palette.RISK["low"].colour


def test_clicking_a_district_shows_its_season(page, asked):
    rows = asked("disease = 'fhb' AND district = 'Elm Ford' AND season = 2024")

    choose(page, "fhb", "2024-09-20").click("#map [data-district='Elm Ford']")

    days = table(settled(page), "#days")[::-1]
    assert [day[3:] for day in days] == [[reading(r), hectares(r)] for r in rows.itertuples()]
    assert ["Hindcast" in day[0] for day in days] == list(rows["kind"] == "hindcast")
    heights = page.eval_on_selector_all("#chart rect", "all => all.map(r => r.getBBox().height)")
    axis = page.eval_on_selector_all("#chart line", "all => all.map(l => l.getBBox().y)")
    assert np.array(heights[::2]) / np.ptp(axis) == pytest.approx(rows["probability"], abs=0.001)
    closes = pd.Timestamp(rows["flowering_since"][2]) + pd.Timedelta(days=7)  # for the first field
    assert f"{closes.day} {closes:%b}" in page.inner_text("[data-field=window] dd")

    page.click("#chart rect[data-date='2024-09-13'] >> nth=0")
    assert settled(page).inner_text("#day") == "13 Sep 2024"
    page.wait_for_url(re.compile("date=2024-09-13"))
    page.reload()
    assert settled(page).input_value("#district") == "Elm Ford"
    assert page.inner_text("#day") == "13 Sep 2024"


def test_an_index_is_never_shown_as_a_percentage(page):
    choose(page, "sheath_blight", "2024-09-20").select_option("#district", "Elm Ford")

    text = settled(page).text_content("#facts") + page.text_content("#chart")
    assert "Index" in text
    assert "%" not in text + page.text_content("#days")
    assert page.inner_text("#caption").startswith("Index of favourable weather")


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


def test_a_month_that_fails_to_load_hides_the_map(browser, address):
    page = browser.new_page()
    page.set_default_timeout(120_000)
    page.route("**/data/2024-10.js*", lambda route: route.abort())
    page.goto(address)

    settled(page).click("#earlier")

    assert settled(page).is_visible("#failed")
    assert not page.is_visible("#map")
    page.click("#earlier")
    assert settled(page).is_visible("#map")
    page.close()


def test_the_pages_open_from_a_disk_and_fit_a_phone(browser, copy):
    with opened(browser, (copy / "web").as_uri(), viewport={"width": 360, "height": 700}) as page:
        page.select_option("#district", "</script><i>Low")
        assert settled(page).is_visible("#facts")
        for link in ("Map", "Bulletins", "Track record"):
            page.click(f"nav >> text={link}")
            page.wait_for_load_state()
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
            assert "SYNTHETIC DATA" in page.inner_text(".synthetic")
            assert page.locator("i").count() == 0


def test_the_bulletins_are_the_current_ones(page, address, home):
    page.goto(f"{address}/bulletins.html")

    links = page.eval_on_selector_all(".bulletins a", "all => all.map(a => a.href)")

    for link, day in zip(links, reversed(CURRENT), strict=True):
        assert page.request.get(link).body() == (folder_of(home, day) / "bulletin.pdf").read_bytes()


def test_the_track_record_counts_as_query_does(page, address, archive):
    page.goto(f"{address}/record.html")

    for kind in ("issued", "hindcast"):
        expected = archive.query(
            """SELECT count(*), count_if(epidemic AND risk != 'low'),
                count_if(epidemic AND risk = 'low'), count_if(NOT epidemic AND risk != 'low')
            FROM verification WHERE kind = ? GROUP BY lead ORDER BY lead DESC""",
            [kind],
        )
        rows = table(page, f"[data-kind={kind}] .leads")
        assert rows
        assert [list(map(int, row[1:5])) for row in rows] == expected.to_numpy().tolist()


def test_pdf_geotiff_pages_and_query_agree(page, asked, archive):
    (limits,) = archive.query("SELECT moderate_from, high_from FROM models").to_numpy()
    days = asked("disease = 'fhb' AND model = 'ridge'").groupby("issue_date")

    assert len(days) == 5
    for day, rows in days:
        shown = {name: rest for name, *rest in table(choose(page, "fhb", day), "#districts")}
        require_agreement(archive.home, day, rows, shown, limits)


def unspaced(text):
    """A PDF's cells wrap wherever they must, and without a font its Chinese is boxes."""
    return re.sub(r"[\s\0\u4e00-\u9fff\ufffd]", "", text)


def require_agreement(home, day, rows, shown, limits):
    printed = text_of(home / f"bulletins/{day}/bulletin.pdf")
    printed = unspaced(printed).split("Everydistrict")[1]  # the first disease's table
    names = "|".join(re.escape(unspaced(name)) for name in rows["district"])
    lines = re.split(f"(?={names})", printed)
    with rasterio.open(home / f"bulletins/{day}/risk-fhb.tif") as raster:
        grid, transform = raster.read(1), raster.transform
        shapes = gpd.read_file(io.BytesIO((home / "districts.geojson").read_bytes()))
        shapes = shapes.to_crs(raster.crs).set_index("name")

    assert len(rows) == 12
    for row in rows.itertuples():
        assert shown[row.district][2:] == [reading(row), hectares(row)]
        line = next(line for line in lines if line.startswith(unspaced(row.district)))
        if row.status == "no_crop":  # listed under the table
            assert re.search(f"Nocrop.?{unspaced(row.district)}", printed)
        else:
            assert re.search(re.escape(unspaced(reading(row) + hectares(row))) + r"(?![\d,])", line)

        own = shapes.loc[row.district]
        cells = grid[
            rasterio.features.geometry_mask([own.geometry], grid.shape, transform, invert=True)
        ]
        if pd.isna(row.risk):
            assert np.isnan(cells).all()
            continue
        assert row.risk == ["low", "moderate", "high"][np.digitize(cells.mean(), limits)]
        found = [(cells >= limit).mean() * own.wheat_ha for limit in limits]
        assert [row.hectares_at_risk, row.hectares_high] == pytest.approx(found, nan_ok=True)
