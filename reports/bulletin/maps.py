"""The bulletin's two maps: advice by district, and risk by cell."""

import textwrap
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import Patch, PathPatch
from matplotlib.patheffects import withStroke
from matplotlib.transforms import Bbox
from rasterio import features
from rasterio.transform import from_bounds
from shapely.geometry import shape

from forecast.arrays import Ints
from forecast.assess import Status
from forecast.models.base import RISKS
from forecast.region import Region
from reports.bulletin import palette
from reports.bulletin.palette import INK, Fill
from reports.bulletin.wording import Wording
from reports.drawing import outline, scale_bar, with_dots
from reports.fonts import drawing_fonts

_FEW = 60
_HATCH = "#5b6470"


def advice_map(path: Path, region: Region, advice: pd.Series, say: Wording) -> None:
    """``advice`` is by district, the most urgent first: those are the first to be named."""
    axes = _frame(region)
    fills = {key: fill for key, fill in palette.ADVICE.items() if (advice == key).any()}
    shapes, dots = with_dots(region.districts.geometry)
    _fill(axes, shapes[~dots], advice, fills)
    _fill(axes, shapes[dots], advice, fills)
    _name_districts(
        axes,
        region,
        shapes[dots],
        advice.index if len(advice) <= _FEW else advice.index[: _FEW // 2],
    )
    _finish(path, axes, region, shapes, {say(f"advice.{key}"): fill for key, fill in fills.items()})


def risk_map(
    path: Path, region: Region, status: Ints, level: Ints, districts: pd.DataFrame, say: Wording
) -> None:
    """By cell, but a district too small to see is a dot of its own class."""
    shapes, dots = with_dots(region.districts.geometry)
    by_district = palette.risk_keys(districts)[dots]
    outlook = status == Status.OUTLOOK
    classes = {risk: level == number for number, risk in enumerate(RISKS)}
    classes["unsure"], classes["low"] = classes["low"] & outlook, classes["low"] & ~outlook
    classes["unclassed"] = (level < 0) & (status >= 0) & (status <= Status.PAST_WINDOW)
    classes |= {key: status == Status[key.upper()] for key in ("too_early", "no_data", "no_crop")}
    shown = {
        key: fill
        for key, fill in palette.RISK.items()
        if classes[key].any() or (by_district == key).any() or (key in RISKS and (level >= 0).any())
    }
    legend = {say(f"risk.{key}"): fill for key, fill in shown.items()}
    hatched = [(classes[key], fill.hatch) for key, fill in shown.items() if fill.hatch]
    if outlook.any():
        legend[say("risk.outlook")] = palette.OUTLOOK
        hatched.append((outlook, str(palette.OUTLOOK.hatch)))

    picture = np.zeros((*status.shape, 4), dtype=np.uint8)
    for key, fill in shown.items():
        picture[classes[key]] = np.array(to_rgba(fill.colour)) * 255
    west, south, east, north = region.grid.bounds
    axes = _frame(region)
    axes.imshow(picture, extent=(west, east, south, north), interpolation="nearest")
    place = from_bounds(west, south, east, north, *status.shape[::-1])
    for cells, hatch in hatched:
        traced = features.shapes(cells.astype(np.uint8), cells, transform=place)
        if areas := [shape(area) for area, _ in traced]:
            style = _style(Fill("none", hatch=hatch))
            axes.add_artist(PathPatch(outline(areas), linewidth=0, **style))
    _fill(axes, shapes[dots], by_district, shown)
    if len(region.districts) <= _FEW:
        _name_districts(
            axes, region, shapes[dots], region.districts.area.sort_values(ascending=False).index
        )
    _finish(path, axes, region, shapes, legend)


def _fill(axes: Axes, shapes: gpd.GeoSeries, keys: pd.Series, fills: dict[str, Fill]) -> None:
    """Where shapes overlap, the first fill lies on top."""
    for key, fill in reversed(fills.items()):
        if len(own := shapes[keys[shapes.index] == key]):
            axes.add_artist(PathPatch(outline(own.to_numpy()), linewidth=0, **_style(fill)))


def _name_districts(axes: Axes, region: Region, dots: gpd.GeoSeries, order: pd.Index) -> None:
    """Name each district in turn, unless its name would cover one already placed."""
    names = region.districts["name"][order]
    placed: list[Bbox] = []
    style: dict[str, Any] = {"size": 7.5, "ha": "center", "parse_math": False}
    halo, fonts = [withStroke(linewidth=2.2, foreground="white")], drawing_fonts("".join(names))
    renderer = FigureCanvasAgg(_figure(axes)).get_renderer()  # type: ignore[no-untyped-call]
    axes.apply_aspect()
    for number, (x, y) in zip(order, region.inner_points()[order], strict=True):
        wrapped = textwrap.fill(names[number], 12, max_lines=3, placeholder="…")
        y, side = (dots[number].bounds[1], "top") if number in dots.index else (y, "center")
        label = axes.text(x, y, wrapped, va=side, family=fonts, path_effects=halo, **style)
        if label.get_window_extent(renderer).x0 < 0:
            label.set_horizontalalignment("left")
        if (box := label.get_window_extent(renderer)).count_overlaps(placed):
            label.remove()
        else:
            placed.append(box)


def _figure(axes: Axes) -> Figure:
    figure = axes.get_figure(root=True)
    assert figure is not None
    return figure


def _style(fill: Fill) -> dict[str, Any]:
    return {
        "facecolor": fill.colour,
        "edgecolor": _HATCH,
        "hatch": fill.hatch,
        "hatch_linewidth": 0.3,
    }


def _frame(region: Region) -> Axes:
    west, south, east, north = region.grid.bounds
    height = float(np.clip(5.4 * (north - south) / (east - west) + 0.4, 2.6, 5.2))
    axes = Figure(figsize=(7.1, height)).add_axes((0, 0, 0.76, 1), aspect="equal")
    margin = 0.02 * max(east - west, north - south)
    axes.set(xlim=(west - margin, east + margin), ylim=(south - 3 * margin, north + margin))
    axes.set_autoscale_on(False)
    axes.set_axis_off()
    return axes


def _finish(
    path: Path, axes: Axes, region: Region, shapes: gpd.GeoSeries, legend: dict[str, Fill]
) -> None:
    width = 0.5 if len(region.districts) <= _FEW else 0.15
    borders = outline(shapes.to_numpy())
    axes.add_artist(PathPatch(borders, fill=False, edgecolor=INK, linewidth=width, zorder=2))
    west, south, east, north = region.grid.bounds
    room = max(east - west, north - south) / 4
    bar = scale_bar(room)
    base = south - room / 7
    axes.plot([west, west + bar], [base, base], color=INK, linewidth=1.5, clip_on=False)
    axes.text(west + bar * 1.1, base, f"{bar / 1000:g} km", size=8, va="center")
    handles = [Patch(label=label, linewidth=0.4, **_style(fill)) for label, fill in legend.items()]
    font = {"family": drawing_fonts("".join(legend)), "size": 9}
    _figure(axes).legend(
        handles=handles,
        loc="center left",
        bbox_to_anchor=(0.76, 0.5),
        frameon=False,
        prop=font,
        handleheight=1.6,
    )
    _figure(axes).savefig(path, dpi=170)
