"""Maps of plots, as GeoJSON and as pictures."""

from collections.abc import Mapping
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

from forecast.arrays import Floats, Ints
from reports.bulletin.palette import INK, RISK
from reports.drawing import literal, outline, scale_bar

_NO_DATA = RISK["no_data"]
_DANGER = LinearSegmentedColormap.from_list(
    "danger", [RISK[level].colour for level in ("low", "moderate", "high")]
)


def class_colours(classes: tuple[str, ...], ranked: bool) -> dict[str, Any]:
    """Ranked classes darken with danger. Others get colours that suggest no order."""
    count = len(classes)
    colours = _DANGER(np.linspace(0, 1, count)) if ranked else colormaps["Set3"](np.arange(count))
    return dict(zip(classes, colours, strict=True))


def write_geojson(path: Path, shapes: gpd.GeoSeries, table: pd.DataFrame) -> None:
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
    figure.savefig(path, dpi=220, bbox_inches="tight", pad_inches=0.03)


def yield_map(path: Path, shapes: gpd.GeoSeries, yields: Floats, z: Floats, unit: str) -> None:
    """Yield, and yield against the plot's own class. Low is dark in both."""
    figure, each = _panels(shapes, [f"Yield, {unit}", "Standard deviations from its class's mean"])
    styles: list[dict[str, Any]] = [{"cmap": "YlGnBu_r"}, {"cmap": "RdBu", "clim": (-3, 3)}]
    for axes, values, style in zip(each, (yields, z), styles, strict=True):
        drawn = _draw(axes, shapes, np.isfinite(values))
        drawn.set(array=values[np.isfinite(values)], **style)
        bar = figure.colorbar(drawn, ax=axes, location="bottom", shrink=0.7, aspect=30, pad=0.02)
        bar.ax.tick_params(labelsize=7.5, length=2)
    figure.savefig(path, dpi=220, bbox_inches="tight", pad_inches=0.03)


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
