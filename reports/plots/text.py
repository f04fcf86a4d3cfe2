"""The sentences of the report and the commands."""

import numpy as np

from forecast.models.confusion import Confusion
from forecast.plots.search import BEST
from forecast.plots.study import beats_chance
from reports.plots.findings import Findings, Harvest

SYNTHETIC = "SYNTHETIC TRIAL: invented data, which says nothing about any real crop or about skill."
MODELS = {"svm": "SVM", "rf": "RF", "mlp": "MLP", BEST: "Best by search", "cnn": "3D-CNN"}


def percent(share: float) -> str:
    return f"{share:.0%}" if np.isfinite(share) else "–"


def amount(value: float, like: float) -> str:
    """With the decimals that suit yields of that size, be they kg/ha or t/ha."""
    decimals = int(np.clip(3 - np.floor(np.log10(max(like, 1e-3))), 0, 4))
    return f"{value:z,.{decimals}f}".replace("-", "−") if np.isfinite(value) else "–"


def p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def skill(found: Confusion) -> str:
    sizes = found.counts.sum(axis=1)
    if not beats_chance(found):
        return (
            f"This model did no better than chance on {sizes.sum()} held-out plots. "
            "Do not act on its grades."
        )
    return (
        f"The model graded {found.accuracy:.0%} of {sizes.sum()} held-out plots correctly; always "
        f"answering {found.classes[sizes.argmax()]} would score {sizes.max() / sizes.sum():.0%}."
    )


def weakest(found: Confusion) -> str:
    """Overall accuracy can hide a class that is mostly missed."""
    worst = int(np.nanargmin(found.producers_accuracy))
    return (
        f"Its weakest class is {found.classes[worst]}, with {found.counts[worst, worst]} of "
        f"{found.counts[worst].sum()} plots found."
    )


def headline(findings: Findings) -> str:
    return skill(findings.study.confusion(findings.main_view))


def testing(findings: Findings) -> str:
    folds = findings.study.fold.max() + 1
    if findings.held_out:
        return f"Scores come from {folds} folds that hold out {findings.held_out}."
    return (
        f"Scores come from {folds} folds of chips dealt at random, which flatters them if chips "
        "share a plot or are neighbours. A group column holds out whole plots or fields."
    )


def method(findings: Findings) -> list[str]:
    """How far to trust the scores."""
    lines = [
        weakest(findings.study.confusion(findings.main_view)),
        f"{testing(findings)} Scaling, components and settings were chosen without the held-out "
        "plots. The model is untested on other fields, seasons and cameras.",
    ]
    if (
        "cnn" in (tried := findings.study.comparisons[findings.main_view].held_out)
        and len(tried) > 1
    ):
        lines.append(
            "The choice between the 3D-CNN and the search was made on the scores shown, which "
            "slightly flatters the winner."
        )
    return lines


def yield_loss(classes: tuple[str, ...], harvest: Harvest) -> str:
    gap, unit = harvest.test.gap, harvest.unit
    value, low, high = (amount(v, harvest.test.mean) for v in (gap.value, gap.low, gap.high))
    if gap.low <= 0:
        return (
            f"This trial does not show that class {classes[-1]} yields less than {classes[0]}: "
            f"the 95% interval of its loss is {low} to {high} {unit}."
        )
    return (
        f"Plots graded {classes[-1]} yielded {value} {unit} less than those graded {classes[0]} "
        f"(95% interval {low} to {high}), and cover {harvest.test.worst_share:.0%} of the "
        "graded area."
    )
