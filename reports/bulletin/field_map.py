"""A map of some fields' decisions, for an adviser's mail or as a file of its own."""

from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch

from reports import palette
from reports.bulletin.scouting import as_shown
from reports.drawing import drawing_fonts, outline, save_figure
from reports.languages.wording import Wording
from reports.outlines import scale_bar
from reports.palette import INK

_MOST_NUMBERED = 99


def field_map(path: Path, districts: gpd.GeoDataFrame, fields: pd.DataFrame, say: Wording) -> None:
    """Some rows of ``field_risk``, most urgent first, as dots on the districts around them.

    Each dot has its row's number, so that a long name hides no field.
    """
    fields = fields.reset_index(drop=True).dropna(subset="district")
    xy = gpd.points_from_xy(fields["lon"], fields["lat"], crs=4326).to_crs(districts.crs)
    west, south, east, north = xy.total_bounds
    margin = max(0.08 * (east - west), 0.08 * (north - south), 2000)
    figure = Figure(figsize=(5, 5.4), layout="constrained")
    axes = figure.add_subplot(aspect="equal", xticks=[], yticks=[])
    borders = outline(districts.geometry.to_numpy())
    axes.add_artist(PathPatch(borders, facecolor="#f4f5f7", edgecolor="#aab0b8", linewidth=0.6))
    axes.set(xlim=(west - margin, east + margin), ylim=(south - margin, north + margin))
    shown = np.array(list(map(as_shown, fields["advice"], fields["disease"])))
    numbered = len(fields) <= _MOST_NUMBERED
    for rank, (advice, fill) in enumerate(palette.ADVICE.items()):
        so_advised, layer = np.flatnonzero(shown == advice), 50 - 2 * rank  # the urgent on top
        if len(so_advised):
            style: dict[str, Any] = {"color": fill.colour, "edgecolor": INK, "linewidth": 0.5}
            label, size = say(f"advice.{advice}"), 150 if numbered else 14
            axes.scatter(
                xy.x[so_advised], xy.y[so_advised], size, label=label, zorder=layer, **style
            )
        for row in so_advised if numbered else ():
            style = {"size": 7, "color": fill.ink, "ha": "center", "va": "center_baseline"}
            axes.text(xy[row].x, xy[row].y, str(fields.index[row] + 1), zorder=layer + 1, **style)
    bar = scale_bar((east - west + 2 * margin) / 4)
    axes.plot(west - margin / 2 + np.array([0, bar]), [south - 0.7 * margin] * 2, color=INK)
    axes.text(
        west - margin / 2 + 1.1 * bar,
        south - 0.7 * margin,
        f"{bar / 1000:g} km",
        size=8,
        va="center",
    )
    font = {"family": drawing_fonts(str(say.section("advice"))), "size": 9}
    figure.legend(loc="outside lower center", ncols=3, frameon=False, prop=font)
    save_figure(figure, path, dpi=130)
