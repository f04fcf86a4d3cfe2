"""The parts of a training report that hold for any table: scores, rivals and weights."""

from collections.abc import Mapping

import numpy as np

from forecast.models.skill import SCORES, Estimate
from forecast.training.nested import RANDOM_SPLITS, Evaluation, HeldOutBy
from reports.report import Report
from reports.training import figures

_NAMES = ("AUC", "Brier skill", "Accuracy", "F1", "Kappa")
_HELD_OUT = {
    "season": "Each season held out",
    "block": "Each block of space held out",
    "group": "Each group held out",
    "row": "Random rows held out (optimistic)",
}


def interval(estimate: Estimate) -> str:
    return f"{estimate.value:.3f} ({estimate.low:.2f} to {estimate.high:.2f})"


def add_evaluation(
    report: Report, evaluation: Evaluation, by: HeldOutBy, weights: Mapping[str, float]
) -> None:
    report.heading("Model")
    if evaluation.thresholds is None:
        rate = evaluation.model.base_rate
        report.say(
            f"No model is shown to beat the base rate of {rate:.0%}, so there is no risk class."
        )
    else:
        moderate, high = evaluation.thresholds
        report.say(
            f"{evaluation.model.name}. Risk is moderate from {moderate:.0%}, high from {high:.0%}."
        )
    heaviest = sorted(weights.items(), key=lambda pair: -pair[1])[:12]
    if shown := {label: weight for label, weight in heaviest if weight > 0}:
        report.say(f"It reads {len(weights)} factors. The heaviest: {'; '.join(list(shown)[:3])}.")
        report.figure(figures.weights(shown))

    report.heading("Skill of the whole procedure")
    report.say(
        "Every fold chooses its own model, settings and thresholds. Brier skill is against the",
        "base rate: at 0 or below, the model adds nothing. Accuracy, F1 and kappa take high risk",
        "as the forecast of an epidemic. Intervals are 95%; for the 7:3 splits they are the range.",
    )
    at_random = (
        Estimate(row.mean(), row.min(), row.max())
        for row in np.nan_to_num(evaluation.random_splits)
    )
    report.table(
        ["Score", _HELD_OUT[by], f"{RANDOM_SPLITS} random 7:3 splits (optimistic)"],
        [
            (name, interval(getattr(evaluation.skill, score)), interval(optimistic))
            for name, score, optimistic in zip(_NAMES, SCORES, at_random, strict=True)
        ],
    )
    report.figure(figures.curves(evaluation.held_out))

    report.heading("Candidates")
    report.say(
        "Each in the same folds. The best of so many looks better than it is.",
        "Pooling folds lowers every AUC, as the base rate's shows: a fold that lacks a bad season",
        "expects less disease.",
    )
    ranked = sorted(evaluation.candidates.items(), key=lambda pair: -pair[1].brier_skill.value)
    report.table(
        ["Candidate", "AUC", "Brier skill"],
        [(name, interval(skill.auc), interval(skill.brier_skill)) for name, skill in ranked],
    )
