import numpy as np
import pytest

from data_sources.tables.table import Table
from data_sources.targets import Labelling, evident_groups, read_target
from forecast.errors import InputError


@pytest.fixture
def read(tmp_path):
    def rows(cells, **said):
        lines = [f"{row};{cell}\n" for row, cell in enumerate(cells)]
        (tmp_path / "t.csv").write_text("id;y\n" + "".join(lines))
        table = Table(tmp_path / "t.csv", ["id", "y"])
        return read_target(
            table, [], Labelling("y", **said), most_classes=50, least_in_class=2
        ).rows

    return rows


@pytest.mark.parametrize(
    ("values", "is_amount"),
    [
        ([0, 1], False),
        ([0, 5, 10, 25, 50], False),
        ([1, 2, 3, 4, 5, 6, 8, 9], False),
        (range(0, 101, 10), False),
        ([0, 1, 5, 10, 25, 50, 75, 100], True),
        (np.geomspace(30, 50, 12).round(1), True),
    ],
)
def test_numbers_are_grades_or_amounts(read, values, is_amount):
    rows = read([*values] * 5)

    assert (rows.is_amount, rows.ordered) == (is_amount, not is_amount)


def test_half_grades_are_in_order(read):
    assert read(["10", "0,5", "2", "0"] * 2).classes == ("0", "0,5", "2", "10")


def test_amounts_as_people_type_them(read):
    rows = read(["12,5 %", "NA", "7", "-", "", "1.250,5", "−3,5", *range(20, 27)], kind="amount")

    assert rows.X[:4].tolist() == [0, 2, 5, 6]
    assert rows.y[:4].tolist() == [12.5, 7, 1250.5, -3.5]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("<1", "line 2.*'<1' is not a number"),
        ("-999", "code for a missing value"),
        ("4,046", "thousands or decimals"),
        ("4.046", "thousands or decimals"),
    ],
)
def test_a_slip_among_amounts_is_named(read, cell, message):
    with pytest.raises(InputError, match=message):
        read([cell, *range(950, 990, 3)])


def test_the_widest_unit_comes_first_and_other_names_are_no_groups():
    header = ["Leaf", "site", "plant_height", "PlotID", "treatment", "plant no.", "plot_area"]

    assert evident_groups(header) == ["PlotID", "plant no.", "Leaf", "site"]
