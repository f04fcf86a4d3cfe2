"""The head blight paper's study. Synthetic data tests the workflow here, never skill."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
from pyproj import Transformer
from sklearn.metrics import accuracy_score, f1_score, roc_auc_score
from sklearn.model_selection import StratifiedShuffleSplit
from sklearn.neighbors import KNeighborsClassifier

from forecast import synthetic
from forecast.arrays import as_date
from forecast.errors import InputError
from forecast.learning.logistic import relative_weights
from forecast.study.analysis import Study
from forecast.study.maps import Maps, factors_at, kriged_for
from forecast.study.models import classes
from forecast.study.severity import SeverityClasses
from forecast.study.visit import TOO_LATE, StudyPlan
from jobs.project import Project
from jobs.study import gather
from jobs.workspace import Workspace
from reports.study.report import study_report
from tests.support.bulletins import text_of
from tests.support.manual import page, shown
from tests.support.visit import DAY, season, thickness, visit, write_scene, write_visit

LATER = DAY + timedelta(days=3)


def gathered(path, day=DAY, home=None, **options):
    plan = StudyPlan(day, options.pop("last", day), model="ridge", **options)
    return gather(Workspace.open(path, home), plan, "fhb")


def studied(path, **options):
    workspace = Workspace.open(path, options.get("home"))
    found, history = gathered(path, **options)
    study = Study.of(found, workspace.disease("fhb"), workspace.settings.disease["fhb"].epidemic)
    return study, Maps.of(study, workspace.land, history)


def words(study, maps):
    figures = dict.fromkeys(["weights", "roc", "infected", "factors", "severity"])
    return study_report(study, maps, figures, "Here", synthetic=True).text()


def test_the_manuals_study_selects_and_maps_the_canopy(phytocast, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_visit(tmp_path, scenes=True)
    folder = Path("studies", str(DAY))
    folder.mkdir(parents=True)
    (folder / "notes.txt").write_text("mine")

    done = phytocast(*next(shown(page("study"))), "--model", "ridge")

    assert done.status == 0, done.err
    best = pd.read_csv(folder / "factors.csv").iloc[0]
    assert best["kind"] == "canopy"
    scores = pd.read_csv(folder / "scores.csv").set_index(["protocol", "model", "factors"])
    spatial = scores.sort_index().loc["spatial", "logistic-knn"]
    assert spatial.loc["weather and canopy", "auc"] > 0.85 > spatial.loc["weather", "auc"]
    assert len(scores) == 3 * 2 * 2 + 1
    with rasterio.open(folder / "infected.tif") as raster:
        bands = dict(zip(raster.descriptions, raster.read(), strict=True))
        rows, columns = np.nonzero(raster.read_masks(1))
        to_degrees = Transformer.from_crs(raster.crs, 4326, always_xy=True)
        lon, lat = to_degrees.transform(*raster.xy(rows, columns))
    infected, seen = bands["logistic-knn"][rows, columns], bands["weather_only"][rows, columns] == 0
    assert 0.5 < seen.mean() < 1
    assert (infected == (thickness(lat, lon) > 0))[seen].mean() > 0.85
    assert ((bands["severity"][rows, columns] > 0) == infected).all()
    with rasterio.open(folder / "factors.tif") as raster:
        assert raster.descriptions[0] == best["name"]
        index = raster.read(1)[rows, columns][seen]
    assert abs(np.corrcoef(index, thickness(lat, lon)[seen])[0, 1]) > 0.9

    areas = pd.read_csv(folder / "areas.csv").query("map == 'logistic-knn'")
    stated = synthetic.districts().set_index("name")["wheat_ha"]
    assert areas.groupby("district")["hectares"].sum().to_dict() == pytest.approx(stated.to_dict())
    text = text_of(folder / "report.pdf")
    for phrase in (
        "supports no claim of skill",
        "Table 3",
        "What each protocol tests",
        "do not act on those pale cells",
        best["meaning"][:20],
    ):
        assert phrase in text
    assert len(list(folder.glob("figures/*.svg"))) == len(list(folder.glob("figures/*.pdf"))) == 6
    assert (folder / "notes.txt").read_text() == "mine"
    assert not any(Path(name).exists() for name in ("archive", "models", "bulletins"))


@pytest.fixture(scope="module")
def shuffled(tmp_path_factory):
    """With a district that is smaller than a cell, and one whose crop area is not known."""
    surveys, districts = visit(), synthetic.districts().astype({"wheat_ha": float})
    surveys["incidence"] = np.random.default_rng(1).permutation(surveys["incidence"] > 0) * 1
    districts.loc[0, "geometry"] = districts.geometry[0].centroid.buffer(0.001)
    districts.loc[1, "wheat_ha"] = np.nan
    folder = tmp_path_factory.mktemp("shuffled")
    return studied(write_visit(folder, surveys, districts=districts), hindsight=True)


def test_with_shuffled_labels_the_spatial_folds_show_no_skill(shuffled):
    study, maps = shuffled

    assert [each.skill.skilful for each in study.results if each.skill] == [False] * 3
    assert "No skill was shown: on 90 held-out" in words(study, maps)
    assert "do not act on these maps" in words(study, maps)


def test_the_papers_protocol_agrees_with_scikit_learn(shuffled):
    study, _ = shuffled
    X = study.visit.values[study.selections[-1].index].to_numpy()
    y = study.visit.surveys["epidemic"].to_numpy()
    splits = StratifiedShuffleSplit(10, test_size=0.3, random_state=0).split(X, y)
    ours = study.result("paper", "logistic-knn").splits

    for (train, test), row in zip(splits, ours.itertuples(), strict=True):
        weights = relative_weights(X[train], y[train])[0]
        scaled = X / X[train].std(axis=0) * np.sqrt(weights)  # equation 8
        model = KNeighborsClassifier(row.k).fit(scaled[train], y[train])
        called, votes = model.predict(scaled[test]), model.predict_proba(scaled[test])[:, 1]
        expected = accuracy_score(y[test], called), f1_score(y[test], called)
        assert (row.accuracy, row.f1) == pytest.approx(expected)
        assert row.auc == pytest.approx(roc_auc_score(y[test], votes))
    mean_curve = study.roc_table().query("protocol == 'paper' and model == 'logistic-knn'")
    area = np.trapezoid(mean_curve["true_positive_rate"], mean_curve["false_positive_rate"])
    assert area == pytest.approx(ours["auc"].mean(), abs=0.01)


def test_in_hindsight_the_report_names_the_factors_from_after_the_survey(shuffled):
    study, maps = shuffled
    table = study.factor_table()
    later = table[table["last_date"] >= DAY]

    assert 0 < len(later) < len(table)
    named = words(study, maps).split("these do:")[1].split("\n")[0]
    assert [name for name in table["paper"] if f" {name} (" in named] == list(later["paper"])


def test_surveys_of_yes_and_no_allow_no_severity(shuffled):
    assert "These surveys allow none. Split at 1" in words(*shuffled)
    assert "severity" not in shuffled[1].legends


def test_every_district_has_its_area(shuffled):
    areas = shuffled[1].areas.query("map == 'knn'").set_index("district")
    tiny, unknown = areas.loc["Alder Vale"], areas.loc["Birch Hill"]
    land_ha = shuffled[1].region.districts.area[1] / 10_000

    mapped = tiny[tiny["class"] != "no data"]
    assert mapped["hectares"].sum() == synthetic.districts()["wheat_ha"][0]
    assert set(unknown["hectares_of"]) == {"land"}
    assert unknown["hectares"].sum() == pytest.approx(land_ha, rel=0.15)


def test_nothing_from_the_day_of_the_survey_on_is_read(tmp_path):
    before, _ = gathered(write_visit(tmp_path / "a", scenes=True))
    weather = season()
    weather.loc[weather["date"] >= str(DAY), ["rh_pct", "tmean_c"]] -= 3
    path = write_visit(tmp_path / "b", scenes=True, weather=weather)
    for day in (DAY, LATER):
        write_scene(path.parent, day)

    after, _ = gathered(path)
    hindsight, _ = gathered(path, hindsight=True)

    pd.testing.assert_frame_equal(after.values, before.values)
    assert not any(map(after.reads_later, after.factors))
    assert {"rh_flowering+1+11", f"ndvi_{LATER}"} <= set(hindsight.values) - set(after.values)
    last_before = f"ndvi_{DAY - timedelta(days=5)}"  # whose clouds a later scene could fill
    pd.testing.assert_series_equal(hindsight.values[last_before], after.values[last_before])


def test_surveys_and_cells_get_the_same_factors_by_ordinary_kriging(tmp_path):
    path = write_visit(tmp_path, scenes=True)
    found, history = gathered(path, flowering=date(2024, 9, 20))
    names = found.offered[-1]

    as_cells = factors_at(found, names, kriged_for(found, names, history), found.fields)

    pd.testing.assert_frame_equal(as_cells, found.values[names])
    path.write_text(path.read_text() + '[weather]\nkriging = "ordinary"')
    points = visit().assign(name=lambda table: table.index)
    humidity = Project.open(path).weather(points, "2024-09-15", "2024-09-25")["rh_pct"]
    np.testing.assert_allclose(found.values["rh_flowering-5+5"], humidity.mean("date"))


def test_a_visit_keeps_to_its_days_and_takes_flowering_from_another(tmp_path):
    first = visit().assign(date=DAY - timedelta(days=9), incidence=0.0, flowering="2024-09-18")
    first.loc[:2, "flowering"] = "2024-10-10"
    second = visit()
    second.loc[60:, "date"] = LATER
    path = write_visit(tmp_path, pd.concat([first, second]))

    one_day, _ = gathered(path)
    several, _ = gathered(path, last=LATER)

    assert one_day.surveys["value"].tolist() == second["incidence"][3:60].tolist()
    assert len(several.surveys) == 87
    assert several.left_out[TOO_LATE] == 3
    assert several.days_read("rh_flowering+1+7") == (date(2024, 9, 19), date(2024, 9, 25))


def test_scouts_date_their_districts_surveys_and_cells_alike(tmp_path):
    surveys = visit().assign(sowing=["2024-06-10"] * 9 + [None] * 81)
    path = write_visit(tmp_path, surveys, crop='scouts = "scouts.csv"')
    (tmp_path / "scouts.csv").write_text("district,flowering\nBirch Hill,2024-09-12\n")

    found, _ = gathered(path, flowering=date(2024, 9, 23))

    sown, flowering = np.isfinite(found.fields.sowing), found.fields.stage("flowering")
    assert [as_date(day).day for day in found.flowering[:3]] == [23, 12, 23]
    assert (flowering == found.flowering[found.fields.district])[~sown].all()
    assert as_date(np.median(flowering[sown])) < date(2024, 9, 22)  # sown early


def test_infection_in_one_corner_cannot_be_tested_and_says_so(tmp_path):
    surveys = visit(30).assign(incidence=0)
    surveys.loc[:5, ["lat", "lon", "incidence"]] = [-34.8, -19.7, 5]

    study, maps = studied(write_visit(tmp_path, surveys))

    assert not study.skilful
    assert "Skill could not be tested" in words(study, maps)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"day": "2024-09-28"}, r"No survey is dated 2024-09-28\..* 2024-09-27 \(90\)"),
        ({"date": None, "flowering": "2024-09-20"}, {}, "Of its 90 rows, none has a date"),
        (
            {"sprayed": ["yes"] * 90, "incidence": [None] * 10 + [1] * 80},
            {},
            "No row can be used. Left out, no value: 10. Left out, sprayed: 80.",
        ),
        ({"lat": -37.0}, {}, "No row can be used. Left out, gaps in the weather.*: 90"),
        ({"flowering": "2024-11-20"}, {}, "no factor's window has ended by 2024-09-27"),
        ({}, {"last": "2024-09-20"}, "Correct its last date"),
        ({}, {"flowering": "2023-09-20"}, "over 120 days"),
        ({}, {"model": "laso"}, "Did you mean 'lasso'"),
        ({}, {"severity": [1000]}, "0 severe. Each class of severity needs 10"),
        ({}, {"severity": [0]}, r"at which a field is infected \(incidence > 0\)"),
    ],
)
def test_a_study_that_cannot_be_made_says_why(tmp_path, change, options, message):
    project = Project.open(write_visit(tmp_path, visit().assign(**change)))

    with pytest.raises(InputError, match=message):
        project.study(**{"day": DAY} | options)
    assert not (tmp_path / "studies").exists()


def test_a_study_does_not_replace_the_surveys(tmp_path):
    path = write_visit(tmp_path)
    (tmp_path / "visit.csv").rename(tmp_path / "scores.csv")
    path.write_text(path.read_text().replace("visit.csv", "scores.csv"))

    with pytest.raises(InputError, match="would replace an input"):
        Project.open(path).study(DAY, out=tmp_path)


def test_a_class_of_severity_begins_above_its_limit(shuffled):
    amounts = np.repeat([0, 5, 10, 10.1], 10)
    surveys = pd.DataFrame({"value": amounts, "epidemic": (amounts > 0) * 1})

    grades = SeverityClasses.of(surveys, shuffled[0].epidemic, [10, 5])

    assert [grades.names[y] for y in grades.y[::10]] == ["healthy", "mild", "moderate", "severe"]
    steps = np.array([[0.2, 0.5, 0.9, 0.9, np.nan, 0.9], [0.9, np.nan, 0.1, 0.9, 0.9, np.nan]])
    np.testing.assert_array_equal(classes(steps), [0, 0, 1, 2, np.nan, np.nan])


@pytest.mark.parametrize("day", [date(2021, 4, 29), date(2021, 5, 10)])
def test_anhuis_factors_point_to_the_humidity_that_made_its_surveys(real_data, tmp_path, day):
    """Mean humidity over 13–27 April made both, and that of 24 April to 3 May the second."""
    study, _ = studied(real_data / "anhui/phytocast.toml", day=day, home=tmp_path)

    table = study.factor_table()
    best = table.iloc[0]
    assert (best["paper"], best["first_date"].day, best["last_date"].day) == (
        "H_RH_mid_-15",
        13,
        27,
    )
    assert table["weight"][table["name"].str.startswith("rh")].sum() > 0.8
    assert (table["last_date"] >= date(2021, 5, 3)).any() == (day.month == 5)
    assert len(study.visit.surveys) == 154
