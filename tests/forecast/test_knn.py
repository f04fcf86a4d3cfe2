import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import f_classif
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import check_estimator

from forecast.learning.estimators import L1FisherSelector, LogisticWeightedKNN
from forecast.learning.labelled import deal_folds
from forecast.learning.logistic import fisher_score, relative_weights
from forecast.learning.selection import BestModel


def sample(rows=200, columns=6, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns))
    chance = 1 / (1 + np.exp(-(2 * X[:, 0] - X[:, 1])))
    return X, (random.random(rows) < chance).astype(int), chance


@pytest.mark.parametrize(
    "estimator",
    [LogisticWeightedKNN(), L1FisherSelector(), BestModel(force="logistic-knn", n_folds=3)],
    ids=repr,
)
@pytest.mark.filterwarnings("ignore")
def test_estimators_keep_scikit_learns_contract(estimator):
    results = check_estimator(estimator, on_fail=None)

    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


def test_weights_match_the_r_package_rwa(real_data):
    table = pd.read_csv(real_data / "relative-weights/factors.csv")

    weights, r2 = relative_weights(table.iloc[:, 2:].to_numpy(), table["epidemic"].to_numpy())

    assert weights == pytest.approx([0.46458219, 0.12568757, 0.27727289, 0.13245735], abs=1e-6)
    assert r2 == pytest.approx(0.30188607, abs=1e-6)


def test_copies_share_a_weight_and_a_constant_gets_none():
    X, y, _ = sample(columns=2)

    weights, _ = relative_weights(np.c_[X, 3 * X[:, 0] + 1, np.full(len(X), 0.1)], y)

    assert weights[0] == pytest.approx(weights[2])
    assert weights[3] == pytest.approx(0, abs=1e-12)
    assert weights.sum() == pytest.approx(1)


@pytest.mark.filterwarnings("error")
def test_perfect_separation_gives_the_weight_to_the_separating_factor():
    X = sample()[0]
    y = (X[:, 2] > 0).astype(int)

    assert relative_weights(X, y)[0][2] > 0.95
    chance = BestModel(force="logistic-knn").fit(X, y).predict_proba(X)[:, 1]
    assert 0 < chance.min() < 0.05 < 0.95 < chance.max() < 1


def test_the_fisher_score_is_the_anova_f_rescaled():
    X, y, _ = sample()

    assert fisher_score(X, y) * (len(y) - 2) == pytest.approx(f_classif(X, y)[0])


def test_selection_finds_planted_factors_once_each():
    X, y, _ = sample(400, 60)

    kept = L1FisherSelector(max_factors=2).fit(np.c_[X, X[:, 0]], y).get_support(indices=True)

    assert sorted(kept % 60) == [0, 1]


def test_votes_match_scikit_learn_with_the_papers_distance():
    X, y, _ = sample()
    new, ours = sample(seed=1)[0], LogisticWeightedKNN(k=7).fit(X, y)
    theirs = KNeighborsClassifier(7, metric_params={"w": ours.weights_ / X.var(axis=0)})

    assert ours.predict_proba(new) == pytest.approx(theirs.fit(X, y).predict_proba(new))


def test_tied_neighbours_all_vote():
    model = LogisticWeightedKNN(k=1).fit([[0], [0], [0], [0], [5]], [1, 0, 0, 0, 1])

    assert model.predict_proba([[0]])[0, 1] == 0.25


def test_probabilities_are_calibrated():
    new, _, truth = sample(3000, seed=1)

    chance = BestModel(force="logistic-knn").fit(*sample(800)[:2]).predict_proba(new)[:, 1]

    for low in (0, 0.25, 0.5, 0.75):
        band = (chance >= low) & (chance < low + 0.25)
        assert chance[band].mean() == pytest.approx(truth[band].mean(), abs=0.06)


def test_noise_gives_about_the_base_rate():
    X, y = sample(150, 80)[0], np.arange(150) % 3 == 0

    chance = (
        BestModel(force="logistic-knn").fit(X, y).predict_proba(sample(500, 80, seed=1)[0])[:, 1]
    )

    assert chance.mean() == pytest.approx(1 / 3, abs=0.04)
    assert chance.std() < 0.08


@pytest.mark.parametrize("most", [3, 10, 40])
def test_folds_hold_out_each_group_whole_and_once(most):
    y, groups = sample()[1], np.arange(200) // 9

    splits = deal_folds(y, groups, most)

    assert sorted(np.concatenate([test for _, test in splits])) == list(range(200))
    assert all(set(groups[train]).isdisjoint(groups[test]) for train, test in splits)
