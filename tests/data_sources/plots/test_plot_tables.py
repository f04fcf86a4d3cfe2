import json
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest

from data_sources.plots.grades import Columns, read_grades, read_polygons
from data_sources.plots.images import name_flights
from forecast.errors import InputError
from tests.data_sources.plots.rasters import CRS, box, write_plots

COLUMNS = Columns("id", "rust", yields="yield")
IDS = ["001", "2", "Plot 3", "4"]


def labels(tmp_path, text, columns=COLUMNS, **options):
    (tmp_path / "t.csv").write_text(text, encoding="utf-8")
    return read_grades(tmp_path / "t.csv", columns, IDS, **options)


def test_a_table_as_a_spreadsheet_saves_it(tmp_path):
    found = labels(
        tmp_path,
        "Trial 2021\n\nID;Rust;Yield\n1;Severe;3,5\n2.0;none;4,25\nplot 3.tif; severe ;\n"
        "4;NA;4\n4;NA;4\n9;Severe;1\n",
    )

    assert found.graded.classes == ("none", "Severe")
    assert (found.graded.X.tolist(), found.graded.y.tolist()) == ([0, 1, 2], [1, 0, 1])
    np.testing.assert_equal(found.yields, [3.5, 4.25, np.nan, 4])
    assert found.strays == ["9"]


@pytest.mark.parametrize(
    "days", [("2026-06-01", "2026-07-01"), ("02/06/2026", "01/07/2026"), ("6/2/2026", "7/1/2026")]
)
def test_dated_ratings_go_with_their_flights(tmp_path, days):
    text = "id,date,rust\n2,{1},severe\n1,{0},none\n1,{1},mild\n".format(*days)

    found = labels(
        tmp_path, text, Columns("id", "rust"), flights=["2026-06-01", "2026-07-01"]
    ).graded

    assert (found.X.tolist(), found.occasions.tolist()) == ([0, 4, 5], [0, 1, 1])
    assert found.y.tolist() == [0, 1, 2]


def test_the_order_of_other_classes_is_asked_for(tmp_path):
    text = "id,rust,yield\n1,9,4\n2,1,3\n"

    assert labels(tmp_path, text, order=["9", "1"]).graded.classes == ("9", "1")
    with pytest.raises(InputError, match="healthiest to worst"):
        labels(tmp_path, text)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,mild,4\n01,severe,4", "line 3.*earlier line"),
        ("1,mild,4\n2,severe,-999", "line 3.*negative yield"),
        ("1,mild,4\n,severe,4", "line 3.*name the graded plot"),
        ("a,mild,4\nb,severe,4", "names a plot of the images"),
        ("1,mild,4\n2,mild,4", "1 classes"),
        ("1,,4\n2,,4", "0 classes"),
        ('1,mild,"4,046"\n2,severe,"3,482"', "--decimal"),
    ],
)
def test_bad_tables_name_the_cause(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        labels(tmp_path, f"id,rust,yield\n{rows}\n")


@pytest.mark.parametrize(
    ("name", "crs"), [("p.geojson", "EPSG:4326"), ("p.gpkg", "EPSG:3857"), ("p.shp", "EPSG:22185")]
)
def test_polygons_in_any_projection(tmp_path, name, crs):
    path = write_plots(tmp_path / name, {7.0: box(0, 0, 2, 5)}, crs)

    shapes = read_polygons(path, "ID", inset=0.5)

    assert shapes["7"].bounds == pytest.approx(box(0.5, 0.5, 1.5, 4.5).bounds, abs=0.001)


def test_metres_that_claim_to_be_degrees_need_a_projection(tmp_path):
    path = tmp_path / "p.geojson"
    path.write_text(gpd.GeoDataFrame({"id": ["a"]}, geometry=[box(0, 0, 2, 5)]).to_json())

    assert read_polygons(path, "id", CRS).area["a"] == pytest.approx(10)
    with pytest.raises(InputError, match="--crs"):
        read_polygons(path, "id")


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ({"a": box(0, 0, 1, 1), "A": box(2, 0, 3, 1)}, "two plots named 'A'"),
        ({"a": box(0, 0, 1, 1), "b": box(2, 0, 3, 1).centroid}, "b: not a polygon"),
    ],
)
def test_bad_polygons_name_the_plot(tmp_path, shapes, message):
    with pytest.raises(InputError, match=message):
        read_polygons(write_plots(tmp_path / "p.geojson", shapes), "id")


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        (["b_20211117.tif", "c_2021-08-30.tif"], ["2021-08-30", "2021-11-17"]),
        (["2021_10_07/odm/o.tif", "2021_10_05/odm/o.tif"], ["2021-10-05", "2021-10-07"]),
        (["tillering.tif", "heading.tif"], ["tillering", "heading"]),
    ],
)
def test_flights_are_named_and_ordered(paths, names):
    assert list(name_flights([Path(path) for path in paths])) == names


def test_a_minus_is_a_grade_beside_a_plus(tmp_path):
    found = labels(tmp_path, "id,rust\n1,-\n2,+\n4,?\n", Columns("id", "rust"))

    assert (found.graded.classes, found.ranked, found.graded.y.tolist()) == (
        ("+", "-"),
        False,
        [1, 0],
    )


def test_only_words_of_severity_rank_the_classes(tmp_path):
    found = labels(tmp_path, "id,rust,yield\n1,Severe infection,3\n2,Healthy,4\n")

    assert found.graded.classes == ("Healthy", "Severe infection")
    with pytest.raises(InputError, match="--classes"):
        labels(tmp_path, "id,rust,yield\n1,moderate resistance,3\n2,slight resistance,4\n")


@pytest.mark.filterwarnings("ignore:Non closed ring")
def test_an_open_ring_names_its_plot(tmp_path):
    ring = {"type": "Polygon", "coordinates": [[[0, 0], [0, 1], [1, 1], [1, 0]]]}
    feature = {"type": "Feature", "properties": {"id": "a"}, "geometry": ring}
    (tmp_path / "p.geojson").write_text(json.dumps(feature))

    with pytest.raises(InputError, match="plot a: not a polygon"):
        read_polygons(tmp_path / "p.geojson", "id")
