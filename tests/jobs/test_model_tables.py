import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from data_sources.factor_tables import read_factor_table
from data_sources.tables.table import Layout


def table(seed):
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(random.normal(size=(150, 3)).round(2), columns=["rh-3", "rh+3", "noise"])
    rows["rh14"] = random.uniform(60, 90, 150).round()
    rows["Resistance"] = random.choice(["S", "S/MS", "MR"], 150)
    rows["tillage"] = random.choice(["=plough", "direct"], 150)
    logit = 2 * rows["rh+3"] + 2 * (rows["tillage"] == "direct") - 1.5
    rows["sick"] = np.where(random.random(150) < expit(logit), "yes", "no")
    return rows.assign(
        year=2020 + np.arange(150) % 3, plot=range(150), note=[f"n{n}" for n in range(150)]
    )


@pytest.fixture
def fit(phytocast, tmp_path):
    def command(*options, rows=None):
        (table(0) if rows is None else rows).to_csv(tmp_path / "t.csv", index=False)
        return phytocast("model", "fit", tmp_path / "t.csv", "--out", tmp_path / "m", *options)

    return command


def predict(phytocast, folder, rows, **options):
    rows.to_csv(folder / "new.csv", index=False, **options)
    result = phytocast(
        "model", "predict", folder / "m", folder / "new.csv", "--out", folder / "o.csv"
    )
    return pd.read_csv(folder / "o.csv") if result.status == 0 else result.err


def test_a_fitted_model_predicts_new_rows_however_they_are_saved(fit, phytocast, tmp_path):
    report = fit("--label", "sick", "--group", "year", "--model", "lasso").out
    new = table(1)
    new.loc[0, "rh+3"] = np.nan

    found = predict(phytocast, tmp_path, new)

    for phrase in ("'plot' is not used", "'note' is not used", "optimistic", "Kappa"):
        assert phrase in report
    assert (tmp_path / "m-report.pdf").stat().st_size > 10_000
    assert found["probability"].isna().tolist() == [True] + [False] * 149
    assert roc_auc_score(new["sick"][1:], found["probability"][1:]) > 0.8
    assert set(found["tillage"]) == {"'=plough", "direct"}
    other = predict(phytocast, tmp_path, new[new.columns[::-1]], sep=";", decimal=",")
    pd.testing.assert_series_equal(other["probability"], found["probability"])
    assert "no column" in predict(phytocast, tmp_path, new.drop(columns="tillage"))


def test_the_published_model_can_be_given_its_column(fit, phytocast, tmp_path):
    fit("--label", "sick", "--model", "us-humidity", "--humidity", "rh14")

    found = predict(phytocast, tmp_path, pd.DataFrame({"rh14": [70, 80], "Resistance": "S"}))

    assert found["probability"].tolist() == pytest.approx([0.2955, 0.4123], abs=5e-5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--label", "sik"], "Did you mean 'sick'"),
        (["--label", "noise"], "--positive"),
        (["--label", "sick", "--group", "tillage"], "there are 2, and a test needs 3"),
        (["--label", "sick", "--model", "laso"], "Did you mean 'lasso'"),
        (["--label", "sick", "--model", "smooth"], "needs factors that are not here"),
    ],
)
def test_bad_options_are_refused(fit, tmp_path, options, message):
    assert message in fit(*options).err
    assert not (tmp_path / "m").exists()


@pytest.mark.slow
def test_the_default_procedure_holds_in_unseen_us_seasons(phytocast, real_data, tmp_path):
    options = ["--label", "epidemic", "--group", "year", "--out", tmp_path / "m"]

    report = phytocast("model", "fit", real_data / "fhb-us/factors.csv.gz", *options).out

    scores = dict(re.findall(r"\| (AUC|Brier skill) +\| ([\d.]+)", report))
    assert float(scores["AUC"]) >= 0.78
    assert float(scores["Brier skill"]) >= 0.18


def test_a_class_called_none_is_a_class(tmp_path):
    rows = [f"{('corn', 'None', 'Corn.')[n % 3]},{('diseased', 'none')[n % 2]}" for n in range(12)]
    (path := tmp_path / "t.csv").write_text("\n".join(["residue,state", *rows]))

    table = read_factor_table(path, "state", None, None, [], Layout())

    assert table.rows.y.tolist() == [1, 0] * 6
    none = [column.label for column in table.columns].index("residue = none")
    assert table.rows.X[:, none].tolist() == [0, 1, 0] * 4
