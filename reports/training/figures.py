"""Figures of a model's skill."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from forecast.models.skill import Skill
from forecast.training.scores import HeldOut
from reports.drawing import open_frame
from reports.fonts import drawing_fonts

_BLUE, _ORANGE, _GREY = "#1f4e79", "#d9822b", "#8a919b"


def curves(held_out: HeldOut) -> Figure:
    """ROC and reliability. Each reliability point is a fifth of the rows, ± a standard error."""
    held_out = held_out.rows(np.isfinite(held_out.probability))
    figure = Figure(figsize=(7, 3.1), layout="constrained")
    roc, reliability = figure.subplots(1, 2)
    roc.plot(*roc_curve(held_out.y, held_out.probability)[:2], color=_BLUE)
    _dress(roc, "ROC, held out", "Share of healthy fields warned", "Share of epidemics warned")
    for rows in np.array_split(np.argsort(held_out.probability), 5):
        rate = held_out.y[rows].mean()
        error = np.sqrt(rate * (1 - rate) / len(rows))
        reliability.errorbar(held_out.probability[rows].mean(), rate, error, fmt="o", color=_BLUE)
    _dress(
        reliability, "Reliability, held out", "Forecast probability", "Share that were epidemics"
    )
    for axes in (roc, reliability):
        axes.plot([0, 1], [0, 1], ":", color=_GREY)
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    return figure


def weights(by_label: Mapping[str, float]) -> Figure:
    figure = Figure(figsize=(7, 0.8 + 0.19 * len(by_label)), layout="constrained")
    axes, rows = figure.subplots(), range(len(by_label))
    axes.barh(rows, list(by_label.values()), color=_BLUE)
    fonts = drawing_fonts("".join(by_label))
    axes.set_yticks(rows, [label[:80] for label in by_label], family=fonts, parse_math=False)
    axes.invert_yaxis()
    _dress(axes, "Heaviest factors", "Share of the model's weight", "")
    return figure


def by_lead(skills: Sequence[Skill], sources: Mapping[str, str]) -> Figure:
    figure = Figure(figsize=(7, 2.8), layout="constrained")
    panels = {"auc": ("AUC", 0.5), "brier_skill": ("Brier skill", 0)}
    for axes, (score, (title, useless)) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        axes.axhline(useless, color=_GREY, linestyle=":")
        axes.axhline(
            getattr(skills[0], score).value, color="black", lw=0.8, label=sources["observed"]
        )
        for source, colour in (("forecast", _BLUE), ("past_seasons", _ORANGE)):
            if own := [skill for skill in skills if skill.source == source]:
                leads = np.array([skill.lead for skill in own])
                value, low, high = np.transpose([getattr(skill, score) for skill in own])
                axes.plot(leads, value, marker="o", ms=3, color=colour, label=sources[source])
                axes.fill_between(leads, low, high, color=colour, alpha=0.15, linewidth=0)
        axes.invert_xaxis()
        _dress(axes, title, "Days before flowering", "")
    handles = axes.get_legend_handles_labels()
    figure.legend(*handles, loc="outside lower center", ncols=3, frameon=False, fontsize=8)
    return figure


def _dress(axes: Axes, title: str, x: str, y: str) -> None:
    axes.set_title(title, loc="left", size=9)
    axes.set_xlabel(x, size=8)
    axes.set_ylabel(y, size=8)
    open_frame(axes)
