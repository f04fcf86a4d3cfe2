"""The reports of ``spectra fit`` and ``spectra score``."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from forecast.arrays import Ints
from forecast.learning.labelled import Labelled
from forecast.learning.scores import Scores
from forecast.spectra.detector import Plan
from forecast.spectra.model import StressModel, Validation
from forecast.spectra.spectra import Spectra, describe
from reports.report import Report, missed_classes, verdict


def cautions(scores: Scores) -> list[str]:
    """What someone must know before acting on a model that scored so."""
    return [verdict(scores, "spectra")] * (not scores.skilful) + missed_classes(scores, "spectra")


def fit_report(
    model: StressModel,
    validation: Validation,
    by: pd.DataFrame,
    *,
    recipe: str,
    group: str | None,
    notes: Sequence[str],
    traits: Mapping[str, pd.DataFrame],
) -> Report:
    """``by`` has the columns to give accuracy by, and ``traits`` further tables by their title."""
    report = Report(f"{model.label} from {len(model.samples)} spectra, by {recipe}")
    report.bullets(notes)
    report.heading("Held-out scores")
    repeats = len(validation.predicted)
    folds = len(validation.fold_plans) // repeats
    report.say(
        f"{folds} folds, each holding out whole values of {group}."
        if group
        else f"{folds} random folds. If several spectra come from one plant, plot or day, these "
        "scores are too high: set --group.",
        "Every choice was made again without the held-out fold.",
    )
    add_scores(report, model.scores, model.samples, model.held_out, by)
    if repeats > 1:
        accuracy = (validation.predicted == model.samples.y).mean(axis=1)
        report.say(
            f"Over {repeats} repeats, of which the first is above, OA averages {accuracy.mean():.3f}",
            f"and runs from {accuracy.min():.3f} to {accuracy.max():.3f}.",
        )
    report.heading("The saved model")
    report.bullets(_choices(model, validation))
    if model.plan.skipped:
        report.heading("Ruled out")
        report.bullets(model.plan.skipped)
    for title, table in traits.items():
        report.heading(title)
        report.table(list(table.columns), table.to_numpy(object))
    return report


def score_report(
    model: StressModel,
    rows: Labelled[Spectra],
    predicted: Ints,
    by: pd.DataFrame,
    notes: Sequence[str],
) -> Report:
    """A saved model's scores on spectra that it was not fitted to."""
    report = Report(f"{model.label}: a saved {model.plan.recipe} model on {len(rows)} spectra")
    report.bullets(notes)
    add_scores(report, Scores.of_classes(rows, predicted), rows, predicted, by)
    report.say(
        f"When it was fitted, the model's held-out OA was {model.scores.accuracy.value:.3f}."
    )
    return report


def add_scores(
    report: Report, scores: Scores, rows: Labelled[Spectra], predicted: Ints, by: pd.DataFrame
) -> None:
    """A spectrum that the model declined counts as wrong."""
    report.verdict(scores, "spectra")
    report.say(*missed_classes(scores, "spectra"))
    named = {"Overall accuracy (OA)": scores.accuracy, "Kappa": scores.kappa, "Mean F1": scores.f1}
    lines = [
        f"{name}: {value:.3f} (95%: {low:.3f}–{high:.3f})"
        for name, (value, low, high) in named.items()
    ]
    report.bullets([*lines, f"Largest class: {np.bincount(rows.y).max() / len(rows):.3f}"])
    report.confusion(scores, "spectra")
    right, codes = predicted == rows.y, range(len(rows.classes))
    for column, cells in by.items():
        table = []
        for value in sorted(set(cells)):
            here = (cells == value).to_numpy()
            found = pd.Series(right[here]).groupby(rows.y[here]).mean().reindex(codes)
            table.append([value or "(empty)", here.sum(), right[here].mean(), *found])
        report.say(f"Accuracy by {column}:")
        report.table([column, "Spectra", "OA", *(f"{name} found" for name in rows.classes)], table)


def _classifier(plan: Plan) -> str:
    settings = ", ".join(f"{name} = {value:.4g}" for name, value in plan.settings.items())
    steps = ", ".join(plan.steps) or "no preprocessing"
    return f"{plan.classifier}{settings and f' ({settings})'} after {steps}"


def _choices(model: StressModel, validation: Validation) -> list[str]:
    plan, folds = model.plan, validation.fold_plans
    chosen = Counter(name for each in folds for name in each.feature_names)
    features = ", ".join(f"{name} ({chosen[name]})" for name in plan.feature_names)
    recipes = Counter(each.recipe for each in folds)
    return [
        f"Recipe: {plan.recipe}; the folds chose "
        + ", ".join(f"{name} ({times})" for name, times in recipes.most_common()),
        f"Wavelengths needed: {describe(model.detector.nm)}",
        *(f"{stage}: {result}" for stage, result in plan.trail.items()),
        f"Features, and how many of {len(folds)} folds chose each: {features}"
        if features
        else "Features: every band",
        *[f"Designed index: {plan.designed}"] * bool(plan.designed),
        f"Classifier: {_classifier(plan)}",
        *(f"Also votes: {_classifier(second)}" for second in plan.seconds),
    ]
