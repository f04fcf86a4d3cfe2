"""The JSON for other programs."""

import json

import geopandas as gpd
import pandas as pd
import pytest
from jsonschema import Draft202012Validator

from reports.archive import Archive
from reports.web.api import district_id
from tests.support.archive import CURRENT
from tests.support.manual import blocks, page


def read(home, name):
    def refuse(constant):
        raise ValueError(f"{constant} is not JSON")

    return json.loads((home / "web/api/v1" / name).read_bytes(), parse_constant=refuse)


@pytest.fixture
def rows(ask):
    return json.loads(ask("query", "FROM district_risk", "--format", "json").out)


def ordered(rows):
    return sorted(rows, key=lambda row: (row["issue_date"], row["disease"], row.get("district")))


def test_each_date_holds_its_rows_of_district_risk_and_latest_the_newest(home, rows):
    listed = read(home, "index.json")["dates"]

    assert [each["issue_date"] for each in listed] == list(CURRENT)
    found = [row for day in CURRENT for row in read(home, f"dates/{day}.json")["districts"]]
    assert ordered(found) == ordered(rows)
    assert read(home, "latest.json") == read(home, f"dates/{max(CURRENT)}.json")
    assert (home / "web/api/v1" / read(home, "latest.json")["bulletin"]).is_file()


def test_what_is_missing_is_null(home):
    missing = [row for row in read(home, "latest.json")["districts"] if row["status"] == "no_data"]

    assert missing
    for row in missing:
        assert [row[name] for name in ("probability", "risk", "hectares_at_risk")] == [None] * 3


def test_each_districts_seasons_hold_its_days(home, rows):
    found = []
    for district in read(home, "index.json")["districts"]:
        for season in district["seasons"]:
            content = read(home, f"districts/{district['district_id']}/{season}.json")
            about = {"district": content["district"], "season": content["season"]}
            found += [about | day for day in content["days"]]

    assert ordered(found) == [{name: row[name] for name in found[0]} for row in ordered(rows)]


def test_the_districts_are_geojson_in_degrees(week):
    given = gpd.read_file(week / "districts.geojson").set_index("name")
    shapes = gpd.read_file(week / "web/api/v1/districts.geojson").set_index("district")

    ids = {row["district"]: row["district_id"] for row in read(week, "index.json")["districts"]}
    assert shapes["district_id"].to_dict() == ids
    assert shapes.bounds.to_numpy() == pytest.approx(given.bounds.loc[shapes.index], abs=1e-5)


def test_any_name_has_an_id_of_its_own_that_is_safe_in_a_path():
    names = ["São João", "Sao Joao", "SAO JOAO", "../..", "河南", "河北", "CON", "x" * 300]

    ids = [district_id(name) for name in names]

    assert len(set(ids)) == len(names)
    assert pd.Series(ids).str.fullmatch(r"[a-z0-9][a-z0-9-]{7,48}").all()
    assert ids[0].startswith("sao-joao-")


def test_every_kind_of_file_fits_the_schema_and_a_wrong_one_does_not(home):
    Draft202012Validator.check_schema(schema := read(home, "schema.json"))
    validator = Draft202012Validator(schema, format_checker=Draft202012Validator.FORMAT_CHECKER)
    names = ["index.json", "latest.json", "dates/2024-09-20.json", "decisions/2024-09-20.json"]

    for name in [*names, f"districts/{district_id('Elm Ford')}/2024.json"]:
        validator.validate(read(home, name))
    for column, wrong in [("probability", 35), ("advice", "maybe"), ("spray_until", "27 Sep")]:
        latest = read(home, "latest.json")
        latest["districts"][0][column] = wrong
        assert not validator.is_valid(latest)


def test_no_file_holds_a_registered_field_or_its_address(week):
    public = [path for path in (week / "web").rglob("*.*") if path.suffix != ".pdf"]
    text = "".join(path.read_text("utf-8") for path in public if path.is_file())

    assert set(Archive(week).query("FROM field_risk")["field"]) == {"Secret Acre"}
    for private in ("Secret", "34.951234", "20.051234", "example.org", "fields.csv"):
        assert private not in text


def test_the_manuals_example_runs(week, monkeypatch):
    monkeypatch.chdir(week)
    ((_, code),) = blocks(page("web"), "python")

    exec(code, names := {})

    assert len(names["districts"]) == 12
    assert set(names["mine"]["variety"]) == {"MS"}
