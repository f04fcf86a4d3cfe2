"""The register of fields, and the answer for any list of them."""

import io
import json
import re
from datetime import date

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from pyproj import Transformer

from forecast import synthetic
from jobs.fields import draw_fields
from phytocast import Archive, InputError, Project
from reports.bulletin import field_map
from reports.languages.wording import Wording
from tests.support.bulletins import content_of, undrawn
from tests.support.manual import blocks, page, shown
from tests.support.region import stations, write_region

DAY = date(2024, 9, 20)
REGISTER = '[fields]\npath = "fields.csv"\n'
FIELDS = """name,lat,lon,sowing,flowering,variety,previous_crop
Late,-35.02,-20.1,2024-07-25,,S,maize
Seen,-34.95,-19.95,,2024-09-18,MR,soy
Over,-35.05,-20.0,2024-05-20,,VS,
Closing,-35.0,-20.05,,2024-09-13,S,None
Plain,-34.97,-20.02,,,,
"""


def table(text=FIELDS):
    return pd.read_csv(io.StringIO(text), keep_default_na=False)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fields")
    (folder / "fields.csv").write_text(FIELDS)
    project = Project.open(write_region(folder, more=REGISTER + 'varieties = { Toruk = "MS" }'))
    project.run(DAY)
    return project


@pytest.fixture(scope="module")
def rows(project):
    return Archive(project.home).query("FROM field_risk")


def test_a_run_archives_each_fields_decision_most_urgent_first(rows):
    assert rows[["field", "advice"]].to_numpy().tolist() == [
        ["Closing", "spray"],
        ["Seen", "spray"],
        ["Plain", "prepare"],
        ["Late", "wait"],
        ["Over", "window_closed"],
    ]
    seen = rows.set_index("field").loc["Seen"]
    assert (seen["flowering_basis"], seen["spray_until"]) == ("seen", date(2024, 9, 25))
    assert seen["net_return_kg_ha"] == pytest.approx(
        25.3 * (4.3 + 24.5 * seen["probability"]) - 200
    )
    assert rows["harvest_rank"].dropna().to_dict() == {4: 1}


def test_the_command_gives_the_same_rows_and_a_map_and_archives_nothing(
    phytocast, project, rows, tmp_path
):
    out, picture = tmp_path / "out.csv", tmp_path / "map.png"
    words = ["fields", project.home / "fields.csv", "--date", DAY, "--out", out, "--map", picture]

    done = phytocast("-c", project.home / "phytocast.toml", "--home", tmp_path / "home", *words)

    assert done.status == 0, done.err
    expected = pd.read_csv(io.StringIO(rows.assign(revision=None).to_csv(index=False)))
    pd.testing.assert_frame_equal(pd.read_csv(out), expected)
    assert picture.read_bytes().startswith(b"\x89PNG")
    assert not (tmp_path / "home").exists()


def test_the_map_shows_each_field_once_with_its_most_urgent_advice(project, tmp_path, monkeypatch):
    rows = table("""disease,field,lat,lon,advice
fhb,Both,-35.0,-20.1,spray
fhb,Rusty,-35.0,-20.0,no_spray_needed
yellow_rust,Rusty,-35.0,-20.0,scout
yellow_rust,Both,-35.0,-20.1,watch
tar_spot,Maize,-35.0,-19.9,watch
""").assign(district="Elm Ford")
    figures = []
    monkeypatch.setattr(field_map, "save_figure", lambda figure, *_, **__: figures.append(figure))

    draw_fields(project.workspace, rows, tmp_path / "map.png")

    (axes,) = figures[0].axes
    numbers = {text.get_position(): text.get_text() for text in axes.texts}
    drawn = [
        (dots.get_label(), numbers[x, y])
        for dots in axes.collections
        for x, y in dots.get_offsets()
    ]
    say = Wording("en")
    assert drawn == [
        (say("advice.spray"), "1"),
        (say("advice.scout"), "3"),
        (say("advice.watch"), "5"),
    ]


def test_no_field_is_in_the_bulletin_or_the_pages(phytocast, project):
    phytocast("--home", project.home, "pages")

    public = [*(project.home / "web").rglob("*.*"), *(project.home / "bulletins").rglob("*.txt")]
    texts = [path.read_bytes() for path in public] + [
        json.dumps(content_of(project.home, DAY)).encode()
    ]
    assert len(texts) > 8
    assert [text for text in texts if re.search(rb"Closing|-20\.05\b", text)] == []


def test_a_field_at_a_cells_centre_with_the_usual_sowing_and_variety_is_that_cell(project):
    """The field takes the exact path, and the cell a shortcut."""
    grid = project.forecast(DAY).grid().compute()
    cells = grid.to_dataframe().dropna(subset="probability").iloc[::37].reset_index()
    lat, lon = Transformer.from_crs(grid.crs.attrs["crs_wkt"], 4326).transform(
        cells["x"], cells["y"]
    )
    fields = pd.DataFrame({"name": cells.index, "lat": lat, "lon": lon})

    for given in (fields, fields.assign(sowing="2024-06-20", variety="MS")):
        found = project.forecast_fields(given, DAY).astype({"field": int}).sort_values("field")

        assert found["probability"].to_numpy() == pytest.approx(cells["probability"], abs=0.001)
        assert [(day - DAY).days for day in found["flowering"]] == list(cells["flowering"])


def test_an_earlier_sowing_never_flowers_later_even_before_the_regions_earliest(project):
    sown = pd.date_range("2024-05-01", "2024-07-20", freq="4D")
    fields = pd.DataFrame({"name": range(len(sown)), "lat": -35, "lon": -20, "sowing": sown})

    found = project.forecast_fields(fields, DAY).sort_values("sowing")

    steps = pd.to_datetime(found["flowering"]).diff().dt.days.dropna()
    assert steps.between(0, 6).all()
    assert set(found["flowering_basis"]) == {"thermal_time"}


@pytest.mark.parametrize(
    ("row", "note"),
    [
        ("Bad,-30,-20,,,,", "lies outside the region."),
        ("Bad,-20,-35,,,,", "if latitude and longitude are swapped"),
        ("Bad,,,,,,", "is not a latitude"),
        ("Bad,-350,-20,,,,", "is not a latitude"),
        ("Bad,-35,-20,,,Sossego,", "'Sossego' is not a variety class"),
        ("Bad,-35,-20,soon,,,", "sowing 'soon'"),
        ("Bad,-35,-20,2023-06-20,,,", "sowing date is not in this season"),
        ("Bad,-35,-20,,2023-09-18,,", "flowering date is not in this season"),
        ("Bad,-35,-20,2024-09-10,2024-09-18,,", "days before its flowering"),
    ],
)
def test_a_bad_row_costs_only_itself_and_is_named(project, rows, caplog, row, note):
    found = project.forecast_fields(table(FIELDS + row), DAY)

    assert list(found["probability"][:-1]) == pytest.approx(list(rows["probability"]), abs=1e-12)
    bad = found.iloc[-1]
    assert (bad["field"], bad["status"], bad["advice"]) == ("Bad", "no_data", "no_advice")
    assert note in bad["note"]
    assert "No forecast for 'Bad'" in caplog.text


def test_check_counts_the_register_and_names_its_faulty_rows(phytocast, tmp_path):
    faulty = "São João,-3502,-2006,,,,\nNorth,135,-20,,,,\nAway,-30,-20,,,,\n"
    (tmp_path / "fields.csv").write_text(FIELDS + faulty, encoding="cp1252")
    said = phytocast("-c", write_region(tmp_path, more=REGISTER), "check").out
    assert "Registered fields: 8, 0 with an email." in said
    assert "'São João': Its lat '-3502' is not a latitude. If the row's position is in" in said
    assert "'North': Its lat '135' is not a latitude. Give degrees" in said
    assert "'Away': It lies outside the region." in said


def test_a_list_with_no_sound_row_still_answers(project):
    found = project.forecast_fields(pd.DataFrame([{"name": "a", "lat": 0, "lon": 0}]), DAY)

    assert found["advice"].tolist() == ["no_advice"]


def test_varieties_may_go_by_name_and_namesakes_stay_apart(project):
    fields = pd.DataFrame(
        {"name": "North", "lat": -35, "lon": -20, "variety": ["toruk", "MS", "S"]}
    )

    found = project.forecast_fields(fields, DAY).set_index("field")["probability"]

    assert found["North"] == found["North (2)"] < found["North (3)"]


@pytest.mark.parametrize("name", ["f.geojson", "f.gpkg", "f.shp.zip", "f.xlsx", "semicolons.csv"])
def test_a_list_gives_the_same_however_it_is_saved(project, rows, tmp_path, name):
    given, path = table().drop(columns="previous_crop"), tmp_path / name
    if name.endswith("xlsx"):
        given.assign(sowing=pd.to_datetime(given["sowing"])).to_excel(path, index=False)
    elif name.endswith("csv"):
        dates = {
            n: pd.to_datetime(given[n]).dt.strftime("%d/%m/%Y") for n in ("sowing", "flowering")
        }
        given = given.assign(**dates).rename(columns=str.upper)
        given.to_csv(path, sep=";", decimal=",", index=False, encoding="utf-16")
    else:
        discs = shapely.buffer(shapely.points(given.pop("lon"), given.pop("lat")), 0.0005)
        gpd.GeoDataFrame(given, geometry=discs, crs=4326).to_crs(32727).to_file(path)

    found = project.forecast_fields(path, DAY)

    assert found[["field", "advice", "flowering"]].equals(rows[["field", "advice", "flowering"]])
    assert found["probability"].to_numpy() == pytest.approx(rows["probability"], abs=1e-3)


def test_a_scouts_report_dates_that_field_and_only_nudges_its_neighbour(tmp_path):
    inside = synthetic.districts().set_index("name").geometry["Oak Rise"].representative_point()
    lat = inside.y + np.array([0, 0.01, 0.02])
    fields = pd.DataFrame({"name": ["named", "placed", "neighbour"], "lat": lat, "lon": inside.x})
    (tmp_path / "scouts.csv").write_text(
        "field,lat,lon,flowering\n"
        f"Named,{lat[0] - 0.005},{inside.x},2024-09-06\n,{lat[1]},{inside.x},2024-09-08\n"
    )

    def flowering(**region):
        found = Project.open(write_region(tmp_path, **region)).forecast_fields(fields, DAY)
        return found.set_index("field")["flowering"]

    alone, scouted = flowering(), flowering(crop='scouts = "scouts.csv"')

    assert (scouted["named"], scouted["placed"]) == (date(2024, 9, 6), date(2024, 9, 8))
    assert date(2024, 9, 9) < scouted["neighbour"] < alone["neighbour"]


def test_a_register_that_cannot_be_read_costs_no_bulletin(tmp_path, caplog):
    (tmp_path / "fields.csv").write_text("lat,lon\n-35,-20\n")
    project = Project.open(write_region(tmp_path, more=REGISTER))

    undrawn(project.workspace, DAY)

    assert "No field is forecast" in caplog.text
    assert Archive(tmp_path).query("FROM field_risk").empty
    with pytest.raises(InputError, match="has no column 'name'"):
        project.forecast_fields(tmp_path / "fields.csv", DAY)


@pytest.mark.parametrize(
    ("spray", "break_even", "said"),
    [
        ("", 0.147, "We assume that a spray costs 200 kg"),
        ("cost_per_ha = 70\nprice_per_t = 200", 0.389, "A spray costs 350 kg"),
        ("cost_kg_ha = 300\nother_gain_kg_ha = 400", -0.337, "pays even without an epidemic"),
        ("control = 0.4\nloss_kg_ha_per_point = 38", 0.362, "We assume that a spray costs 200 kg"),
    ],
)
def test_the_break_even_follows_the_settings_and_is_printed(tmp_path, spray, break_even, said):
    project = Project.open(
        write_region(tmp_path, resolution=8000, more=f"[disease.fhb.spray]\n{spray}")
    )

    text = (undrawn(project.workspace, DAY).folder / "bulletin.txt").read_text(encoding="utf-8")

    found = Archive(tmp_path).query("FROM district_risk")["break_even"]
    assert found.to_numpy() == pytest.approx(break_even, abs=5e-4)
    assert said in text


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("[disease.fhb.spray]\ncost_per_ha = 70", "go together"),
        ("[disease.fhb.spray]\ncost_kg_ha = 9\ncost_per_ha = 70\nprice_per_t = 200", "twice"),
        ("[disease.fhb.spray]\ncost_per_ha = 70\nprice_per_t = 0.2", "price of a tonne"),
        ("[disease.fhb.spray]\ncontrol = 55", "less than or equal to 1"),
        ("[disease.yellow_rust.spray]\ncost_kg_ha = 9", "prices no spray"),
        ('[fields]\npath = "stations.csv"\nvarieties = { a = "good" }', "not a variety class"),
    ],
)
def test_prices_that_cannot_be_meant_are_refused(tmp_path, more, message):
    with pytest.raises(InputError, match=message):
        Project.open(write_region(tmp_path, more=more)).forecast(DAY)


def short_text(settings, day=DAY):
    revision = undrawn(Project.open(settings).workspace, day)
    return (revision.folder / "bulletin.txt").read_text(encoding="utf-8")


def test_a_guessed_crop_and_an_early_season_are_said_on_page_one_and_in_the_text(tmp_path):
    weather = stations()
    weather.loc[weather["date"] >= "2024", ["tmean_c", "tmin_c", "tmax_c"]] += 3
    settings = write_region(tmp_path, weather=weather)
    settings.write_text("crop_is_a_guess = true\n" + settings.read_text())

    text = short_text(settings)

    notes = " ".join(content_of(tmp_path, DAY)["diseases"][0]["notes"])
    for phrase in ("a guess from the latitude", "This season is early"):
        assert phrase in text
        assert phrase in notes


def test_districts_with_different_dates_keep_their_own(tmp_path):
    """At this cost, only some days of flowering pay, and not the same ones everywhere."""
    text = short_text(write_region(tmp_path, more="[disease.fhb.spray]\ncost_kg_ha = 290"))

    (said,) = content_of(tmp_path, DAY)["diseases"]
    sprayed = {
        row["name"]: row["since"] for row in said["districts"] if row["advice"]["text"] == "Spray"
    }
    assert len(set(sprayed.values())) > 1
    assert "the dates given for your district" in said["headline"]
    assert "Sep" not in said["headline"]
    for name, dates in sprayed.items():
        (line,) = [line for line in text.splitlines() if name in line]
        assert f"Spray, for fields that began flowering {dates}." in line


def test_after_flowering_the_risk_ranks_districts_for_toxin_tests(tmp_path):
    text = short_text(write_region(tmp_path), date(2024, 11, 25))

    ranked = Archive(tmp_path).query("FROM district_risk ORDER BY probability DESC")
    assert list(ranked["harvest_rank"]) == list(range(1, 13))
    assert f"Test grain for toxin first in {ranked['district'][0]} (" in text
    assert "the chance of an epidemic is" in text.splitlines()[5]


def test_the_manuals_examples(phytocast, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (_, fields), (_, register) = blocks(page("decisions"), "csv|toml")
    (tmp_path / "fields.csv").write_text(fields)
    write_region(tmp_path, more=register)

    assert [phytocast(*words).status for words in shown(page("decisions"))] == [0]
    assert pd.read_csv("decisions.csv")["probability"].between(0, 1).sum() == 2
