"""Maps of plots, and charts of their reflectance and scores flight by flight."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.patheffects import withStroke

from forecast.arrays import Floats, Ints, mean_of_known
from forecast.plots.study import Study
from reports.drawing import literal, open_frame, outline, save_figure, scale_bar
from reports.palette import INK, RISK

_NO_DATA = RISK["no_data"]
_DANGER = LinearSegmentedColormap.from_list(
    "danger", [RISK[level].colour for level in ("low", "moderate", "high")]
)


def class_colours(classes: tuple[str, ...], ranked: bool) -> dict[str, Any]:
    """Ranked classes darken with danger. Others get colours that suggest no order."""
    count = len(classes)
    colours = _DANGER(np.linspace(0, 1, count)) if ranked else colormaps["Set3"](np.arange(count))
    return dict(zip(classes, colours, strict=True))


def write_plot_map(path: Path, shapes: gpd.GeoSeries, table: pd.DataFrame) -> None:
    outlines = shapes.to_crs(4326).orient_polygons().to_numpy()
    plots = gpd.GeoDataFrame(table, geometry=outlines, crs=4326)
    path.write_text(plots.to_json(drop_id=True), encoding="utf-8")


def class_map(
    path: Path, shapes: gpd.GeoSeries, classes: Mapping[str, Any], panels: Mapping[str, Ints]
) -> None:
    """``classes`` gives each class's colour, and a panel each plot's class by number."""
    colours = list(classes.values())
    figure, each = _panels(shapes, list(panels))
    for axes, codes in zip(each, panels.values(), strict=True):
        _draw(axes, shapes, codes >= 0).set_facecolor([colours[c] for c in codes[codes >= 0]])
    handles = [Patch(facecolor=colour, edgecolor=INK, linewidth=0.4) for colour in colours]
    labels = [literal(name) for name in classes]
    if any((codes < 0).any() for codes in panels.values()):
        handles.append(Patch(facecolor=_NO_DATA.colour, edgecolor=INK, hatch="xxxx", linewidth=0.4))
        labels.append("no grade")
    figure.legend(handles, labels, loc="outside lower center", ncols=5, frameon=False, fontsize=7.5)
    save_figure(figure, path, dpi=220, tight=True)


def yield_map(path: Path, shapes: gpd.GeoSeries, yields: Floats, z: Floats, unit: str) -> None:
    """Yield, and yield against the plot's own class. Low is dark in both."""
    figure, each = _panels(shapes, [f"Yield, {unit}", "Standard deviations from its class's mean"])
    styles: list[dict[str, Any]] = [{"cmap": "YlGnBu_r"}, {"cmap": "RdBu", "clim": (-3, 3)}]
    for axes, values, style in zip(each, (yields, z), styles, strict=True):
        drawn = _draw(axes, shapes, np.isfinite(values))
        drawn.set(array=values[np.isfinite(values)], **style)
        bar = figure.colorbar(drawn, ax=axes, location="bottom", shrink=0.7, aspect=30, pad=0.02)
        bar.ax.tick_params(labelsize=7.5, length=2)
    save_figure(figure, path, dpi=220, tight=True)


def _panels(shapes: gpd.GeoSeries, titles: list[str]) -> tuple[Figure, list[Axes]]:
    west, south, east, north = shapes.total_bounds
    width, length = east - west, north - south
    margin = 0.05 * max(width, length)
    height = min(7.1 / len(titles) * (length + 2 * margin) / width, 3.6) + 0.55
    figure = Figure(figsize=(7.1, height), layout="constrained")
    each = list(figure.subplots(1, len(titles), squeeze=False)[0])
    bar = scale_bar(width / 3)
    for axes, title in zip(each, titles, strict=True):
        axes.set_title(literal(title), loc="left", size=8, pad=2)
        axes.plot([west, west + bar], [south - margin] * 2, color=INK, linewidth=1.5)
        axes.text(west + 1.1 * bar, south - margin, f"{bar:g} m", size=6.5, va="center")
        axes.set(aspect="equal", xlim=(west - margin / 5, east + margin / 5))
        axes.set_ylim(south - 1.6 * margin, north + margin / 5)
        axes.set_axis_off()
    return figure, each


def _draw(axes: Axes, shapes: gpd.GeoSeries, known: Any) -> PathCollection:
    """Hatch the plots that are not known, and return the others, to be coloured."""

    def collection(chosen: gpd.GeoSeries, **style: Any) -> PathCollection:
        drawn = PathCollection([*map(outline, chosen)], edgecolor=INK, linewidth=0.25, **style)
        axes.add_collection(drawn, autolim=False)
        return drawn

    collection(shapes[~known], facecolor=_NO_DATA.colour, hatch="xxxxxx", hatch_linewidth=0.3)
    return collection(shapes[known])


def score_chart(scores: pd.DataFrame) -> Figure:
    """The last flight named is all flights together, which stands apart from the lines."""
    figure = Figure(figsize=(7.1, 2.1), layout="constrained")
    panels = {"accuracy": "Overall accuracy", "f1": "F1, mean of the classes"}
    for axes, (column, title) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        lines = {}
        for (model, rows), marker in zip(
            scores.groupby("model", sort=False), "os^Dv", strict=False
        ):
            values = rows[column].to_numpy()
            (lines[model],) = axes.plot(values[:-1], marker=marker, ms=3.5, linewidth=1)
            axes.plot(len(values) - 1, values[-1], marker, ms=3.5, color=axes.lines[-1].get_color())
        axes.set_ylim(0, 1.03)
        _finish(axes, title, list(scores["flight"].unique()))
    figure.legend(lines.values(), lines, loc="outside right center", frameon=False, fontsize=7.5)
    return figure


def band_chart(study: Study, colours: Collection[Any]) -> Figure:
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
    return figure


def _finish(axes: Axes, title: str, ticks: list[str]) -> None:
    axes.set_title(literal(title), loc="left", size=8, pad=2)
    axes.set_xticks(
        np.arange(len(ticks)), [literal(t[:20]) for t in ticks], rotation=25, ha="right"
    )
    open_frame(axes, 7)
