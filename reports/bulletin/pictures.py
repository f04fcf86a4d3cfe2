"""The bulletin's pictures: advice by district or field, risk by cell, and the weather."""

import textwrap
from datetime import date
from itertools import product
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

from forecast.arrays import Bools, Ints
from forecast.assess import Status
from forecast.grid import Region
from forecast.regional import DiseaseForecast
from forecast.risk import RISKS, risk_as_read
from forecast.weather.variables import MAIN
from reports import palette
from reports.bulletin.wording import Wording
from reports.drawing import (
    boxes_for_missing_glyphs,
    drawing_fonts,
    open_frame,
    outline,
    save_figure,
    scale_bar,
    with_dots,
)
from reports.palette import INK, Fill

_FEW = 60
_MOST_NUMBERED = 99

_MOST_CELLS = 1000  # across a map
_HATCH = "#5b6470"

_OBSERVED, _FORECAST, _GAP = "#1f4e79", "#7fb2dd", "#e3e5e8"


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


def risk_map(path: Path, region: Region, forecast: DiseaseForecast, say: Wording) -> None:
    """By cell, but a district too small to see is a dot of its own class."""
    shapes, dots = with_dots(region.districts.geometry)
    districts = forecast.districts
    by_district = pd.Series(risk_as_read(districts["status"], districts["risk"]))[dots]
    status, level = np.nan_to_num(
        forecast.cells.thinned(["status", "risk"], _MOST_CELLS), nan=-1
    ).astype(np.int8)
    outlook, classes = status == Status.OUTLOOK, _cells_by_reading(status, level)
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
    numbered = len(fields) <= _MOST_NUMBERED
    for rank, (advice, fill) in enumerate(palette.ADVICE.items()):
        own, layer = np.flatnonzero(fields["advice"] == advice), 50 - 2 * rank  # the urgent on top
        if len(own):
            style: dict[str, Any] = {"color": fill.colour, "edgecolor": INK, "linewidth": 0.5}
            label, size = say(f"advice.{advice}"), 150 if numbered else 14
            axes.scatter(xy.x[own], xy.y[own], size, label=label, zorder=layer, **style)
        for row in own if numbered else ():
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
    font = {"family": drawing_fonts(str(say.phrases["advice"])), "size": 9}
    figure.legend(loc="outside lower center", ncols=3, frameon=False, prop=font)
    save_figure(figure, path, dpi=130)


def _cells_by_reading(status: Ints, level: Ints) -> dict[str, Bools]:
    """Which cells take each fill. A status or level of −1 is none."""
    cells: dict[str, Bools] = {key: np.zeros(status.shape, dtype=bool) for key in palette.RISK}
    for code, (number, risk) in product(Status, enumerate(("", *RISKS), start=-1)):
        cells[str(risk_as_read(code.name.lower(), risk))] |= (status == code) & (level == number)
    return cells


def _fill(axes: Axes, shapes: gpd.GeoSeries, keys: pd.Series, fills: dict[str, Fill]) -> None:
    """Where shapes overlap, the first fill lies on top."""
    for key, fill in reversed(fills.items()):
        if len(own := shapes[keys[shapes.index] == key]):
            axes.add_artist(PathPatch(outline(own.to_numpy()), linewidth=0, **_style(fill)))


def _name_districts(axes: Axes, region: Region, dots: gpd.GeoSeries, order: pd.Index) -> None:
    """Name each district in turn, unless its name would cover a dot or another name."""
    names = region.districts["name"][order]
    style: dict[str, Any] = {"size": 7.5, "ha": "center", "parse_math": False}
    halo, fonts = [withStroke(linewidth=2.2, foreground="white")], drawing_fonts("".join(names))
    renderer = FigureCanvasAgg(_figure(axes)).get_renderer()  # type: ignore[no-untyped-call]
    axes.apply_aspect()
    placed = [Bbox(axes.transData.transform(box.reshape(2, 2))) for box in dots.bounds.to_numpy()]
    for number, (x, y) in zip(order, region.inner_points()[order], strict=True):
        wrapped = textwrap.fill(names[number], 12, max_lines=3, placeholder="…")
        side = "center"
        if number in dots.index:  # under its dot, clear of it
            _, bottom, _, top = dots[number].bounds
            y, side = bottom - (top - bottom) / 4, "top"
        label = axes.text(x, y, wrapped, va=side, family=fonts, path_effects=halo, **style)
        with boxes_for_missing_glyphs():
            if label.get_window_extent(renderer).x0 < 0:
                label.set_horizontalalignment("left")
            box = label.get_window_extent(renderer)
        if box.count_overlaps(placed):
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
    save_figure(_figure(axes), path, dpi=170)


def weather_chart(path: Path, days: pd.DataFrame, issue: date, say: Wording) -> None:
    """Observed days are solid and dark, forecast days pale, and days without either shaded."""
    x = (days.index - pd.Timestamp(issue)).days.to_numpy()
    last = x[days.notna().any(axis=1)].max(initial=0)
    figure = Figure(figsize=(7.1, 3.1))
    figure.subplots_adjust(left=0.05, right=0.98, bottom=0.15, top=0.94, hspace=0.33)
    legend, fonts = {}, drawing_fonts(str([say.phrases["weather"], say.day(issue)]))
    for axes, name in zip(figure.subplots(len(MAIN), sharex=True), MAIN, strict=True):
        observed, low, mean, high = (days[name, key] for key in ("observed", "low", "mean", "high"))
        if name == "rain_mm":
            for rain, colour in ((observed, _OBSERVED), (mean, _FORECAST)):
                axes.bar(x[rain > 0], rain[rain > 0], color=colour)
            axes.vlines(x, low, high, color=_OBSERVED, linewidth=0.6)
            axes.set_ylim(0, max(axes.get_ylim()[1], 5))
        else:
            (legend["observed"],) = axes.plot(x, observed, color=_OBSERVED, marker=".", ms=4)
            axes.plot(x, mean, color=_OBSERVED, linestyle=":", linewidth=1)
            band = axes.fill_between(x, low, high, color=_FORECAST, alpha=0.6, linewidth=0)
            if mean.notna().any():
                legend["forecast"] = band
        for day in x[(x < 0) & observed.isna()]:
            legend["none"] = axes.axvspan(day - 0.5, day + 0.5, color=_GAP, linewidth=0, zorder=0)
        if days[name].isna().all(axis=None):
            axes.set_yticks([])
        axes.axvline(-0.5, color=INK, linestyle="--", linewidth=0.7)
        axes.set_title(say(f"weather.{name}"), loc="left", y=1, size=8, pad=2, family=fonts)
        open_frame(axes)
    ticks = np.flatnonzero(x % 7 == 0)
    axes.set_xticks(x[ticks], [say.day(day) for day in days.index[ticks]], family=fonts)
    axes.set_xlim(x[0] - 0.6, last + 0.6)
    labels = [say(f"weather.{key}") for key in legend]
    figure.legend(
        legend.values(),
        labels,
        loc="lower center",
        ncols=3,
        frameon=False,
        borderaxespad=0,
        prop={"family": fonts, "size": 7.5},
    )
    save_figure(figure, path, dpi=220)
