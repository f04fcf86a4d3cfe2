"""A detection model's answers as columns, scores and figures, for spectra and plots alike."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from forecast.arrays import percent
from forecast.learning.answers import COVERAGE, Answers, Calibration, Odds
from forecast.learning.labelled import Labelled, class_names
from forecast.learning.scores import AmountScores, AnyScores, Estimate, Scores
from reports.drawing import distinct_colours, literal, open_frame
from reports.palette import INK, RISK
from reports.report import Report, missed_classes, verdict

NO_SKILL = "NO SKILL SHOWN: the model may be no better than chance. Do not act on it."
ANY_STRESS = "any stress"


def warning(scores: AnyScores) -> str:
    """What every file of a model without skill says; nothing for a model that has it."""
    return "" if scores.skilful else NO_SKILL


def with_verdict(table: pd.DataFrame, scores: AnyScores) -> pd.DataFrame:
    """A model without skill says so on every row, since rows travel without their report."""
    return table if scores.skilful else table.assign(verdict=NO_SKILL)


def stamped(figure: Figure, words: str) -> Figure:
    """With a banner, if there are any words."""
    if words:
        fill = RISK["high"]
        box = {"facecolor": fill.colour, "edgecolor": "none"}
        figure.suptitle(words, color=fill.ink, size=8, weight="bold", bbox=box)
    return figure


def cautions(scores: AnyScores, noun: str = "spectra") -> list[str]:
    """What someone must know before acting on a model that scored so."""
    return [verdict(scores, noun)] * (not scores.skilful) + missed_classes(scores, noun)


def answer_columns(
    answers: Answers, classes: Sequence[str], name: str = "predicted"
) -> pd.DataFrame:
    """The answer, its probabilities or its interval, and whether it lies beyond the training."""
    columns: dict[str, Any]
    if classes:
        columns = {name: class_names(classes, answers.predicted)}
        for class_name, chances in zip(classes, answers.detail.T, strict=False):
            columns[f"probability_{class_name}"] = chances.round(3)
    else:
        values = np.column_stack([answers.predicted, answers.detail])
        digits = 4 - int(np.log10(np.nanmax(abs(values), initial=1e-9)))
        names = name, f"{name}_low", f"{name}_high"
        columns = dict(zip(names, values.round(max(digits, 0)).T, strict=True))
    return pd.DataFrame(columns | {"beyond_training": np.where(answers.beyond, "yes", "")})


def beyond_note(count: int, total: int, noun: str, known: str | None = None) -> list[str]:
    note = (
        f"{count} of {total} {noun} lie beyond all the training {known or noun}, along their "
        "trend. They were given the end of that trend, and flagged. Check some in the field: "
        "ripening or drought can look the same."
    )
    return [note] if count else []


def in_thirds(rows: Labelled[Any]) -> Labelled[Any]:
    """Amounts as their low, middle and high thirds, for a figure. Classes stay as they are."""
    if not rows.is_amount:
        return rows
    thirds = [rows.y[rows.strata == third] for third in range(3)]
    words = zip(("low", "middle", "high"), thirds, strict=True)
    names = tuple(f"{word}: {part.min():.4g} to {part.max():.4g}" for word, part in words)
    return replace(rows, y=rows.strata, classes=names, ordered=True)


def _line(name: str, estimate: Estimate, form: str = ".3f") -> str:
    value, low, high = (f"{each:{form}}" for each in estimate)
    return f"{name}: {value} (95%: {low}{' to ' if estimate.low < 0 else '–'}{high})"


def score_lines(scores: AnyScores, rows: Labelled[Any]) -> list[str]:
    """Each score with its interval."""
    shuffled = f"Chance of doing as well with shuffled labels: {scores.p_value:.4f}"
    if isinstance(scores, AmountScores):
        return [
            _line("R²", scores.r2),
            _line("RMSE", scores.rmse, ".4g"),
            _line("Bias, predicted less measured", scores.bias, ".3g"),
            f"The {COVERAGE:.0%} prediction intervals held {percent(scores.coverage, 1)} of the "
            "amounts",
            *[f"No answer, scored as the mean: {scores.declined}"] * bool(scores.declined),
            shuffled,
        ]
    healthy = None if rows.healthy is None else rows.classes[rows.healthy]
    named = {
        "Overall accuracy (OA)": scores.accuracy,
        "Kappa": scores.kappa,
        "Weighted kappa, as the grades are ordered": scores.weighted_kappa,
        "Mean F1": scores.f1,
        f"AUC, {healthy} against the rest" if healthy else "AUC, mean of the classes": scores.auc,
        "Brier skill of the probabilities": scores.brier_skill,
    }
    lines = [_line(name, estimate) for name, estimate in named.items() if estimate]
    return [*lines, *_found(scores, rows), shuffled]


def _found(scores: Scores, rows: Labelled[Any]) -> list[str]:
    assert scores.confusion is not None
    count, sizes = len(rows.classes), scores.confusion.sizes
    counts, lines = scores.confusion.counts[:count, :count], []
    if scores.weighted_kappa:
        near = np.triu(np.tril(counts, 1), -1).sum()
        lines.append(f"Right, or one grade out: {near / scores.rows:.3f}")
    if rows.healthy is not None and 0 < sizes[rows.healthy] < scores.rows:
        stressed = np.arange(count) != rows.healthy
        found = counts[np.ix_(stressed, stressed)].sum() / (scores.rows - sizes[rows.healthy])
        cleared = counts[rows.healthy, rows.healthy] / sizes[rows.healthy]
        lines.append(f"Sensitivity to any stress: {found:.3f}, at a specificity of {cleared:.3f}")
    return [*lines, f"Largest class: {sizes.max() / scores.rows:.3f}"]


def add_held_out(report: Report, scores: AnyScores, rows: Labelled[Any], noun: str) -> None:
    """The scores and, for classes, the confusion matrix."""
    report.bullets(score_lines(scores, rows))
    if isinstance(scores, Scores):
        report.confusion(scores, noun)


def decision(calibration: Calibration | None, classes: Sequence[str]) -> list[str]:
    """How support becomes an answer, where that is not simply the likeliest class."""
    if not isinstance(calibration, Odds):
        return [f"Prediction interval: ± {calibration.width:.4g}"] if calibration else []
    lines, weights = [], np.divide(calibration.weights, min(calibration.weights))
    if np.ptp(weights):
        named = (f"{name} {weight:.3g}" for name, weight in zip(classes, weights, strict=True))
        lines.append(f"Class weights: {', '.join(named)}")
    if calibration.healthy is not None:
        lines.append(
            "Threshold for the sensitivity asked: called stressed once the probability of not "
            f"being {classes[calibration.healthy]} reaches {calibration.threshold:.3f}"
        )
    return lines


def _contests(rows: Labelled[Any], answers: Answers) -> dict[str, tuple[Any, Any]]:
    """For each class against the rest: which judged rows are of it, and their probabilities."""
    y, chances = rows.y[answers.judged], answers.detail[answers.judged]
    found = {
        name: (y == code, chances[:, code])
        for code, name in enumerate(rows.classes)
        if code != rows.healthy
    }
    if rows.healthy is not None and len(rows.classes) > 2:
        found = {ANY_STRESS: (y != rows.healthy, 1 - chances[:, rows.healthy])} | found
    return {name: pair for name, pair in found.items() if 0 < pair[0].sum() < len(y)}


def roc_table(rows: Labelled[Any], answers: Answers) -> pd.DataFrame:
    """The sensitivity and specificity at each threshold of probability, for each class."""
    points: list[tuple[Any, ...]] = []
    for name, pair in _contests(rows, answers).items():
        alarms, found, thresholds = roc_curve(*pair)
        points += zip([name] * len(found), thresholds.clip(max=1), found, 1 - alarms, strict=True)
    return pd.DataFrame(points, columns=["class", "threshold", "sensitivity", "specificity"])


def skill_chart(rows: Labelled[Any], answers: Answers, words: str = "") -> Figure:
    """Held-out answers against the truth: ROC and reliability curves, or amounts and errors."""
    figure = Figure(figsize=(7.1, 3.3))
    figure.subplots_adjust(left=0.09, right=0.98, bottom=0.14, top=0.84, wspace=0.28)
    left, right = figure.subplots(1, 2)
    (_amount_panels if rows.is_amount else _class_panels)(left, right, rows, answers)
    return stamped(figure, words)


def _class_panels(roc: Axes, reliability: Axes, rows: Labelled[Any], answers: Answers) -> None:
    contests, curves, lines = _contests(rows, answers), roc_table(rows, answers), {}
    for name, colour in zip(contests, distinct_colours(len(contests)), strict=True):
        curve = curves[curves["class"] == name]
        alarms, found = 1 - curve["specificity"], curve["sensitivity"]
        (line,) = roc.plot(alarms, found, color=colour, linewidth=1.2)
        lines[line] = f"{literal(name[:25])}, AUC {np.trapezoid(found, alarms):.2f}"
        truth, chances = contests[name]
        bins = pd.DataFrame({"said": chances, "true": truth}).groupby(
            (chances * 5).clip(max=4) // 1
        )
        means = bins.mean()[bins.size() >= 5]
        reliability.plot(means["said"], means["true"], "o-", color=colour, ms=3, linewidth=1)
    roc.legend(list(lines)[:8], list(lines.values())[:8], loc=4, frameon=False, fontsize=7)
    label_panel(roc, "ROC curve, held out", "False alarms (1 − specificity)", "Sensitivity")
    label_panel(reliability, "Are the probabilities right?", "Probability given", "Share that were")
    for axes in (roc, reliability):
        axes.axline((0, 0), slope=1, color="#999999", linewidth=0.6, zorder=0)
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))


def _amount_panels(fit: Axes, errors: Axes, rows: Labelled[Any], answers: Answers) -> None:
    dots: dict[str, Any] = {"ms": 2.5, "alpha": 0.6, "color": distinct_colours(1)[0], "mew": 0}
    fit.plot(rows.y, answers.predicted, "o", **dots)
    fit.axline((rows.y.min(),) * 2, slope=1, color=INK, linewidth=0.6)
    errors.plot(answers.predicted, rows.y - answers.predicted, "o", **dots)
    for end in answers.detail.T:
        errors.plot(answers.predicted, end - answers.predicted, "_", color="#999999", ms=3)
    errors.axhline(0, color=INK, linewidth=0.6)
    label_panel(fit, "Held-out predictions", "Measured", "Predicted")
    title = f"Errors, and the ends of the {COVERAGE:.0%} intervals"
    label_panel(errors, title, "Predicted", "Measured less predicted")


def label_panel(axes: Axes, title: str, across: str = "", up: str = "") -> None:
    axes.set_title(literal(title), loc="left", size=8, pad=3)
    axes.set_xlabel(literal(across), size=7.5)
    axes.set_ylabel(literal(up), size=7.5)
    open_frame(axes, 7)
