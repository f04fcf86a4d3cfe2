import re
from datetime import date
from itertools import product
from types import SimpleNamespace

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from matplotlib.colors import to_rgb
from matplotlib.image import imread
from pypdf import PdfReader

from forecast import synthetic
from forecast.grid import Region
from jobs.run import run
from jobs.workspace import Workspace
from reports import typesetting
from reports.bulletin.maps import advice_map
from reports.bulletin.text import filled_days
from reports.languages.wording import Wording
from reports.palette import ADVICE
from tests.support.bulletins import content_of, text_of, undrawn
from tests.support.region import forecasts, stations, write_region

DAY = date(2024, 9, 20)


def bulletin(folder, day=DAY, **region):
    path = run(Workspace.open(write_region(folder, **region)), day)
    return path, content_of(folder, day)


def words(folder, day=DAY, **region):
    undrawn(Workspace.open(write_region(folder, **region)), day)
    return content_of(folder, day)


@pytest.mark.usefixtures("chinese_font")
@pytest.mark.filterwarnings("error:Glyph")
def test_a_chinese_bulletin_has_its_advice_on_page_one_and_its_names(tmp_path):
    districts = synthetic.districts()[:4].assign(name=["长丰县", "定远县", "凤阳县", "肥东县"])

    path, content = bulletin(tmp_path, districts=districts, region='language = "zh"')

    first = "".join(PdfReader(path).pages[0].extract_text().split())
    assert "小麦赤霉病" in first
    assert all(name in text_of(path) for name in districts["name"])
    assert "".join(content["diseases"][0]["headline"].split()) in first


def test_a_missing_font_is_named():
    assert typesetting.missing_font("Água Santa, Тверь") is None
    assert "fonts-noto-cjk" in typesetting.missing_font("定远县")


def test_changes_dry_days_and_the_short_text(tmp_path):
    ahead = forecasts("2024-09-20")
    ahead["rain_mm"] = (ahead["date"] == "2024-09-21") * 9.0 + (ahead["date"] == "2024-09-22") * (
        ahead["member"] == 0
    ) * 4
    ahead.to_csv(tmp_path / "forecasts.csv", index=False)
    more = '[[forecasts]]\npath = "forecasts.csv"'
    before = synthetic.districts()
    before.loc[before["name"] == "Oak Rise", "wheat_ha"] = 0  # so that only its advice changes
    words(tmp_path, date(2024, 9, 18), more=more, districts=before)

    path, content = bulletin(tmp_path, more=more, region='credits = ["INMET."]')

    (disease,) = content["diseases"]
    assert disease["changes"].startswith("Changed since 18 Sep:")
    assert "now “Spray” in Oak Rise" in disease["changes"]
    assert [day["text"].split("\n")[1] for day in content["spray_days"][:3]] == [
        "Dry",
        "Rain",
        "Likely dry",
    ]
    assert content["credits"] == ["INMET."]
    text = path.with_suffix(".txt").read_text(encoding="utf-8")
    assert disease["headline"] in text
    assert ": Spray, for fields that began flowering" in text
    assert "Dry days for spraying: 20 Sep, 22 Sep" in text
    assert len(text) < 1500


def test_a_window_for_several_flowering_days_gives_both_last_days(tmp_path):
    rows = words(tmp_path, date(2024, 9, 25))["diseases"][0]["districts"]

    assert {(row["since"], row["window"]) for row in rows} == {
        ("18–25 Sep", "Last day to spray: 25 Sep if it began on 18 Sep, 2 Oct if on 25 Sep")
    }


def test_page_one_has_a_map_the_districts_under_their_answers_and_the_last_days(tmp_path):
    forecasts("2024-09-20").to_csv(tmp_path / "forecasts.csv", index=False)

    path, _ = bulletin(tmp_path, more='[[forecasts]]\npath = "forecasts.csv"')

    first, *_, last = (" ".join(page.extract_text().split()) for page in PdfReader(path).pages)
    map_scale, last_days = " km", "13 Sep Today 14 Sep 21 Sep"
    for phrase in (map_scale, "13–20 Sep: all 12 districts", last_days, "Dry days for", "200 kg"):
        assert phrase in first
    assert "How far to trust it" in last
    assert not re.search("AUC|Brier|√|base rate|member|points of|×", text_of(path))


def test_page_one_gives_each_district_variety_and_date_its_archived_answer(tmp_path):
    districts = synthetic.districts()[::4]
    weather = stations().assign(rh_pct=lambda table: table["rh_pct"] * 0.93)
    settings = write_region(tmp_path, districts=districts, weather=weather, model="us-brazil")
    revision = undrawn(Workspace.open(settings), DAY)
    cases = revision.read("cases").query("fields == 'in_window'")

    printed = {}
    for entry in revision.words()["diseases"][0]["by_variety"]:
        for group in entry["groups"]:
            for line in group["lines"]:
                first, last, where = re.fullmatch(r"(\d+)–?(\d*) Sep: (.*)", line).groups()
                names = [name for name in districts["name"] if name in where or "all 3" in where]
                varieties = re.findall(r"\b(?:S|MS|MR)\b", entry["variety"])
                for case in product(names, varieties, range(int(first), int(last or first) + 1)):
                    assert (
                        printed.setdefault(case, group["advice"]["text"]) == group["advice"]["text"]
                    )

    usual = revision.read("districts")["flowering"]
    said = revision.words()["diseases"][0]["usual_flowering"]
    assert f"begins to flower {usual.min().day}–{usual.max().day} Sep" in said
    assert len(set(printed.values())) >= 3
    assert printed == {
        (case.district, case.variety, case.flowering.day): Wording()(f"advice.{case.advice}")
        for case in cases.itertuples()
    }


def test_several_diseases_say_once_how_many_days_were_filled():
    def filled(days):
        table = pd.DataFrame({"filled_days": [days, np.nan]})
        return SimpleNamespace(districts=table, advice=table)

    (said,) = Wording().all_of(filled_days([filled(1), filled(1.4), filled(0)]))

    assert said.startswith("Up to 2 days")
    assert filled_days([filled(0)]) == filled_days([]) == []


def test_labels_hide_none_of_the_dots_of_fields_too_small_to_see(tmp_path):
    """Fields in a close column, so that a name under one would lie on the next."""
    dots = shapely.buffer(shapely.points(-20, [*(-35 - 0.005 * np.arange(6)), -34.8]), 0.0001)
    names = [f"A long name {number}" for number in range(len(dots))]
    region = Region.from_districts(gpd.GeoDataFrame({"name": names}, geometry=dots, crs=4326), 250)

    def red(advice):
        (tmp_path / "map.png").write_bytes(advice_map(region, advice).png(Wording()))
        picture = imread(tmp_path / "map.png")[:, :590, :3]  # left of the legend
        return np.isclose(picture, to_rgb(ADVICE["spray"].colour), atol=0.01).all(axis=2).sum()

    named = red(pd.Series("spray", range(len(dots))))
    region.districts["name"] = ""

    assert named == red(pd.Series("spray", range(len(dots)))) > 80


def test_an_outlook_never_says_that_no_hectare_is_at_risk(tmp_path):
    dry = stations().assign(rh_pct=lambda table: table["rh_pct"] * 0.6)

    outlook, forecast = (
        words(tmp_path, day, weather=dry, resolution=4000)["diseases"][0]["districts"]
        for day in (date(2024, 9, 1), date(2024, 10, 5))
    )

    assert {row["hectares"] for row in outlook} == {"?"}
    assert {row["hectares"] for row in forecast} == {"0"}
