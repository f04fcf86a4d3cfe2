import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from data_sources.tables.table import Layout, Table
from data_sources.tables.values import parse_degrees, parse_number
from forecast.errors import InputError

NAMES = ["station", "date", "rh_pct"]
CLEAN = "station,date,rh_pct\n007,2024-09-03,81.5\nSão José,2024-09-13,\n"


def table(tmp_path, content, layout=None, name="table.csv", names=NAMES):
    (path := tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Table(path, names, layout)


def assert_clean(read):
    assert read.text("station").tolist() == ["007", "São José"]
    assert read.dates("date").dt.strftime("%F").tolist() == ["2024-09-03", "2024-09-13"]
    np.testing.assert_equal(read.numbers("rh_pct").to_numpy(), [81.5, np.nan])


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";").replace("81.5", "81,5"),
        CLEAN.replace("81.5", '"81,5 %"'),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("13,", "13,N/A"),
        CLEAN.replace("station,date,rh_pct", "Station,DATE,RH pct"),
        "Readings, spring, by station, final\n\n" + CLEAN.replace("\nS", "\n\n,,\nS") + "# end\n",
        CLEAN.replace("\nS", "\nstation,date,rh_pct\nS"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content):
    assert_clean(table(tmp_path, content))


@pytest.mark.parametrize(
    "form",
    [
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%y",
        "%Y/%m/%d",
        "%Y%m%d",
        "%d %b %Y",
        "%B %d %Y",
        "%F 00:00:00",
    ],
)
def test_dates_read_in_any_spelling(tmp_path, form):
    content = CLEAN
    for day in ("2024-09-03", "2024-09-13"):
        content = content.replace(day, pd.Timestamp(day).strftime(form))

    assert_clean(table(tmp_path, content))


def test_compressed_files_and_workbooks_read_the_same(tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("t.csv", CLEAN)
    rows = {"station": ["007", "São José"], "date": pd.to_datetime(["2024-09-03", "2024-09-13"])}
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"Notes": ["none"]}).to_excel(book, sheet_name="About")
        pd.DataFrame(rows | {"rh_pct": [81.5, None]}).to_excel(book, startrow=2, index=False)

    assert_clean(table(tmp_path, gzip.compress(CLEAN.encode()), name="t.csv.gz"))
    assert_clean(Table(tmp_path / "t.zip", NAMES))
    assert_clean(Table(tmp_path / "t.xlsx", NAMES))


def test_an_error_cell_in_a_workbook_is_named(tmp_path):
    pd.DataFrame({"rh_pct": [80, "#DIV/0!"]}).to_excel(tmp_path / "t.xlsx", index=False)

    with pytest.raises(InputError, match=r"line 3.*not a number"):
        Table(tmp_path / "t.xlsx", NAMES).numbers("rh_pct")


def test_accents_in_utf8_are_not_taken_for_chinese(tmp_path):
    assert table(tmp_path, "station\nMië Mébé-Neçtämî\n").text("station")[2] == "Mië Mébé-Neçtämî"


def test_chinese_names_survive_gbk(tmp_path):
    names = ["长丰县", "定远县", "凤阳县", "肥东县"]
    content = "station,date\n" + "".join(f"{name},2024年4月24日\n" for name in names)

    read = table(tmp_path, content.encode("gbk"))

    assert read.text("station").tolist() == names
    assert set(read.dates("date")) == {pd.Timestamp("2024-04-24")}


def test_an_ambiguous_date_names_the_setting_that_settles_it(tmp_path):
    content = "date\n03/04/2024\n"

    with pytest.raises(InputError, match=r"line 2, column 'date': '03/04/2024'.*date_order"):
        table(tmp_path, content).dates("date")
    assert table(tmp_path, content, Layout(date_order="mdy")).dates("date")[2].month == 3


def test_an_ambiguous_number_is_settled_by_the_table_or_refused(tmp_path):
    assert table(tmp_path, "station;rh_pct\n0,5;1.250\n").numbers("rh_pct")[2] == 1250
    with pytest.raises(InputError, match="decimal ="):
        table(tmp_path, "station;rh_pct\na;1,250\n").numbers("rh_pct")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (bytes(range(256)) * 4, "not a text table"),
        ("title\n" + CLEAN + "x,2024-09-14,81,5\n", "line 5: the row has more cells"),
        (CLEAN + "x,2024-09-14,8l\n", "line 4, column 'rh_pct': '8l' is not a number"),
        (CLEAN + "x,2024-02-30,80\n", "line 4, column 'date'.*not a whole date"),
        (CLEAN + "x,Sep 14,80\n", "not a whole date"),
        (CLEAN.replace("rh_pct", "rh_pc"), "no column 'rh_pct'. Did you mean 'rh_pc'"),
        (CLEAN.replace("station", "Date"), "two columns"),
    ],
)
def test_a_bad_table_names_the_place(tmp_path, content, message):
    def read():
        found = table(tmp_path, content)
        found.require("rh_pct")
        return found.numbers("rh_pct"), found.dates("date")

    with pytest.raises(InputError, match=f"table.csv.*{message}"):
        read()


def test_offsets_and_the_repeated_hour_give_the_right_moments(tmp_path):
    stamps = ["01:00", "02:00", "02:00", "03:00", "03:00Z", "06:00+02:00", "08:00 UTC+3"]
    content = "time\n" + "".join(f"2024-10-27 {stamp}\n" for stamp in stamps)

    times = table(tmp_path, content, names=["time"]).times("time", "Europe/Berlin")

    assert times.dt.hour.tolist() == [23, 0, 1, 2, 3, 4, 5]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.decimals(-1e7, 1e7, places=2), st.sampled_from([".,", ",.", ", "]))
def test_numbers_read_back_in_any_locale(number, marks):
    text = f"{number:,}".translate(str.maketrans(".,", marks))

    assert parse_number(text, ".") == parse_number(text, ",") == float(number)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN + "Total,,81.5\nMédia,,81.5\n",
        CLEAN + "Source: the network's own records,,\n",
        CLEAN.replace("\n007", "\n-,yyyy-mm-dd,(%)\n007"),
        CLEAN.replace("\n007", "\n--,--,--\n007"),
        CLEAN.replace("ão J", "a\u0303o\xa0J"),
        CLEAN.replace("2024-09-03", "03/set/2024").replace("2024-09-13", "13 de setembro de 2024"),
        CLEAN.replace("station", "Station ID").replace("rh_pct", "RH (%)"),
    ],
)
def test_totals_notes_units_and_other_spellings_change_nothing(tmp_path, content):
    assert_clean(table(tmp_path, content))


def test_a_class_called_average_is_no_total(tmp_path):
    assert len(table(tmp_path, "station,rh_pct\naverage,1\ngood,2\naverage,3\n")) == 3


def test_short_dates_that_may_start_with_the_year_are_refused(tmp_path):
    content = "date\n24/09/03\n24/09/13\n24/09/20\n"

    with pytest.raises(InputError, match=r'day or year first\. Set date_order = "dmy" or "ymd"'):
        table(tmp_path, content).dates("date")
    days = table(tmp_path, content, Layout(date_order="ymd")).dates("date")
    assert days.dt.strftime("%F").tolist() == ["2024-09-03", "2024-09-13", "2024-09-20"]


@pytest.mark.parametrize(
    ("cells", "hours"),
    [
        (["0", "1", "13", "24"], [0, 1, 13, 24]),
        (["0", "30", "100", "1330"], [0, 0.5, 1, 13.5]),
        (["12:00 AM", "1:30 pm", "13h", "1300 UTC"], [0, 13.5, 13, 13]),
    ],
)
def test_times_of_day_read_in_any_spelling(tmp_path, cells, hours):
    found = table(tmp_path, "\n".join(["hour", *cells]), names=["hour"]).clock("hour")

    assert (found / pd.Timedelta(hours=1)).tolist() == hours


@pytest.mark.parametrize(
    "text", ["-28.255", "−28,255", "28.255 S", "S 28.255°", "28°15′18″S", "28º15'18\"s", "-28 15.3"]
)
def test_a_latitude_reads_in_any_spelling(text):
    assert parse_degrees(text, "NS") == pytest.approx(-28.255)


@pytest.mark.parametrize("text", ["28.255 W", "-28.255 S", "28°75′", "28.2.5", "about 28"])
def test_a_doubtful_latitude_is_refused(text):
    with pytest.raises(ValueError, match="not a position"):
        parse_degrees(text, "NS")
