"""The papers' own tables: preprocessings, single indices, and the steps of feature selection.

Accuracies are held out, with every choice made again in each fold. What describes a choice, such as
the bands or a threshold, is of all the samples.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline

from forecast.arrays import Floats, Ints, mean_of_known, percent
from forecast.detection.spectra.detector import DESIGNED, Plan
from forecast.detection.spectra.indices import NARROWBAND, index_values
from forecast.detection.spectra.papers import Choices, Stepwise, stepwise, tuned, tvif_svm
from forecast.detection.spectra.preprocess import possible_steps, preprocess
from forecast.detection.spectra.recipes import MOST_TO_CHOOSE_ON, choose
from forecast.detection.spectra.separability import (
    IndexSearch,
    best_threshold,
    jm_distances,
    ranking,
    spearman,
    threshold_accuracy,
)
from forecast.detection.spectra.spectra import RuledOutError, Spectra
from forecast.learning.estimators import classifier
from forecast.learning.labelled import Fold, Labelled, Target, class_names
from forecast.learning.scores import AmountScores, Confusion, Scores
from forecast.progress import Progress, silently

PREPROCESSINGS = ("reflectance", "continuum", "derivative", "snv", "3sv")
FINDERS = ("CARS", "SPA", "PCA")
_BEST_INDICES = 6
_MOST_PAIRS = 6
_COMPONENTS = 4  # as in the sheath blight paper


@dataclass
class Comparison:
    """Models that are scored on the same folds. ``by`` has columns to split the accuracy by.

    Each method returns its tables by name, the main one first, and lists in ``skipped`` what the
    wavelengths ruled out.
    """

    samples: Labelled[Spectra]
    splits: Sequence[Fold]
    models: Sequence[str]
    by: pd.DataFrame = field(default_factory=pd.DataFrame)
    progress: Progress = silently
    skipped: list[str] = field(default_factory=list)
    _matrices: list[dict[str, Any]] = field(default_factory=list)
    _parts: list[dict[str, Any]] = field(default_factory=list)

    def preprocessings(self) -> dict[str, pd.DataFrame]:
        """TVIF after each preprocessing (nitrogen and mosaic, Table 6 and Figure 3)."""
        samples, rows, bands = self.samples, [], []
        for name in self.progress(PREPROCESSINGS, "Comparing preprocessings"):
            wanted = ("vnir",) if name == "reflectance" else ("vnir", name)
            steps, reasons = possible_steps(samples.X.nm, wanted)
            self.skipped += [reason for reason in reasons if reason not in self.skipped]
            if name != "reflectance" and name not in steps:
                continue
            choices = Choices(steps, "rf")  # which needs no tuning, and is replaced below
            plans = [choose(tvif_svm, samples[train], choices) for train, _ in self.splits]
            whole = choose(tvif_svm, samples, choices)
            for model in self.models:
                row = {"preprocessing": name, "classifier": model}
                row |= self._scored(self._held_out(plans, model), **row)
                if not samples.is_amount:
                    fitted = self._predicted(whole, model, samples, samples.X)
                    row |= {"oa_on_training": np.mean(fitted == samples.y)}
                rows.append(row | {"bands": ", ".join(whole.feature_names)})
            bands.append(
                self._separability(preprocess(samples.X, steps)).assign(preprocessing=name)
            )
        return self._with_details({"preprocessings": pd.DataFrame(rows), "bands": pd.concat(bands)})

    def _separability(self, spectra: Spectra) -> pd.DataFrame:
        X, y = np.nan_to_num(spectra.values), self.samples.y
        table = pd.DataFrame({"nm": spectra.nm})
        if self.samples.is_amount:
            return table.assign(spearman=spearman(X, y, ordered=True), mean=X.mean(axis=0))
        means = {
            f"mean {name}": X[y == c].mean(axis=0) for c, name in enumerate(self.samples.classes)
        }
        return table.assign(threshold_accuracy=threshold_accuracy(X, y), **means)

    def indices(self) -> dict[str, pd.DataFrame]:
        """Each index alone, best first (leaf blast, Tables 3 to 5; nitrogen and mosaic, Table 5).

        All are scored by thresholds or, for an amount, a straight line; the best six by the models.
        """
        samples, tables = self.samples, {}
        values, self.skipped = index_values(samples.X, NARROWBAND.values())
        self.skipped += [name for name, index in values.items() if not np.isfinite(index).all()]
        values = {name: index for name, index in values.items() if name not in self.skipped}
        plans = {name: [Plan("index", (), (), (name,))] * len(self.splits) for name in values}
        try:
            search, *searches = map(_searched, [samples, *(samples[t] for t, _ in self.splits)])
        except RuledOutError:
            self.skipped.append(DESIGNED)
        else:
            values[DESIGNED] = search.index_(samples.X)
            plans[DESIGNED] = [Plan("index", (), (), designed=each.index_) for each in searches]
            edge = search.edge_scores_.rename_axis("nm").reset_index(name="fisher_score")
            pairs = search.pair_correlations_.rename_axis(index="nir_nm", columns="red_nm").stack()
            tables = {"edge-scores": edge, "band-pairs": pairs.reset_index(name="correlation")}
        if not values:
            raise RuledOutError("These wavelengths give none of the indices.")
        table, rows = ranking(values, samples.y, ordered=samples.ordered, seed=0), []
        for rank, name in enumerate(self.progress(list(table.index), "Comparing indices")):
            simplest = "line" if samples.is_amount else "threshold"
            found = {simplest: self._by_one_feature(plans[name])}
            for model in self.models if rank < _BEST_INDICES else ():
                found[model] = self._held_out(plans[name], model)
            rows.append(_by_pair(values[name], samples))
            for model, predicted in found.items():
                scores = self._scored(predicted, index=name, classifier=model)
                rows[-1] |= {f"{model}_{score}": value for score, value in scores.items()}
        labels = samples.y if samples.is_amount else class_names(samples.classes, samples.y)
        best = {"label": labels} | {name: values[name] for name in table.index[:_BEST_INDICES]}
        table = table.join(pd.DataFrame(rows, table.index)).reset_index()
        return self._with_details(
            {
                "indices": table,
                "index-values": pd.DataFrame(best).iloc[samples.y.argsort(kind="stable")],
                **tables,
            }
        )

    def _by_one_feature(self, plans: Sequence[Plan]) -> Target:
        y = self.samples.y
        predicted = np.empty_like(y)
        for plan, (train, test) in zip(plans, self.splits, strict=True):
            index = plan.features(self.samples.X)[:, 0]
            if self.samples.is_amount:
                line = np.linalg.lstsq(np.c_[index[train], np.ones(len(train))], y[train])[0]
                predicted[test] = np.polyval(line, index[test])
            else:
                predicted[test] = threshold_classes(index[train], y[train], index[test])
        return predicted

    def features(self) -> dict[str, pd.DataFrame]:
        """The sheath blight paper's selection, step by step (its Table 4, Figures 4, 5 and 7)."""
        parts = [self.samples, *(self.samples[train] for train, _ in self.splits)]
        whole, *folds = (
            stepwise(part.at_most(MOST_TO_CHOOSE_ON, 0), Choices())
            for part in self.progress(parts, "Selecting on all spectra and in each fold")
        )
        self.skipped, rows = list(whole.plan.skipped), []
        for name in ("stepwise", *FINDERS):
            count = len(_keeping(whole, name).feature_names)
            for model in self.models:
                row = {"features": name + " bands" * (name in FINDERS), "classifier": model}
                predicted = self._held_out([_keeping(fold, name) for fold in folds], model)
                rows.append(row | {"count": count} | self._scored(predicted, **row, recall=True))
        if not self.samples.is_amount:
            row = {"features": "principal components", "classifier": "lda"}
            predicted = self._by_components(whole.plan.steps)
            rows.append(row | {"count": _COMPONENTS} | self._scored(predicted, **row, recall=True))
        return self._with_details({"classifiers": pd.DataFrame(rows), **self._steps(whole, folds)})

    def _steps(self, whole: Stepwise, folds: Sequence[Stepwise]) -> dict[str, pd.DataFrame]:
        chosen = [(name, nm) for name in FINDERS for nm in _keeping(whole, name).bands or ()]
        score, names = "r2" if self.samples.is_amount else "accuracy", whole.plan.feature_names
        curves = [
            (name, *point)
            for name in ("CARS", "RF-RFE")
            for point in whole.steps[name].scores_.items()
        ]
        pca, X = whole.steps["PCA"], np.nan_to_num(whole.plan.features(self.samples.X))
        shares = enumerate(pca.variances_, 1)
        components = [f"PC{number} ({percent(share, 1)})" for number, share in shares]
        times = [sum(name in fold.plan.feature_names for fold in folds) for name in names]
        kept = pd.DataFrame({"feature": names, "folds_that_chose_it": times})
        if not self.samples.is_amount:
            kept["jm"] = jm_distances(X, self.samples.y).mean(axis=0)
        return {
            "chosen-bands": pd.DataFrame(chosen, columns=["method", "nm"]),
            "by-count": pd.DataFrame(curves, columns=["method", "features", f"inner_{score}"]),
            "loadings": pd.DataFrame(
                {"nm": whole.nm, **dict(zip(components, pca.loadings_, strict=True))}
            ),
            "kept-features": kept.assign(
                spearman=spearman(X, self.samples.y, ordered=self.samples.ordered)
            ),
        }

    def _by_components(self, steps: Sequence[str]) -> Ints:
        X, y = np.nan_to_num(preprocess(self.samples.X, steps).values), self.samples.y
        predicted = np.empty_like(y)
        for train, test in self.splits:
            pca = PCA(min(_COMPONENTS, X.shape[1], len(train)), random_state=0)
            model = make_pipeline(pca, classifier("lda")).fit(X[train], y[train])
            predicted[test] = model.predict(X[test])
        return predicted

    def _predicted(self, plan: Plan, model: str, known: Labelled[Spectra], new: Spectra) -> Target:
        plan = tuned(replace(plan, classifier=model), known.at_most(MOST_TO_CHOOSE_ON, 0))
        return plan.fit(known).predict(new)

    def _held_out(self, plans: Sequence[Plan], model: str) -> Target:
        """Each fold's own features under one model."""
        predicted = np.empty_like(self.samples.y)
        for plan, (train, test) in zip(plans, self.splits, strict=True):
            predicted[test] = self._predicted(
                plan, model, self.samples[train], self.samples.X[test]
            )
        return predicted

    def _scored(self, predicted: Target, *, recall: bool = False, **named: str) -> dict[str, Any]:
        """The scores and the verdict. The confusion matrix and the split are kept as ``named``."""
        samples = self.samples
        if samples.is_amount:
            errors = AmountScores.of(samples, predicted, np.full((len(samples), 2), np.nan))
            self._split((predicted - samples.y) ** 2, "rmse", named)
            return {
                "r2": errors.r2.value,
                "rmse": errors.rmse.value,
                "skill": _said(errors.skilful),
            }
        scores = Scores.of_classes(samples, predicted)
        assert scores.confusion is not None
        self._matrices += [named | row for row in _matrix(scores.confusion, samples.classes)]
        self._split(predicted == samples.y, "oa", named)
        found = {"oa": scores.accuracy.value, "kappa": scores.kappa.value}
        if recall:
            stresses = [code for code in range(len(samples.classes)) if code != samples.healthy]
            confusion = scores.confusion
            by_class = confusion.producers_accuracy, confusion.specificity, confusion.f1
            means = (float(mean_of_known(values[stresses])) for values in by_class)
            found |= dict(zip(("recall", "specificity", "f1"), means, strict=True))
        return found | {"skill": _said(scores.skilful)}

    def _split(self, values: Floats, score: str, named: Mapping[str, str]) -> None:
        for column, cells in self.by.items():
            for value, part in pd.Series(values).groupby(cells.to_numpy()):
                mean = np.sqrt(part.mean()) if score == "rmse" else part.mean()
                self._parts.append(
                    {**named, "by": column, "value": value, "spectra": len(part), score: mean}
                )

    def _with_details(self, tables: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
        details = {"confusion": self._matrices, "accuracy-by": self._parts}
        return tables | {name: pd.DataFrame(rows) for name, rows in details.items() if rows}


def _said(skilful: bool) -> str:
    return "shown" if skilful else "no skill"


def _matrix(confusion: Confusion, classes: Sequence[str]) -> list[dict[str, Any]]:
    return [
        {
            "reference": name,
            **{
                f"as {c}": n for c, n in zip(confusion.classes, confusion.counts[code], strict=True)
            },
            "producers_accuracy": confusion.producers_accuracy[code],
            "users_accuracy": confusion.users_accuracy[code],
        }
        for code, name in enumerate(classes)
    ]


def _keeping(found: Stepwise, name: str) -> Plan:
    """The plan with the bands of one finder alone; under any other name, as it is."""
    if name not in FINDERS:
        return found.plan
    bands = tuple(np.sort(found.nm[found.steps[name].chosen_]).tolist())
    return replace(found.plan, bands=bands, indices=())


def _searched(samples: Labelled[Spectra]) -> IndexSearch:
    return IndexSearch(samples.X.nm, ordered=samples.ordered).fit(samples.X.values, samples.y)


def threshold_classes(train: Floats, y: Ints, test: Floats) -> Ints:
    """Classes by one feature: the best threshold between each two classes casts a vote."""
    codes = np.unique(y)
    votes = np.zeros((len(test), len(codes)))
    for i, j in combinations(range(len(codes)), 2):
        a, b = train[y == codes[i]], train[y == codes[j]]
        cut = best_threshold(a[:, None], b[:, None])[0][0]
        first = test <= cut if a.mean() <= b.mean() else test >= cut
        votes[:, i] += first
        votes[:, j] += ~first
    return np.asarray(codes[votes.argmax(axis=1)])


def _by_pair(index: Floats, samples: Labelled[Spectra]) -> dict[str, float]:
    """The JM distance and the best threshold between each two classes, unless they are many."""
    pairs, found = list(combinations(range(len(samples.classes)), 2)), {}
    for first, second in pairs if len(pairs) <= _MOST_PAIRS else ():
        name = f"{samples.classes[first]} / {samples.classes[second]}"
        a, b = (index[samples.y == code, None] for code in (first, second))
        if len(pairs) > 1:
            both = np.isin(samples.y, (first, second))
            found[f"jm {name}"] = float(jm_distances(index[both, None], samples.y[both])[0, 0])
        found[f"cut {name}"] = float(best_threshold(a, b)[0][0])
    return found
