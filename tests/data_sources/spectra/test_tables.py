import numpy as np
import pandas as pd
import pytest

from data_sources.labels import categories
from data_sources.spectra.collection import Reading
from data_sources.spectra.files import read_spectra
from data_sources.spectra.tables import with_labels
from forecast.errors import InputError
from tests.forecast.spectra.canopies import NM, bump, canopies, green

VALUES = canopies(4).X.values.round(4)
NAMES = ["a", "b", "007", "d"]


def wide(scale=1, column="{:g}", nm=NM):
    bands = pd.DataFrame((VALUES * scale).round(4), columns=[column.format(each) for each in nm])
    return pd.concat([pd.Series(NAMES, name="name"), bands], axis=1)


def long():
    return wide().melt("name", var_name="Wavelength (nm)", value_name="Reflectance")


def by_column():
    return wide().set_index("name").T.rename_axis("wavelength").reset_index()


def read(path, **options):
    return read_spectra([path], Reading(**options))


FORMS = {
    "fraction": wide(),
    "percent": wide(100),
    "scaled": wide(10_000).convert_dtypes(),
    "micrometres": wide(nm=NM / 1000),
    "from R": wide(column="X{:g}"),
    "with units": wide(column="{:.1f} nm"),
    "exponents": wide(column="{:.2E}"),
    "long in mixed case": long().assign(crop=["Soja"] + ["soja"] * (VALUES.size - 1)),
    "descending": wide().iloc[:, ::-1],
    "other numbered columns": wide().assign(rep1=1, rep2=2, rep3=3, yield2023=4000),
    "long": long(),
    "long with spreads": long().assign(sd=np.linspace(0, 1, VALUES.size)),
    "a column each": by_column(),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("style", [{}, {"sep": ";", "decimal": ","}], ids=["plain", "European"])
def test_every_form_of_table_gives_the_same_spectra(tmp_path, form, style):
    FORMS[form].to_csv(tmp_path / "s.csv", index=False, **style)

    found = read(tmp_path / "s.csv")

    assert found.spectra.nm == pytest.approx(NM)
    assert found.spectra.values == pytest.approx(VALUES)
    assert found.text("name").tolist() == NAMES


@pytest.mark.parametrize("form", ["percent", "long"])
def test_a_workbook_with_a_title(tmp_path, form):
    with pd.ExcelWriter(tmp_path / "s.xlsx") as book:
        pd.DataFrame([["Trial 2024"]]).to_excel(book, header=False, index=False)
        FORMS[form].to_excel(book, startrow=2, index=False)

    assert read(tmp_path / "s.xlsx").spectra.values == pytest.approx(VALUES)


def test_row_names_under_an_empty_heading_are_kept(tmp_path):
    wide().set_index("name").rename_axis(None).to_csv(tmp_path / "s.csv")

    assert read(tmp_path / "s.csv").text("row").tolist() == NAMES


def test_blanks_and_fill_values_are_missing(tmp_path):
    table = wide().astype(object)
    table.loc[0, ["500", "505", "510"]] = ["NA", "", -9999]
    table.to_csv(tmp_path / "s.csv", index=False)

    assert NM[np.isnan(read(tmp_path / "s.csv").spectra.values[0])].tolist() == [500, 505, 510]


def changed(values):
    table = wide()
    table.iloc[:, 1:] = values
    return table


REFUSED = {
    "oxygen band": changed(VALUES * (1 - 0.5 * bump(NM, 761, 5))),
    "fades towards 1000 nm": changed((8000 * VALUES * bump(NM, 700, 220)).round()),
    "may be counts or radiance": wide(60_000),
    "set --scale": wide(1000),
    "negative": changed(VALUES - green(NM)),
    "not on the scale of the others": changed(VALUES * [[100], [100], [1], [100]]),
    "named as another quantity": wide(column="radiance_{:g}"),
    "holds no spectra": wide(column="band{}", nm=range(1, len(NM) + 1)),
    "400 nm twice": wide().rename(columns={"405": "400.0"}),
    "no whole spectrum": long().assign(crop=["soy"] + ["soja"] * (VALUES.size - 1)),
    "second value": pd.concat([long(), long()[:1]]),
    "line 3, column '500'": wide().assign(**{"500": [0.1, "0.1o", 0.1, 0.1]}),
    "no spectra": wide()[:0],
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_table_that_is_not_clearly_reflectance_is_refused(tmp_path, message):
    REFUSED[message].to_csv(tmp_path / "s.csv", index=False)

    with pytest.raises(InputError, match=message):
        read(tmp_path / "s.csv")


def test_a_declared_scale_settles_a_doubt(tmp_path):
    wide(1000).to_csv(tmp_path / "s.csv", index=False)

    assert read(tmp_path / "s.csv", scale=1000).spectra.values == pytest.approx(VALUES)


def test_files_on_different_grids_are_interpolated_but_not_extrapolated(tmp_path):
    wide().to_csv(tmp_path / "a.csv", index=False)
    (tmp_path / "b.csv").write_text("name,500,510,520\ne,0.1,0.2,0.3\n")

    found = read(tmp_path).spectra

    assert found.values[:4] == pytest.approx(VALUES)
    np.testing.assert_allclose(found.at([495, 505, 525])[4], [np.nan, 0.15, np.nan])


def test_labels_join_by_name_and_spellings_merge(tmp_path):
    wide().assign(name=["a.asd", "b.asd", "c.asd", "d.asd"]).to_csv(tmp_path / "s.csv", index=False)
    (tmp_path / "l.csv").write_text("file,class\nd,None\nb.asd,none\na,None\n")

    found = with_labels(read(tmp_path / "s.csv"), tmp_path / "l.csv", Reading())

    assert categories(found, "Class").tolist() == ["None", "None", "", "None"]
    assert "does not name: 1" in found.notes[0]


@pytest.mark.parametrize("first", ["", "x,,1,2,3\n"], ids=["plain", "under band numbers"])
def test_reflectance_that_looks_like_micrometres_is_not_taken_for_the_header(tmp_path, first):
    rows = "a,1,0.41,0.42,0.43\nb,2,0.44,0.45,0.46\n"
    (tmp_path / "s.csv").write_text(f"{first}name,plot,800,810,820\n{rows}")
    (tmp_path / "t.csv").write_text(f"name,plot,u,v,w\n{rows}")

    assert read(tmp_path / "s.csv").spectra.at(810).tolist() == [[0.42], [0.45]]
    with pytest.raises(InputError, match="holds no spectra"):
        read(tmp_path / "t.csv")
