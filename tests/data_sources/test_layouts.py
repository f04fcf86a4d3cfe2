"""Seeded properties: one table of weather in every layout, and fuzzing of headers and dates."""

import re
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from data_sources.tables.table import Layout, Table
from data_sources.tables.values import parse_time
from data_sources.weather.files import WeatherFiles, WeatherLayout, read_observations
from forecast.errors import InputError
from tests.data_sources.saving import WORKBOOKS, aligned, delimited

seeded = settings(
    max_examples=5, derandomize=True, deadline=None, database=None, phases=[Phase.generate]
)
HOURS = st.lists(
    st.tuples(st.none() | st.integers(-90, 200), st.sampled_from([0, 0, 0, 2, 14, 37])),
    min_size=5,
    max_size=30,
)
STARTS = st.dates(date(1880, 1, 1), date(2025, 1, 1))
SAVERS = {
    "commas": delimited,
    "tabs in UTF-16": lambda path, rows: delimited(path, rows, "\t", "utf-16"),
    "aligned right": aligned,
    "aligned left": lambda path, rows: aligned(path, rows, str.ljust, "  "),
    **WORKBOOKS,
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("files") / "table.xls"  # whatever it holds, as loggers call it


def plain(hours):
    rows = [[f"{time:%Y-%m-%dT%H:%M}", celsius, rain] for time, celsius, rain in hours]
    return [["time", "tmean_c", "rain_mm"], *rows], {}


def two_header_rows_and_a_short_clock(hours):
    header = [["", "", "Temp", "In", ""], ["Date", "Time", "Out", "Temp", "Rain"]]
    rows = [
        [f"{t:%m/%d/%Y}", f"{t:%I:%M %p}".lower().strip("0m"), celsius, 21.0, rain]
        for t, celsius, rain in hours
    ]
    return header + rows, {
        "columns": {"tmean_c": "Temp Out", "rain_mm": "Rain"},
        "date_order": "mdy",
    }


def sensors_over_statistics(hours):
    header = [["", "Air", "", "Rain"], ["Time", "max", "avg", "sum"]]
    rows = [[time, 25.0, celsius, rain] for time, celsius, rain in hours]
    return header + rows, {"columns": {"tmean_c": "Air", "rain_mm": "Rain"}}


def units_and_offset_in_the_header(hours):
    header = ["Time (GMT+05:30)", "Air [°F] 2", "Rain (in) 2"]
    rows = [
        [f"{t + timedelta(hours=5.5):%Y-%m-%d %H:%M}", c if c == "" else c * 1.8 + 32, r / 25.4]
        for t, c, r in hours
    ]
    names = dict(zip(("time", "tmean_c", "rain_mm"), header, strict=True))
    return [header, *rows], {"columns": names}


def a_row_for_each_element(hours):
    rows = [
        [f"{time:%Y-%m-%dT%H:%M}", element, value]
        for time, celsius, rain in hours
        for element, value in (("TA", celsius), ("WIND", 3), ("RR", rain))
    ]
    columns = {"element": "what", "value": "amount", "tmean_c": "TA", "rain_mm": "RR"}
    return [["time", "what", "amount"], *rows], {"columns": columns}


def a_total_that_is_reset_daily(hours):
    rows, total = [], 0
    for time, celsius, rain in hours:
        total = round(rain + total * (time.hour != 10), 1)
        rows.append((time, celsius, total))
    return plain(rows)[0], {"running_total": "09:00"}


def parts_of_a_date_and_traces(hours):
    rows = [[t.year, t.timetuple().tm_yday, t.hour, c, rain or -2] for t, c, rain in hours]
    return [["year", "doy", "hour", "tmean_c", "rain_mm"], *rows], {"trace": [-2]}


@seeded
@pytest.mark.parametrize(
    "layout",
    [
        plain,
        two_header_rows_and_a_short_clock,
        sensors_over_statistics,
        units_and_offset_in_the_header,
        a_row_for_each_element,
        a_total_that_is_reset_daily,
        parts_of_a_date_and_traces,
    ],
)
@given(tenths=HOURS, start=STARTS)
def test_one_table_reads_the_same_in_every_layout_and_format(path, layout, tenths, start):
    times = pd.date_range(start, periods=len(tenths) + 1, freq="h")
    celsius = [1.5, *("" if value is None else value / 10 for value, _ in tenths)]
    rain = [0, *(value / 10 for _, value in tenths)]
    rows, given_settings = layout(list(zip(times.to_pydatetime(), celsius, rain, strict=True)))
    entry = WeatherFiles.model_validate({"path": path, "position": [5, 0]} | given_settings)

    for name, save in SAVERS.items():
        if name in ("xls", "xlsx") and start.year <= 1900 and layout is sensors_over_statistics:
            continue  # Excel has no such dates
        found = read_observations(save(path, rows), "UTC", entry.weather_layout)

        assert list(found["time"]) == list(times.tz_localize("UTC")), name
        expected = np.transpose([[np.nan if c == "" else c for c in celsius], rain])
        np.testing.assert_allclose(found[["tmean_c", "rain_mm"]], expected, 0, 1e-6, err_msg=name)


@settings(seeded, max_examples=40)
@given(
    start=st.dates(date(1960, 1, 1), date(2028, 12, 1)),
    form=st.sampled_from(["%y%j", "%Y%j", "%Y-%j", "serial"]),
)
def test_a_year_and_day_is_told_from_a_spreadsheets_count_of_days(path, start, form):
    start = max(start, date(1983, 1, 1)) if form == "serial" else start
    days = pd.date_range(start, periods=40)
    cells = (days - datetime(1899, 12, 30)).days if form == "serial" else days.strftime(form)

    table = Table(delimited(path, [["date"], *zip(cells)]), ["date"])

    assert list(table.dates("date")) == list(days)


WORDS = ["date", "time", "rain_mm", "tmean_c", "RH", "year", "day", "avg", "(in)", "GMT+25", "T"]
NUMBERS = ["2024-09-01", "23121", "1:00 p", "12", "-1", "1,5", "32700", "03/04/05", "1e999"]
MARKS = ["", " ", "   ", "\t", ",", ";", '"', "\n", "#", "@", "!", "-----", "\0", "é", "\x0c"]
LINES = st.one_of(
    st.lists(st.sampled_from(WORDS + NUMBERS + MARKS), max_size=8).map("".join),
    *(
        st.builds(str.join, st.sampled_from("  ,"), st.lists(st.sampled_from(cells), max_size=4))
        for cells in ([*WORDS, ""], [*NUMBERS, ""])
    ),
)
SOUND = [["date rain_mm", "2024-09-01 0", "2024-09-02 3"], ["time,T", "2024-09-01 10:00,5"], []]


@settings(seeded, max_examples=300)
@given(
    sound=st.sampled_from(SOUND), added=st.lists(st.tuples(st.integers(0, 4), LINES), max_size=5)
)
def test_any_top_of_a_file_is_read_or_refused_by_name(path, sound, added):
    lines = list(sound)
    for place, line in added:
        lines.insert(place, line)
    path.write_text("\n".join(lines), encoding="utf-8")

    try:
        said = f"{path}{read_observations(path, 'UTC', WeatherLayout(position=(5, 0)), {}).shape}"
    except InputError as error:
        said = str(error)

    assert said.startswith(str(path))
    assert len(said) < 1000


PIECES = [*"0123456789-/:.+ TZ年", "2024", "24:00", "Sep", "p", "UTC", "GMT+", "9" * 30, "１", "²"]


@settings(seeded, max_examples=500)
@given(
    text=st.lists(st.sampled_from(PIECES), max_size=14).map("".join),
    start=st.sampled_from(["", "2024-09-01", "2024-09-01 10:00", "1/2/"]),
    order=st.sampled_from(["dmy", "mdy", "ymd", "yyddd"]),
)
def test_any_cell_is_a_date_or_is_refused_in_our_words(text, start, order):
    try:
        moment = parse_time(start + text, order)
        said = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC).year
    except ValueError as error:
        said = error

    assert re.fullmatch(r"(1[6-9]|2[0-2])\d\d|is not (a whole date|in the years).*", str(said))


@pytest.mark.parametrize("part", ["1", "1 ", "a", "1:"])
def test_huge_cells_and_lines_are_refused(path, part):
    """A search that took a time in the square of their length would not end."""
    cell = part * 40_000
    for lines in ([cell] * 3, ["date rain_mm", cell], ["date,rain_mm", f"{cell},{cell}"]):
        path.write_text("\n".join(lines))
        with pytest.raises(InputError):
            read_observations(path, "UTC", WeatherLayout(Layout(), position=(5, 0)))
