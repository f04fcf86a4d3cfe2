"""A replayed week: the pages, the JSON, the PDF, the GeoTIFF and the archive say the same."""

import json
import re
from datetime import timedelta

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
import rasterio.features
from pypdf import PdfReader

from reports.archive import Archive
from reports.languages.facts import gain
from reports.languages.wording import Wording
from tests.support.bulletins import content_of, text_of
from tests.support.pages import (
    WEEK,
    day,
    decisions,
    hectares,
    link,
    opened,
    percent,
    reading,
    table,
    visit,
)

SAY = Wording()
MARKS = {"●": "spray", "…": "decide_later", "?": "no_advice", "○": "no_spray_needed"}

# Thousands of fields would take minutes through the form, which test_my_field.py uses.
SHOW_EACH = """fields => fields.map(field => {
    showAnswer(shown, field, answerFor(shown, field));
    const facts = [...$("facts").children].map(f => [f.dataset.fact, f.lastChild.textContent]);
    return { advice: $("decision").textContent, ...Object.fromEntries(facts) };
})"""


@pytest.fixture(scope="module")
def cases(week):
    return decisions(Archive(week))


def test_the_week_has_every_decision_and_days_without_data(cases):
    assert set(cases["advice"]) >= {"spray", "no_spray_needed", "decide_later", "prepare"}
    assert set(cases["status"]) >= {"forecast", "no_data"}
    assert [str(date) for date in cases["issue_date"].unique()] == WEEK


def expected_answer(case):
    answer = {
        "advice": SAY(f"advice.{case.advice}"),
        "chance": SAY.phrases.get(f"risk.{case.status}"),
    }
    if pd.notna(case.probability):
        answer["chance"] = reading(case) if case.status == "outlook" else percent(case.probability)
    if case.advice not in ("no_spray_needed", "window_closed"):
        answer |= {"from": day(case.flowering), "until": day(case.flowering + timedelta(7))}
    if pd.notna(case.decide_on):
        answer["decide_on"] = day(case.decide_on)
    if pd.notna(case.net_return_kg_ha) and case.advice != "wait":
        answer["gain"] = SAY.word(gain(case.net_return_kg_ha))
    return answer


def test_the_page_gives_every_field_the_archives_decision(browser, week_address, cases):
    with opened(browser, week_address) as page:
        for date, own in cases.groupby("issue_date"):
            visit(page, f"{week_address}/{link(date=date)}")
            fields = own[["district", "variety", "flowering"]].astype(str).to_json(orient="records")

            answers = json.loads(page.evaluate(f"JSON.stringify(({SHOW_EACH})({fields}))"))

            assert answers == [expected_answer(case) for case in own.itertuples()]


def test_the_json_holds_every_decision_of_the_archive(week, cases):
    for date, own in cases.groupby("issue_date"):
        content = json.loads((week / f"web/api/v1/decisions/{date}.json").read_bytes())
        rows = pd.DataFrame(content["rows"], columns=content["columns"])

        assert len(rows) == len(own)
        own = own.assign(spray_from=own["flowering"], spray_until=own["flowering"] + timedelta(7))
        for name, within in [("probability", 1e-6), ("net_return_kg_ha", 0.051)]:
            found = list(rows.pop(name).astype(float))
            assert found == pytest.approx(list(own[name].astype(float)), abs=within, nan_ok=True)
        for name in rows:
            archived = ["null" if pd.isna(cell) else str(cell) for cell in own[name]]
            assert list(rows[name].fillna("null")) == archived, name


def test_page_one_gives_every_field_in_flower_the_archives_decision(week, cases):
    cases = cases[cases["fields"] == "in_window"]
    for date, own in cases.groupby("issue_date"):
        page_one = PdfReader(week / f"bulletins/{date}/bulletin.pdf").pages[0]
        printed = " ".join(page_one.extract_text().split())
        own = own.assign(column=own["variety"].map(["S", "MS", "MR"].index))
        rows = re.findall(r"([^●…?○]+)((?:[●…?○] ?){6,})", printed)
        for district, fields in own.sort_values(["column", "flowering"]).groupby("district"):
            marks = next(marks for names, marks in rows if district in names[-200:])
            assert [MARKS[mark] for mark in marks.replace(" ", "")] == list(fields["advice"])


def test_the_pages_dry_days_are_the_bulletins(browser, week_address, week, cases):
    case = cases.query("advice == 'spray' and flowering == issue_date").iloc[0]
    field = dict(case[["district", "variety", "flowering"]])
    printed = [chip["text"].split("\n") for chip in content_of(week, case.issue_date)["spray_days"]]

    with opened(browser, week_address, link(date=case.issue_date, **field)) as page:
        assert len(printed) == 8
        assert page.locator("#rain li").all_text_contents() == list(map(" ".join, printed))
        dry = [date for date, kind, _ in printed if kind != "Rain"]
        assert re.findall(r"\d+ Sep", page.inner_text("#dry")) == dry


def test_pdf_geotiff_map_and_archive_agree_on_each_district(browser, week_address, week):
    archive = Archive(week)
    (limits,) = archive.query("SELECT moderate_from, high_from FROM models").to_numpy()

    with opened(browser, week_address, "map.html") as page:
        for date, rows in archive.query("FROM district_risk").groupby("issue_date"):
            visit(page, f"{week_address}/{link('map.html', date=date)}")
            shown = {name: rest for name, *rest in table(page, "#districts")}
            require_agreement(week, date, rows, shown, limits)


def unspaced(text):
    """A PDF's cells wrap wherever they must."""
    return "".join(text.split())


def require_agreement(home, date, rows, shown, limits):
    printed = text_of(home / f"bulletins/{date}/bulletin.pdf")
    printed = unspaced(printed).split("Everydistrict")[1]
    names = "|".join(re.escape(unspaced(name)) for name in rows["district"])
    lines = re.split(f"(?={names})", printed)
    with rasterio.open(home / f"bulletins/{date}/risk-fhb.tif") as raster:
        grid, transform = raster.read(1), raster.transform
        shapes = gpd.read_file(home / "districts.geojson")
        shapes = shapes.to_crs(raster.crs).set_index("name")

    assert len(rows) == 12
    for row in rows.itertuples():
        assert shown[row.district][2:] == [reading(row), hectares(row)]
        line = next(line for line in lines if line.startswith(unspaced(row.district)))
        if row.status == "no_crop":  # listed under the table
            assert re.search(f"Nocrop.?{unspaced(row.district)}", printed)
        else:
            assert shown[row.district][0] == SAY(f"advice.{row.advice}")
            assert unspaced(shown[row.district][0]) in line
            figures = re.sub(r"Outlook: \w+", "Outlook", reading(row)) + hectares(row)
            assert re.search(re.escape(unspaced(figures)) + r"(?![\d,])", line)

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
