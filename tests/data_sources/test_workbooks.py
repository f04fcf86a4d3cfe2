"""What a workbook stores is not what it shows."""

from datetime import datetime

import openpyxl
import pytest

from data_sources.tables.table import Layout, Table
from forecast.errors import InputError

NAMES = ["station", "date", "value"]


@pytest.fixture
def book():
    book = openpyxl.Workbook()
    book.active.append(NAMES)
    return book


@pytest.fixture
def read(book, tmp_path):
    def saved(**layout):
        book.save(tmp_path / "t.xlsx")
        return Table(tmp_path / "t.xlsx", NAMES, Layout(**layout))

    return saved


def test_percent_and_leading_zeros_are_read_as_shown(book, read):
    for row, form in [([7, None, 0.12], "0%"), ([8, None, 0.075], "0.0%"), ([9, None, 3], '0"%"')]:
        book.active.append(row)
        station, _, value = book.active[book.active.max_row]
        station.number_format, value.number_format = "000", form

    assert read().text("station").tolist() == ["007", "008", "009"]
    assert read().numbers("value").tolist() == [12, 7.5, 3]


def test_a_stored_number_is_never_taken_for_thousands(book, read):
    book.active.append(["a", None, 1.234])
    book.active.append(["b", None, "12,5"])

    assert read().numbers("value").tolist() == [1.234, 12.5]
    assert read(decimal=",").numbers("value").tolist() == [1.234, 12.5]


def test_a_merged_cell_holds_for_each_of_its_rows(book, read):
    for row in (["a", None, 1], [None, None, 2], [None, None, 3]):
        book.active.append(row)
    book.active.merge_cells("A2:A3")

    assert read().text("station").fillna("").tolist() == ["a", "a", ""]


def test_a_second_sheet_of_data_is_never_dropped_in_silence(book, read):
    book.active.append(["a", None, 1])
    other = book.create_sheet("2024")
    other.append(NAMES)
    assert read().numbers("value").tolist() == [1]
    other.append(["a", None, 2])

    with pytest.raises(InputError, match=r"sheets 'Sheet', '2024'.*sheet = "):
        read()
    with pytest.raises(InputError, match="Did you mean '2024'"):
        read(sheet="2042")
    assert read(sheet="2024").numbers("value").tolist() == [2]
    other.sheet_state = "hidden"
    assert read().numbers("value").tolist() == [1]


def test_dates_that_the_spreadsheet_half_converted_are_refused(book, read):
    """11, 12 and 13 September, typed day first into an American Excel."""
    for day in (datetime(2024, 11, 9), datetime(2024, 12, 9), "13/09/2024"):
        book.active.append(["a", day, 1])

    with pytest.raises(InputError, match=r"line 4.*swapped their days and months"):
        read().dates("date")


def test_formatting_at_the_far_corner_adds_no_cells(book, read):
    book.active.append(["a", None, 1])
    book.active["XFD50000"].number_format = "0.0"

    assert read().as_typed().shape == (1, 3)
