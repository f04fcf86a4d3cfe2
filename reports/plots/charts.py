"""Charts of the classes' reflectance and of the scores, flight by flight."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from forecast.arrays import mean_of_known
from forecast.plots.study import Study
from reports.bulletin.palette import INK
from reports.drawing import literal, open_frame
from reports.plots.text import MODELS


def score_chart(path: Path, scores: pd.DataFrame) -> None:
    """The last flight named is all flights together, which stands apart from the lines."""
    figure = Figure(figsize=(7.1, 2.1), layout="constrained")
    panels = {"accuracy": "Overall accuracy", "f1": "F1, mean of the classes"}
    for axes, (column, title) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        lines = {}
        for (model, rows), marker in zip(
            scores.groupby("model", sort=False), "os^Dv", strict=False
        ):
            values = rows[column].to_numpy()
            (lines[MODELS[model]],) = axes.plot(values[:-1], marker=marker, ms=3.5, linewidth=1)
            axes.plot(len(values) - 1, values[-1], marker, ms=3.5, color=axes.lines[-1].get_color())
        axes.set_ylim(0, 1.03)
        _finish(axes, title, list(scores["flight"].unique()))
    figure.legend(lines.values(), lines, loc="outside right center", frameon=False, fontsize=7.5)
    figure.savefig(path, dpi=220)


def band_chart(path: Path, study: Study, colours: Collection[Any]) -> None:
    """Each class's mean reflectance, with a panel for each flight."""
    seen, bands = study.measurements, study.measurements.features.bands
    rows = -(-len(seen.flights) // 4)
    figure = Figure(figsize=(7.1, 0.3 + 1.6 * rows), layout="constrained")
    panels = figure.subplots(
        rows, -(-len(seen.flights) // rows), sharey=True, squeeze=False
    ).ravel()
    edge = [withStroke(linewidth=2.1, foreground=INK)]
    for axes, flight, values in zip(panels, seen.flights, seen.values, strict=False):
        for number, colour in enumerate(colours):
            means = mean_of_known(values[study.y == number, : len(bands)])
            axes.plot(means, color=colour, marker=".", linewidth=1.5, path_effects=edge)
        _finish(axes, flight, [band.replace("_", " ") for band in bands])
    for unused in panels[len(seen.flights) :]:
        unused.set_axis_off()
    labels = [literal(name) for name in study.classes]
    figure.legend(
        panels[0].lines, labels, loc="outside lower center", ncols=6, frameon=False, fontsize=7.5
    )
    figure.savefig(path, dpi=220)


def _finish(axes: Axes, title: str, ticks: list[str]) -> None:
    axes.set_title(literal(title), loc="left", size=8, pad=2)
    axes.set_xticks(
        np.arange(len(ticks)), [literal(t[:20]) for t in ticks], rotation=25, ha="right"
    )
    open_frame(axes, 7)
