"""The reports of ``spectra fit`` and ``spectra score``, in Markdown that also reads as text."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from forecast.arrays import Ints
from forecast.models.confusion import Confusion
from forecast.spectra.evaluation import Validation
from forecast.spectra.model import StressModel, cautions
from forecast.spectra.plan import Plan
from forecast.spectra.spectra import describe
from reports import markdown
from reports.markdown import escaped

_DECLINED = "no answer"


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "–" if np.isnan(value) else f"{value:.1e}" if 0 < value < 1e-3 else f"{value:.3f}"
    return str(value)


def _table(frame: pd.DataFrame) -> str:
    return markdown.table([[*map(_cell, row)] for row in [frame.columns, *frame.to_numpy(object)]])


def _bullets(lines: Sequence[str]) -> str:
    return "\n".join(f"- {escaped(line)}" for line in lines)


def _joined(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def scores(y: Ints, predicted: Ints, classes: tuple[str, ...], by: pd.DataFrame) -> str:
    """A spectrum that the model declined counts as wrong."""
    count, right = len(classes), predicted == y
    counts = np.zeros((count + 1, count + 1), dtype=int)
    np.add.at(counts, (y, np.where(predicted < 0, count, predicted)), 1)
    confusion = Confusion((*classes, _DECLINED), counts)
    low, high = binomtest(right.sum(), len(y)).proportion_ci(method="wilson")
    by_class = {
        "Class": confusion.classes,
        "Spectra": counts.sum(axis=1),
        "Producer's accuracy": confusion.producers_accuracy,
        "User's accuracy": confusion.users_accuracy,
        "F1": confusion.f1,
        "Specificity": confusion.specificity,
    }
    matrix = pd.DataFrame(counts[:count], list(classes), list(confusion.classes))
    matrix = matrix.iloc[:, : count + bool(counts[:, count].any())]
    return _joined(
        *(f"**{escaped(caution)}**" for caution in cautions(y, predicted, classes)),
        _bullets(
            [
                f"Overall accuracy (OA): {confusion.accuracy:.3f} (95%: {low:.3f}–{high:.3f})",
                f"Kappa: {_cell(confusion.kappa)}",
                f"Mean F1: {np.nanmean(confusion.f1[:count]):.3f}",
                f"Largest class: {np.bincount(y).max() / len(y):.3f}",
            ]
        ),
        _table(pd.DataFrame(by_class)[:count]),
        "Confusion matrix; rows are the reference, columns the prediction:",
        _table(matrix.reset_index(names="Reference", allow_duplicates=True)),
        *(_accuracy_by(cells, y, right, classes) for _, cells in by.items()),
    )


def _accuracy_by(cells: pd.Series, y: Ints, right: Ints, classes: tuple[str, ...]) -> str:
    rows = []
    for value in sorted(set(cells)):
        here = (cells == value).to_numpy()
        found = pd.Series(right[here]).groupby(y[here]).mean().reindex(range(len(classes)))
        rows.append([value or "(empty)", here.sum(), right[here].mean(), *found])
    header = [cells.name, "Spectra", "OA", *(f"{name} found" for name in classes)]
    return f"Accuracy by {escaped(cells.name)}:\n\n{_table(pd.DataFrame(rows, columns=header))}"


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


def fit_report(
    model: StressModel,
    validation: Validation,
    by: pd.DataFrame,
    *,
    recipe: str,
    group: str | None,
    notes: Sequence[str],
    traits: Mapping[str, pd.DataFrame],
) -> str:
    y, repeats = model.samples.y, len(validation.predicted)
    accuracy = (validation.predicted == y).mean(axis=1)
    folds = len(validation.fold_plans) // repeats
    held_out = (
        f"{folds} folds, each holding out whole values of {escaped(group)}."
        if group
        else f"{folds} random folds. If several spectra come from one plant, plot or day, these "
        "scores are too high: set --group."
    )
    return _joined(
        f"# {escaped(model.label)} from {len(y)} spectra, by {recipe}",
        _bullets(notes),
        f"## Held-out scores\n\n{held_out} Every choice was made again without the held-out fold.",
        scores(y, model.held_out, model.classes, by),
        f"Over {repeats} repeats, of which the first is above, OA averages {accuracy.mean():.3f} "
        f"and runs from {accuracy.min():.3f} to {accuracy.max():.3f}." * (repeats > 1),
        "## The saved model",
        _bullets(_choices(model, validation)),
        _joined("## Ruled out", _bullets(model.plan.skipped)) * bool(model.plan.skipped),
        *(f"## {title}\n\n{_table(table)}" for title, table in traits.items()),
    )


def score_report(
    model: StressModel, y: Ints, predicted: Ints, by: pd.DataFrame, notes: Sequence[str]
) -> str:
    before = (model.held_out == model.samples.y).mean()
    return _joined(
        f"# {escaped(model.label)}: a saved {model.plan.recipe} model on {len(y)} spectra",
        _bullets(notes),
        scores(y, predicted, model.classes, by),
        f"When it was fitted, the model's held-out OA was {before:.3f}.",
    )
