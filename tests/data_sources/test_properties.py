"""Seeded properties of the readers."""

import csv
import gzip
import io
from contextlib import suppress
from datetime import date

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from data_sources.spectra.collection import Reading
from data_sources.spectra.files import read_spectra
from data_sources.tables.table import Layout, Table
from data_sources.weather.files import WeatherLayout, read_observations
from forecast.errors import InputError
from tests.forecast.spectra.canopies import asd_file

seeded = settings(max_examples=100, derandomize=True, deadline=None, database=None)
NAMES = ["station", "date", "value"]
ROWS = st.lists(
    st.tuples(
        st.sampled_from(["007", "São José", 'The "Oaks"', "Upper; lower, west", "A|B"]),
        st.dates(date(1990, 1, 1), date(2060, 1, 1)),
        st.none() | st.decimals(-5000, 5000, places=2),
    ),
    min_size=1,
    max_size=8,
)
DATE_FORMS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y%m%d", "%d %b %Y", "%B %d, %Y"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


def save(folder, rows, delimiter, encoding, ending):
    if ending == "xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(folder / "t.xlsx")
    else:
        csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(rows)
        content = text.getvalue().encode(encoding)
        (folder / f"t.{ending}").write_bytes(gzip.compress(content) if ending == "gz" else content)
    return folder / f"t.{ending}"


@seeded
@given(
    rows=ROWS,
    delimiter=st.sampled_from(",;\t|"),
    marks=st.sampled_from([".,", ",.", ", "]),
    form=st.sampled_from(DATE_FORMS),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    ending=st.sampled_from(["csv", "gz", "xlsx"]),
    case=st.sampled_from([str.lower, str.upper, str.title]),
    titles=st.lists(st.sampled_from([[], ["Readings, by station"], ["Made", "2024"]]), max_size=3),
)
def test_a_table_reads_back_or_names_its_ambiguity(
    folder, rows, delimiter, marks, form, encoding, ending, case, titles
):
    typed = [
        [name, day.strftime(form), "" if value is None else f"{value:,}"]
        for name, day, value in rows
    ]
    typed = [[*row[:2], row[2].translate(str.maketrans(".,", marks))] for row in typed]
    path = save(folder, [*titles, [*map(case, NAMES)], [], *typed], delimiter, encoding, ending)
    names, days, values = zip(*rows, strict=True)

    table = Table(path, NAMES)

    assert table.text("station").tolist() == list(names)
    np.testing.assert_array_equal(table.numbers("value"), np.array(values, dtype=float))
    either_way = all(day.day <= 12 for day in days) and any(day.day != day.month for day in days)
    if form in DATE_FORMS[1:4] and either_way:
        with pytest.raises(InputError, match="date_order"):
            table.dates("date")
    else:
        assert table.dates("date").dt.date.tolist() == list(days)


@seeded
@given(
    celsius=st.lists(st.integers(-150, 300), min_size=1, max_size=10),
    unit=st.sampled_from([("°C", 0.1, 0), ("°F", 0.18, 32), ("K", 0.1, 273.15), ("0.1 °C", 1, 0)]),
    where=st.sampled_from(["cell", "row", "header"]),
)
def test_a_unit_is_read_wherever_the_table_states_it(folder, celsius, unit, where):
    name, factor, offset = unit
    where = "header" if name[0] == "0" else where
    lines = [f"date,lat,lon,T{f' ({name})' * (where == 'header')}"]
    lines += [f",,,{name}"] * (where == "row")
    for day, tenths in enumerate(celsius, 1):
        lines.append(
            f"2024-01-{day:02},-28,-52,{tenths * factor + offset:.2f}{name * (where == 'cell')}"
        )
    (path := folder / "w.csv").write_text("\n".join(lines), encoding="utf-8")
    layout = WeatherLayout(Layout({"tmax_c": lines[0].rpartition(",")[2]}))

    found = read_observations(path, "UTC", layout)["tmax_c"]

    expected = [np.nan if tenths * factor + offset == -99 else tenths / 10 for tenths in celsius]
    np.testing.assert_allclose(found, expected, atol=1e-6)


SAMPLES = {
    "a.asd": asd_file([500, 502, 504], [0.1, 0.2, 0.3]),
    "a.sed": b"Channels: 3\nLatitude: -28.2\nLongitude: -52.4\n"
    b"Wvl\tReflect. %\n500\t5\n502\t9\n504\t8\n",
    "a.sig": b"latitude= 2815.0S, 2815.0S\ndata= \n500 9 1 11\n502 9 1 12\n504 9 1 13\n",
    "a.txt": b"Text conversion of header file\nWavelength\ta\n500\t0.1\n502\t0.2\n504\t0.3\n",
    "a.csv": b"name,500,502,504\na,0.1,0.2,0.3\nb,0.2,0.2,0.4\n",
}
PATCHES = st.sampled_from([b"", b"\0", b"\xff\xff", b"\n", b",", b"-", b'"', b"nan", b"9e999"])


@settings(seeded, max_examples=60)
@pytest.mark.parametrize("name", SAMPLES)
@given(edits=st.lists(st.tuples(st.integers(0, 600), st.integers(0, 3), PATCHES), max_size=3))
def test_a_damaged_instrument_file_gives_spectra_or_a_message(folder, name, edits):
    content = SAMPLES[name]
    for place, length, patch in edits:
        place %= len(content)
        content = content[:place] + patch + content[place + length :]
    (folder / name).write_bytes(content)

    with suppress(InputError if edits else ()):
        spectra = read_spectra([folder / name], Reading()).spectra

        assert (np.diff(spectra.nm) > 0).all()
        assert not np.isinf(spectra.values).any()
